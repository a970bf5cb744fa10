"""Codex's standalone search: the model's commands are posted to the provider's `/alpha/search`."""

import asyncio
import re
from dataclasses import dataclass, replace

from websearch.common import jsons, limits
from websearch.common.jsons import Json
from websearch.common.text import one_line
from websearch.conversation.saved import SavedResults
from websearch.relay.unstreamed import Answer
from websearch.search.model import SearchResult
from websearch.side_requests.base import Incoming, RunCall, SideRequest, SideRequestMatcher
from websearch.tools.envelope import enveloped
from websearch.tools.model import Call, CallContext, Hosted, MessageText
from websearch.tools.result import ToolResult
from websearch.tools.seen_urls import SeenUrls

_SERVED = ("search_query", "open", "find")
_CHARS_BY_LENGTH = {"short": 6000, "medium": 12_000}
_CHARS_PER_TOKEN = 3  # Codex cuts an output at four bytes a token.
_FRAME_CHARS, _FEWEST_CHARS = 400, 600
_RESULT_ID = re.compile(r"turn(\d{1,6})search(\d{1,3})")
_OTHER_ID = re.compile(r"turn\d+[a-z]+\d+")
_LINK = re.compile(r"""https?://[^\s"<>]+""")
_REMEMBERED_SEARCHES, _REMEMBERED_CHARS = 200, 200_000
_updating = asyncio.Lock()  # A model's parallel calls arrive as requests of their own.


@dataclass
class _Shown:
    """What the conversation has been shown. The request itself holds only its last two questions."""

    results: dict[str, list[str]]  # Each search's URLs, by its number.
    links: list[str]  # Each result's URLs in its envelope, for the rule that only such URLs are fetched.

    @classmethod
    async def load(cls, saved: SavedResults, session: str) -> "_Shown":
        stored = jsons.parse(await saved.links(session)) or {}
        return cls(jsons.obj(stored.get("results")), list(jsons.strings(stored.get("links"))))

    def url_of(self, reference: str) -> str:
        """Empty for an id that was never given."""
        if match := _RESULT_ID.fullmatch(reference):
            urls, rank = self.results.get(match[1], []), int(match[2])
            return urls[rank - 1] if 0 < rank <= len(urls) else ""
        return "" if _OTHER_ID.fullmatch(reference) else reference

    def add(self, tool_result: ToolResult) -> str:
        """Returns the number of the search, if it found anything."""
        if tool_result.result.error:
            return ""
        self.links.append(
            enveloped(tool_result.call.kind, tool_result.call.target, "\n".join(_LINK.findall(tool_result.text)))
        )
        while sum(map(len, self.links)) > _REMEMBERED_CHARS and len(self.links) > 1:
            del self.links[0]
        if not isinstance(tool_result.result, SearchResult) or not tool_result.result.hits:
            return ""
        number = str(max(map(int, self.results), default=-1) + 1)
        self.results[number] = [hit.url for hit in tool_result.result.hits]
        self.results = dict(list(self.results.items())[-_REMEMBERED_SEARCHES:])
        return number


def _claims(_: str, path: str) -> bool:
    return path.partition("?")[0].endswith("/alpha/search")


def _recognise(incoming: Incoming) -> SideRequest | None:
    body = jsons.parse(incoming.body) or {}
    if not isinstance(body.get("commands"), dict) or "model" not in body:
        return None
    at_openai = incoming.host in ("api.openai.com", "chatgpt.com")
    return SideRequest(lambda run, saved: _serve(body, run, saved), self_sufficient=at_openai)


async def _serve(body: Json, run: RunCall, saved: SavedResults) -> Answer:
    """Always a 200: Codex would try an error five times, and then report a completed search."""
    session = jsons.string(body.get("id"))
    shown = await _Shown.load(saved, session)
    calls, notes = _calls(body["commands"], shown)
    said = [MessageText("tool", links) for links in shown.links]
    said += [
        MessageText("user", jsons.text_of(item.get("content")))
        for item in jsons.objects(body.get("input"))
        if item.get("role") == "user"
    ]
    listed = [url for urls in shown.results.values() for url in urls]
    context = CallContext(session, model=jsons.string(body.get("model")), seen_urls=SeenUrls(said, listed))
    hosted = _options(body, len(calls))
    tool_results = await asyncio.gather(*(run(call, context, replace(hosted, kind=call.kind)) for call in calls))
    async with _updating:
        shown = await _Shown.load(saved, session)
        texts = [_text(tool_result, shown.add(tool_result)) for tool_result in tool_results]
        await saved.save_links(session, jsons.encode(vars(shown)))
    output = "\n\n".join([*texts, *notes]) or f"There was no command. Use one of: {', '.join(_SERVED)}."
    return Answer(jsons.encode({"output": output}).encode())


def _calls(commands: Json, shown: _Shown) -> tuple[list[Call], list[str]]:
    """The calls to run, and a note on each command that makes none."""
    calls: list[Call] = []
    notes: list[str] = []
    for name, given in commands.items():
        entries = [given] if isinstance(given, dict) else jsons.objects(given)
        if name == "search_query":
            calls += map(_search, entries)
        elif name in _SERVED:
            for entry in entries:
                reference = jsons.string(entry.get("ref_id")).strip()
                if url := shown.url_of(reference):
                    calls.append(
                        Call("fetch", {"url": url, "prompt": entry.get("pattern"), "offset": entry.get("lineno")})
                    )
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
        if pattern := jsons.string(tool_result.call.arguments.get("prompt")):
            count = tool_result.text.casefold().count(pattern.casefold())
            hints.append(f"Occurrences of the pattern in the text above: {count}.")
        if "offset=" in tool_result.text:
            hints.append("To read from an offset, `open` the page with that number as `lineno`.")
    return "\n".join(hints)


STANDALONE_SEARCH = SideRequestMatcher(_claims, _recognise)
