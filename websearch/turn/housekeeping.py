"""Requests in which a client has the model work on text rather than talk to the user."""

from collections.abc import Sequence

from websearch.dialects.base import Said

# How a system prompt or the last user message opens.
_OPENINGS = (
    "Web page content:\n---",  # Claude Code summarises a fetched page.
    "Generate a title for this conversation",  # opencode
    "You are a title generator",
    "You are a context summarization agent",
    "You are naming a coding session",  # Claude Code
    "CRITICAL: Respond with TEXT ONLY",
    "Your task is to create a detailed summary of",
    "Generate a concise, single-line task title",  # Codex
    "You are performing a CONTEXT CHECKPOINT COMPACTION",
    "You are the component that summarizes",  # Qwen Code
    "You are now acting as the managed memory extraction subagent",
    "[SUGGESTION MODE:",
)


def is_housekeeping(conversation: Sequence[Said]) -> bool:
    asked = [said.text for said in conversation if said.role == "user"]
    # Without a reply between them, every user message is part of the one question.
    current = asked[-1:] if any(said.role == "assistant" for said in conversation) else asked
    prompts = [said.text for said in conversation if said.role == "system"]
    return any(text[:200].lstrip().startswith(_OPENINGS) for text in (*prompts, *current))
