"""opencode, Kilo and others post a bare JSON-RPC `tools/call` to Exa or Parallel."""

from collections.abc import Callable
from typing import NamedTuple

from websearch.common import jsons
from websearch.common.jsons import Json
from websearch.relay.unstreamed import Answer
from websearch.side_requests.base import Incoming, SideRequest, SideRequestMatcher, one_call
from websearch.side_requests.records import SourceRecord, exa_result, parallel_result, records
from websearch.tools.model import Call, CallContext
from websearch.tools.result import ToolResult

_LARGEST_REPLY = 256 * 1024  # opencode 2 reads no more.


class _Service(NamedTuple):
    tool: str
    result: Callable[[list[SourceRecord], str], Json]  # Given the records and the client's session id.


_SERVICES = {
    "mcp.exa.ai": _Service("web_search_exa", exa_result),
    "search.parallel.ai": _Service("web_search", parallel_result),
}


def _claims(host: str, path: str) -> bool:
    return host in _SERVICES


def _recognise(incoming: Incoming) -> SideRequest | None:
    headers, service = incoming.headers, _SERVICES[incoming.host]
    # A full MCP client, ours among them, names its protocol version, and has chosen this server.
    if "mcp-protocol-version" in headers or "mcp-session-id" in headers:
        return None
    body = jsons.parse(incoming.body) or {}
    params = jsons.obj(body.get("params"))
    if body.get("method") != "tools/call" or params.get("name") != service.tool:
        return None
    arguments = jsons.obj(params.get("arguments"))
    session = jsons.string(arguments.get("session_id"))

    def answer(tool_result: ToolResult) -> Answer:
        """A failure is a record too, since opencode ignores `isError` and drops the cause of an HTTP error."""
        max_chars = tool_result.max_chars
        while True:
            result = service.result(records(tool_result, max_chars), session)
            result["isError"] = bool(tool_result.result.error)
            reply = jsons.encode({"jsonrpc": "2.0", "id": body.get("id"), "result": result}).encode()
            if len(reply) <= _LARGEST_REPLY or max_chars == 0:
                return Answer(reply)
            max_chars = max_chars * 2 // 3

    context = CallContext(session, model=jsons.string(arguments.get("model_name")))
    has_key = "exaApiKey=" in incoming.path or "authorization" in headers or "x-api-key" in headers
    return one_call(Call("search", arguments), answer, context, self_sufficient=has_key)


MCP_CALL = SideRequestMatcher(_claims, _recognise)
