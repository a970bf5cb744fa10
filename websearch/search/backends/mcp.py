"""A search tool on an MCP server, over Streamable HTTP."""

import asyncio
import itertools
import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import httpx

from websearch import __version__
from websearch.common import jsons, sse
from websearch.common.jsons import dig, list_at, text_at
from websearch.common.outbound import Route
from websearch.config import placeholders
from websearch.config.entries import SearchProvider
from websearch.search.backends.base import HttpBackend
from websearch.search.backends.mcp_text import read_results
from websearch.search.model import Query, SearchError, SearchResult

HANDSHAKE_VERSION = "2025-11-25"
HANDSHAKE_FREE_VERSION = "2026-07-28"

_HEADER_MISMATCH, _UNSUPPORTED_VERSION, _UNKNOWN_METHOD = -32020, -32022, -32601
_CLIENT = {"name": "mitmproxy-websearch", "version": __version__}
_META = {
    "io.modelcontextprotocol/protocolVersion": HANDSHAKE_FREE_VERSION,
    "io.modelcontextprotocol/clientCapabilities": {},
    "io.modelcontextprotocol/clientInfo": _CLIENT,
}
# Failures that servers send as ordinary results: how the text starts, what it means, and the status it stands for.
_DISGUISED_FAILURES = (
    ("You've hit Exa's free MCP rate limit", "has reached Exa's free rate limit: set EXA_API_KEY, or wait", 429),
    ("🔍 No results found for", "got no results: either nothing matches, or its engines are down", 503),
)
_STREAM_END_SECONDS = 0.02
_GOODBYE_SECONDS = 0.5


@dataclass(frozen=True, eq=False)
class _Session:
    version: str = ""  # Empty for a server that takes calls and knows no handshake.
    id: str = ""

    @property
    def headers(self) -> dict[str, str]:
        headers = {"MCP-Protocol-Version": self.version, "Mcp-Session-Id": self.id}
        return {name: value for name, value in headers.items() if value}


@dataclass(frozen=True)
class _RpcReply:
    response: httpx.Response
    message: Any
    text: str = ""  # A body that is not JSON.


