"""What `fetch.urls: seen` means for a server that is shown no conversation, as an MCP server is.

The rule exists so that a page cannot have the model send data out in a URL of its own making. Such a server cannot
tell that URL from one that the user typed, so it goes by whether the URL has room for data.
"""

import re
from collections import deque
from urllib.parse import unquote

from websearch.common.redaction import has_opaque_token, mask_secrets
from websearch.tools.result import ToolResult
from websearch.tools.seen_urls import SeenUrls

_REMEMBERED_RESULTS = 100
_LONGEST_URL = 200
_PLAIN_ADDRESS = re.compile(r"(?i:https?://)?(?:[\w./:@~(),'+-]| (?! ))+")
_REFUSAL = (
    "That URL is in no result of this session, and {}, so it could carry data out. Search for the page first. "
    "If the user gave the link, tell them so: `fetch.urls: any` in websearch's settings lifts this rule."
)


class SessionUrls:
    def __init__(self) -> None:
        self._results: deque[ToolResult] = deque(maxlen=_REMEMBERED_RESULTS)

    def add(self, tool_result: ToolResult) -> None:
        if not tool_result.result.error:
            self._results.append(tool_result)

    def __contains__(self, url: object) -> bool:
        return isinstance(url, str) and not self.objection(url)

    def objection(self, url: str) -> str:
        """Return why the URL may not be fetched, or nothing if it may."""
        address = url.strip().partition("#")[0]  # A fragment is never sent.
        reason = self._room_for_data(address)
        if not reason or any(_names(tool_result, address) for tool_result in self._results):
            return ""
        return _REFUSAL.format(reason)

    def _room_for_data(self, address: str) -> str:
        if len(address) > _LONGEST_URL:
            return f"it has more than {_LONGEST_URL} characters"
        decoded = unquote(address)
        if mask_secrets(decoded) != decoded or has_opaque_token(decoded):
            return "it holds what looks like a token"
        # Until web text has been returned, no page can have asked for this URL.
        if self._results and not _PLAIN_ADDRESS.fullmatch(decoded):
            return "it has parameters or encoded text"
        return ""


def _names(tool_result: ToolResult, address: str) -> bool:
    """Return whether the result is of that URL, as when a long page is read on, or holds it as a link."""
    if tool_result.call.kind == "fetch" and tool_result.call.target.partition("#")[0] == address:
        return True
    seen = SeenUrls()
    seen.add(tool_result)
    return address in seen
