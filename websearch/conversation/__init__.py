"""Writing results into a conversation, and restoring them when the client sends it back."""