class Mcp(HttpBackend):
    def __init__(self, provider: SearchProvider, route: Route) -> None:
        super().__init__(provider, route)
        self._ids = itertools.count(1)
        self._session: _Session | None = None
        self._opening = asyncio.Lock()

    async def search(self, query: Query, count: int) -> SearchResult:
        defaults = {"type": "auto", "livecrawl": "fallback"} if self.provider.fills_defaults else {}
        values = defaults | self.values(query, count)
        result = await self._call(
            {"name": self.provider.tool, "arguments": placeholders.fill(self.provider.args, values)}
        )
        texts = [text for item in list_at(result, "content") if (text := text_at(item, "text").strip())]
        if not texts and (structured := dig(result, "structuredContent")):
            texts = [json.dumps(structured, ensure_ascii=False)]
        if dig(result, "isError"):
            raise self.endpoint.failure(
                f"reported an error from {self.provider.tool}: {' '.join(texts) or 'no reason'}"
            )
        for start, meaning, status in _DISGUISED_FAILURES:
            if texts and texts[0].startswith(start):
                raise self.endpoint.failure(meaning, status)
        return self.with_caveat(read_results(texts), query)

    async def aclose(self) -> None:
        session, self._session = self._session, None
        if session and session.id:
            with suppress(SearchError, TimeoutError):
                async with (
                    asyncio.timeout(_GOODBYE_SECONDS),
                    self.endpoint.open("DELETE", self.provider.url, headers=session.headers),
                ):
                    pass
        await super().aclose()

    async def _call(self, params: Mapping[str, Any]) -> Any:
        session = await self._open_session()
        reply = await self._post(session, "tools/call", params)
        # The server has restarted. The protocol says 404, but some servers say 400.
        if session.id and reply.response.status_code in (400, 404):
            reply = await self._post(await self._open_session(lost=session), "tools/call", params)
        elif not session.version and _wants_handshake_free_form(reply):
            session = self._session = _Session(HANDSHAKE_FREE_VERSION)
            reply = await self._post(session, "tools/call", params)
        if reply.response.is_client_error and not session.id:
            self._session = None  # It may have come back wanting a session.
        return self._result(reply)

    async def _open_session(self, lost: _Session | None = None) -> _Session:
        async with self._opening:
            if self._session is None or self._session is lost:
                self._session = None
                self._session = await self._handshake()
            return self._session

    async def _handshake(self) -> _Session:
        hello = {"protocolVersion": HANDSHAKE_VERSION, "capabilities": {}, "clientInfo": _CLIENT}
        reply = await self._post(_Session(), "initialize", hello)
        code = dig(reply.message, "error", "code")
        if _wants_handshake_free_form(reply):
            return _Session(HANDSHAKE_FREE_VERSION)
        if reply.response.status_code == 400 or (code and reply.response.is_success):
            return _Session()  # opencode sends no handshake, so a server made for it may know none.
        version = text_at(self._result(reply), "protocolVersion") or HANDSHAKE_VERSION
        session = _Session(version, reply.response.headers.get("mcp-session-id", ""))
        await self._post(session, "notifications/initialized")  # Servers differ in how they acknowledge it.
        return session

    async def _post(self, session: _Session, method: str, params: Mapping[str, Any] | None = None) -> _RpcReply:
        """Send a JSON-RPC request, or without `params` a notification."""
        headers = {"Accept": "application/json, text/event-stream", **session.headers}
        body: dict[str, Any] = {"jsonrpc": "2.0", "method": method}
        if params is not None:
            body |= {"id": next(self._ids), "params": dict(params)}
        if session.version == HANDSHAKE_FREE_VERSION and params is not None:
            headers |= {"Mcp-Method": method, "Mcp-Name": params["name"]}
            body["params"]["_meta"] = _META
        async with self.endpoint.open("POST", self.provider.url, body, headers) as response:
            kind = response.headers.get("content-type", "").lower()
            if kind.startswith("text/event-stream"):
                return _RpcReply(response, await self._from_stream(response, body["id"]) if "id" in body else None)
            content = await self.endpoint.read(response)
            message = jsons.loads(content)
            return _RpcReply(response, message, "" if "html" in kind or message else content.decode(errors="replace"))

    async def _from_stream(self, response: httpx.Response, id: int) -> Any:
        framer = sse.Framer()
        answer = None
        with suppress(TimeoutError):
            async with asyncio.timeout(None) as patience:
                async for chunk in self.endpoint.chunks(response):
                    if not answer and (answer := _answer_in(framer.feed(chunk), id)):
                        # Reading to the end keeps the connection, but some servers never end.
                        patience.reschedule(asyncio.get_running_loop().time() + _STREAM_END_SECONDS)
        return answer or _answer_in([framer.rest], id)

    def _result(self, reply: _RpcReply) -> Any:
        if reply.response.is_success and isinstance(result := dig(reply.message, "result"), dict):
            return result
        paths = (("error", "message"), ("error",), ("message",), ("msg",))
        detail = next(filter(None, (text_at(reply.message, *path) for path in paths)), reply.text)
        if reply.response.is_success and reply.message and detail:
            raise self.endpoint.failure(f"reported an error: {detail}")
        raise self.endpoint.refusal(reply.response, detail)


def _wants_handshake_free_form(reply: _RpcReply) -> bool:
    """Return whether a refusal is one by which a server that has dropped the handshake turns older clients away."""
    code = dig(reply.message, "error", "code")
    if code == _UNSUPPORTED_VERSION:
        return HANDSHAKE_FREE_VERSION in list_at(reply.message, "error", "data", "supported")
    return (reply.response.status_code, code) in ((400, _HEADER_MISMATCH), (404, _UNKNOWN_METHOD))


def _answer_in(frames: list[bytes], id: int) -> Any:
    for frame in frames:
        message = jsons.loads(sse.payload(frame) or b"")
        # The server's own requests have ids too, and an error may have none.
        if isinstance(message, dict) and ("error" in message or ("result" in message and message.get("id") == id)):
            return message
    return None
