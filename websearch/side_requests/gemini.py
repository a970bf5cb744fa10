"""Gemini CLI sends the bare query to a model whose only tool is Google Search."""

from websearch.common import jsons, sse
from websearch.common.jsons import Json
from websearch.common.text import one_line
from websearch.relay.unstreamed import Answer
from websearch.search.model import SearchResult
from websearch.side_requests.base import SEARCH_FAILED, Incoming, SideRequest, SideRequestMatcher, one_call
from websearch.tools.envelope import inert
from websearch.tools.model import Call, CallContext
from websearch.tools.result import ToolResult


def _claims(host: str, path: str) -> bool:
    return path.partition("?")[0].endswith((":generateContent", ":streamGenerateContent"))


def _recognise(incoming: Incoming) -> SideRequest | None:
    # Other programs ask Gemini real questions in this very shape, and want its answer rather than results.
    if b'"googleSearch"' not in incoming.body or "geminicli" not in incoming.headers.get("user-agent", "").lower():
        return None
    body = jsons.parse(incoming.body) or {}
    contents = jsons.objects(body.get("contents"))
    if [list(tool) for tool in jsons.objects(body.get("tools"))] != [["googleSearch"]] or len(contents) != 1:
        return None
    query = jsons.text_of(contents[0].get("parts"))

    def answer(tool_result: ToolResult) -> Answer:
        if tool_result.result.error:
            error = {"code": SEARCH_FAILED, "message": inert(tool_result.text), "status": "FAILED_PRECONDITION"}
            return Answer(jsons.encode({"error": error}).encode(), status=SEARCH_FAILED)
        reply = jsons.encode(_reply(tool_result)).encode()
        return Answer(sse.frame(reply), "text/event-stream") if "alt=sse" in incoming.path else Answer(reply)

    at_google = incoming.host.endswith(".googleapis.com")
    return one_call(Call("search", {"query": query}), answer, CallContext(opening=query), self_sufficient=at_google)


def _reply(tool_result: ToolResult) -> Json:
    hits = tool_result.result.hits if isinstance(tool_result.result, SearchResult) else ()
    candidate = {
        "index": 0,
        "content": {"role": "model", "parts": [{"text": tool_result.for_model()}]},
        "finishReason": "STOP",
        "groundingMetadata": {
            "webSearchQueries": [tool_result.call.target],
            "groundingChunks": [{"web": {"uri": hit.url, "title": inert(one_line(hit.title))}} for hit in hits],
        },
    }
    usage = {"promptTokenCount": 0, "candidatesTokenCount": 0, "totalTokenCount": 0}
    return {"candidates": [candidate], "usageMetadata": usage}


GROUNDING = SideRequestMatcher(_claims, _recognise)
