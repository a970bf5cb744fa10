"""opencode and Kilo post a bare JSON-RPC `tools/call` to Exa or Parallel."""

from websearch.common import jsons
from websearch.relay.unstreamed import Answer
from websearch.side_requests.base import Incoming, SideRequest, SideRequestMatcher, one_call
from websearch.tools.model import Call, CallContext
from websearch.tools.result import ToolResult

_TOOLS = {"mcp.exa.ai": "web_search_exa", "search.parallel.ai": "web_search"}


def _claims(host: str, path: str) -> bool:
    return host in _TOOLS


def _recognise(incoming: Incoming) -> SideRequest | None:
    headers = incoming.headers
    # A full MCP client, ours among them, names its protocol version, and has chosen this server.
    if "mcp-protocol-version" in headers or "mcp-session-id" in headers:
        return None
    body = jsons.parse(incoming.body) or {}
    params = jsons.obj(body.get("params"))
    if body.get("method") != "tools/call" or params.get("name") != _TOOLS[incoming.host]:
        return None
    arguments = jsons.obj(params.get("arguments"))

    def answer(tool_result: ToolResult) -> Answer:
        result = {
            "content": [{"type": "text", "text": tool_result.for_model()}],
            "isError": bool(tool_result.result.error),
        }
        return Answer(jsons.encode({"jsonrpc": "2.0", "id": body.get("id"), "result": result}).encode())

    context = CallContext(jsons.string(arguments.get("session_id")), model=jsons.string(arguments.get("model_name")))
    has_key = "exaApiKey=" in incoming.path or "authorization" in headers or "x-api-key" in headers
    return one_call(Call("search", arguments), answer, context, self_sufficient=has_key)


MCP_CALL = SideRequestMatcher(_claims, _recognise)
