"""opencode posts a bare JSON-RPC `tools/call` to Exa or Parallel."""

from websearch.clients.side import Incoming, SideRequest
from websearch.dialects import jsons
from websearch.turn.calls import Call
from websearch.turn.outcome import Outcome
from websearch.turn.toolbox import Asker
from websearch.turn.whole import Answer

_TOOLS = {"mcp.exa.ai": "web_search_exa", "search.parallel.ai": "web_search"}


def claims(host: str, path: str) -> bool:
    return host in _TOOLS


def recognise(incoming: Incoming) -> SideRequest | None:
    headers = incoming.headers
    # A full MCP client, ours among them, names its protocol version, and has chosen this server.
    if "mcp-protocol-version" in headers or "mcp-session-id" in headers:
        return None
    body = jsons.parse(incoming.body) or {}
    params = jsons.obj(body.get("params"))
    if body.get("method") != "tools/call" or params.get("name") != _TOOLS[incoming.host]:
        return None
    arguments = jsons.obj(params.get("arguments"))

    def answer(outcome: Outcome) -> Answer:
        result = {"content": [{"type": "text", "text": outcome.for_model()}], "isError": bool(outcome.result.error)}
        return Answer(jsons.encode({"jsonrpc": "2.0", "id": body.get("id"), "result": result}).encode())

    asker = Asker(jsons.string(arguments.get("session_id")), model=jsons.string(arguments.get("model_name")))
    has_key = "exaApiKey=" in incoming.path or "authorization" in headers or "x-api-key" in headers
    return SideRequest(Call("search", arguments), answer, asker, self_sufficient=has_key)
