"""Claude Code and Qwen Code ask the model to "Perform a web search for the query: X"."""

import re

from websearch import dialects
from websearch.common import jsons
from websearch.conversation.rendering import as_hosted
from websearch.dialects.conversation import is_system
from websearch.dialects.errors import Failure
from websearch.dialects.writer import Ending
from websearch.relay.unstreamed import Answer, answer
from websearch.side_requests.base import SEARCH_FAILED, Incoming, SideRequest, SideRequestMatcher, one_call
from websearch.tools.envelope import inert
from websearch.tools.model import Call, CallContext, Hosted, Kind
from websearch.tools.names import kind_of
from websearch.tools.result import ToolResult
from websearch.turn.request import ModelRequest

_SENTENCE = re.compile(r"\s*Perform a web (?:(search) for the query|fetch for the URL):(.*)", re.DOTALL)
_HOSTED = re.compile(r"web_(?:search|fetch)(?:_preview)?[\d_]*|web_extractor")
# Given a failed hosted call, the first shows "Did 1 search". The second searches again, and then blames throttling.
_WANTS_AN_HTTP_ERROR = ("claude-cli/", "qwencode/")
_LARGEST = 256_000  # Such a request is a system prompt and one sentence. Main turns, often larger, skip the look.


def _recognise(incoming: Incoming) -> SideRequest | None:
    request = incoming.model_request
    if not request or len(request.raw) > _LARGEST or b"Perform a web " not in request.raw:
        return None
    dialect, body = request.dialect, request.body
    messages = [each for each in dialect.messages(body) if not is_system(each)]
    said = [each for each in request.conversation if each.role != "system"]
    match = _SENTENCE.match(said[0].text) if len(messages) == len(said) == 1 and said[0].role == "user" else None
    if not match or not all(kind_of(name) or _HOSTED.fullmatch(name) for name in dialect.tool_names(body)):
        return None
    kind: Kind = "search" if match[1] else "fetch"
    if match[1]:
        call = Call(kind, {"query": match[2]})
    else:
        url, *prompt = match[2].split(maxsplit=1) or [""]
        call = Call(kind, {"url": url, "prompt": "".join(prompt)})
    hosted = next((tool for tool in dialect.hosted_tools(body) if tool.kind == kind), None)
    # The URL stands in a user message.
    context = CallContext(request.session, said[0].text, request.model, seen_urls=[call.target])

    def respond(tool_result: ToolResult) -> Answer:
        if tool_result.result.error and incoming.headers.get("user-agent", "").lower().startswith(_WANTS_AN_HTTP_ERROR):
            error = dialect.error_body(Failure(inert(tool_result.text), "invalid"))
            return Answer(jsons.encode(error).encode(), status=SEARCH_FAILED, final=True)
        return _answer(request, hosted, tool_result)

    return one_call(call, respond, context, hosted)


def _answer(request: ModelRequest, hosted: Hosted | None, tool_result: ToolResult) -> Answer:
    """Clients take only links from hosted blocks, so the passages go in the text."""
    writer = request.dialect.writer(request.model)
    stream = writer.hosted(as_hosted(tool_result)) if hosted else b""
    stream += writer.text(tool_result.for_model())
    stream += writer.finish(Ending(hosted_uses={hosted.kind: 1} if hosted else {}))
    return answer(request.dialect, stream, request.streamed)


SEARCH_PROMPT = SideRequestMatcher(lambda _, path: dialects.for_path(path) is not None, _recognise)
