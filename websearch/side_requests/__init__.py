"""Recognising and answering a request that exists only to get a search done."""

from websearch.side_requests.base import Incoming, SideRequest
from websearch.side_requests.codex import STANDALONE_SEARCH
from websearch.side_requests.gemini import GROUNDING
from websearch.side_requests.mcp_call import MCP_CALL
from websearch.side_requests.search_prompt import SEARCH_PROMPT

MATCHERS = (SEARCH_PROMPT, MCP_CALL, STANDALONE_SEARCH, GROUNDING)


def may_be_one(host: str, path: str) -> bool:
    """Return whether a POST to this address could be a side request, so that its body is worth reading."""
    return any(matcher.claims(host, path) for matcher in MATCHERS)


def recognise(incoming: Incoming) -> SideRequest | None:
    for matcher in MATCHERS:
        if matcher.claims(incoming.host, incoming.path) and (side_request := matcher.recognise(incoming)):
            return side_request
    return None
