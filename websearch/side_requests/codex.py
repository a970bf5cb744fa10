"""Codex's standalone search: the model's commands are posted to the provider's `/alpha/search`."""

import asyncio
import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace

from websearch.clients.codex import CODEX
from websearch.common import jsons, limits
from websearch.common.jsons import Json
from websearch.common.text import one_line
from websearch.conversation.saved import SavedResults
from websearch.relay.unstreamed import Answer
from websearch.side_requests.base import Incoming, RunCall, SideRequest, SideRequestMatcher
from websearch.side_requests.codex_links import ShownLinks, is_result_id
from websearch.tools.model import Call, CallContext, Hosted, MessageText
from websearch.tools.result import ToolResult
from websearch.tools.seen_urls import SeenUrls

logger = logging.getLogger(__name__)

_SERVED = ("search_query", "open", "find")
_CHARS_BY_LENGTH = {"short": 6000, "medium": 12_000}
_CHARS_PER_TOKEN = 3  # Codex cuts an output at four bytes a token.
_FRAME_CHARS, _FEWEST_CHARS = 400, 600
_updating = asyncio.Lock()  # A model's parallel calls arrive as requests of their own.


def _claims(_: str, path: str) -> bool:
    return path.partition("?")[0].endswith("/alpha/search")


def _recognise(incoming: Incoming) -> SideRequest | None:
    body = jsons.parse(incoming.body) or {}
    if not isinstance(body.get("commands"), dict) or "model" not in body:
        return None
    questions = _questions(body, incoming.headers)
    at_openai = incoming.host in ("api.openai.com", "chatgpt.com")
    return SideRequest(lambda run, saved: _serve(body, questions, run, saved), self_sufficient=at_openai)


async def _serve(body: Json, questions: Sequence[MessageText], run: RunCall, saved: SavedResults) -> Answer:
    """Run the commands. The answer is always a 200, since Codex would try an error five times and then hide it."""
    session = jsons.string(body.get("id"))
    stored, store_failure = await saved.shown_links(session)
    shown = ShownLinks.from_json(stored)
    calls, notes = _calls(body["commands"], shown, store_failure)
    # No command's output is among these, so a command in Codex's sandbox cannot make a URL seen.
    seen = SeenUrls([*shown.as_messages, *questions], shown.listed(call.target for call in calls))
    context = CallContext(session, model=jsons.string(body.get("model")), seen_urls=seen)
    hosted = _options(body, len(calls))
    tool_results = await asyncio.gather(*(run(call, context, replace(hosted, kind=call.kind)) for call in calls))
    numbers = await _remember(tool_results, saved, session)
    texts = [
        _try_again("open", store_failure) if store_failure and _was_unseen(each) else _text(each, number)
        for each, number in zip(tool_results, numbers, strict=True)
    ]
    output = "\n\n".join([*texts, *notes]) or f"There was no command. Use one of: {', '.join(_SERVED)}."
    return Answer(jsons.encode({"output": output}).encode())


def _questions(body: Json, headers: Mapping[str, str]) -> list[MessageText]:
    """Return the user's messages, of which the request holds the last two."""
    items = jsons.objects(body.get("input"))
    texts = (jsons.text_of(item.get("content")) for item in items if item.get("role") == "user")
    return [MessageText("user", text) for text in texts if not CODEX.model_wrote(headers, text)]


async def _remember(tool_results: Sequence[ToolResult], saved: SavedResults, session: str) -> list[str]:
    """Add the results' links to those of the conversation, and return each search's number if it got one."""
    async with _updating:
        stored, store_failure = await saved.shown_links(session)
        if store_failure:  # Saving now would replace the links that could not be read.
            logger.warning("websearch: the links of Codex's results are not kept: %s", store_failure)
            return [""] * len(tool_results)
        shown = ShownLinks.from_json(stored)
        numbers = [shown.add(tool_result) for tool_result in tool_results]
        await saved.save_links(session, shown.as_json())
    return numbers


def _was_unseen(tool_result: ToolResult) -> bool:
    return tool_result.result.code == "url_not_in_prior_context"


def _try_again(command: str, store_failure: str) -> str:
    return f"`{command}` failed: earlier results cannot be looked up just now ({store_failure}). Try it again."


def _calls(commands: Json, shown: ShownLinks, store_failure: str) -> tuple[list[Call], list[str]]:
    """Return the calls to run, and a note on each command that makes none."""
    calls: list[Call] = []
    notes: list[str] = []
    for name, given in commands.items():
        entries = [given] if isinstance(given, dict) else jsons.objects(given)
        if name == "search_query":
            calls += map(_search, entries)
        elif name in _SERVED:
            for entry in entries:
                reference = jsons.string(entry.get("ref_id")).strip()
                url = shown.url_of(reference) if is_result_id(reference) else reference
                if url:
                    calls.append(
                        Call("fetch", {"url": url, "prompt": entry.get("pattern"), "offset": entry.get("lineno")})
                    )
                elif store_failure:
                    notes.append(_try_again(name, store_failure))
                else:
                    notes.append(f'`{name}` failed: "{one_line(reference, 40)}" is no known result. Give the URL.')
        elif given and name != "response_length":
            notes.append(f"`{one_line(name, 40)}` is not available here. Use `search_query`, or `open` with a URL.")
    if len(calls) > limits.CALLS_PER_REPLY:
        notes.append(f"Only the first {limits.CALLS_PER_REPLY} commands were run.")
    return calls[: limits.CALLS_PER_REPLY], notes


def _search(entry: Json) -> Call:
    arguments = {"query": entry.get("q"), "recency": entry.get("recency"), "allowed_domains": entry.get("domains")}
    return Call("search", arguments)


def _options(body: Json, calls: int) -> Hosted:
    settings, tokens = jsons.obj(body.get("settings")), jsons.integer(body.get("max_output_tokens"))
    share = tokens and max(tokens * _CHARS_PER_TOKEN // max(calls, 1) - _FRAME_CHARS, _FEWEST_CHARS)
    asked = _CHARS_BY_LENGTH.get(jsons.text_at(body, "commands", "response_length"))
    return Hosted(
        "search",
        allowed_domains=jsons.strings(jsons.dig(settings, "filters", "allowed_domains")),
        blocked_domains=jsons.strings(jsons.dig(settings, "filters", "blocked_domains")),
        max_chars=min(filter(None, (share, asked)), default=None),
        country=jsons.text_at(settings, "user_location", "country"),
    )


def _text(tool_result: ToolResult, search_number: str) -> str:
    hints = [tool_result.for_model()]
    if search_number:
        hints.append(f"To `open` or `find` in result [N], give its URL or turn{search_number}searchN as `ref_id`.")
    elif tool_result.call.kind == "fetch" and not tool_result.result.error:
        pattern = jsons.string(tool_result.call.arguments.get("prompt"))
        if pattern:
            count = tool_result.text.casefold().count(pattern.casefold())
            hints.append(f"Occurrences of the pattern in the text above: {count}.")
        if "offset=" in tool_result.text:
            hints.append("To read from an offset, `open` the page with that number as `lineno`.")
    return "\n".join(hints)


STANDALONE_SEARCH = SideRequestMatcher(_claims, _recognise)
