"""What a finished turn leaves behind: its record, flow metadata, history entries and counts."""
