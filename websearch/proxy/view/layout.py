"""Laying a turn out as sections of text that fit mitmweb's pane, which does not wrap lines."""

import textwrap
import unicodedata
from collections.abc import Iterable, Iterator

from websearch.common import jsons
from websearch.common.jsons import Json
from websearch.common.text import printable

MOST_CHARS = 200_000  # Of one text. Laying out more would hold up the streams.
_CELLS = 72  # Half of a window of 1280 px.
_INDENT = "    "
_SECOND_CELL = "\0"  # Follows each wide character while a line is wrapped, so that it counts twice.
_MOST_AT_ONCE = 100 * _CELLS  # textwrap is quadratic in the length of a word.
_CALLS = ("search", "fetch")


def section(heading: str, target: str = "", text: str = "", summary: str = "") -> str:
    """Return a heading and its indented text. Only headings start at the margin, so web text cannot be one."""
    lines = list(_wrapped(" ".join(target.split()), f"{heading.upper()}  ", _INDENT)) if target else [heading.upper()]
    if summary:
        lines += _wrapped(f"({' '.join(summary.split())})", "  ", "   ")
    if text:
        for line in printable(text).expandtabs(4).split("\n"):
            depth = min(len(line) - len(line.lstrip(" ")), _CELLS // 2)
            lines += _wrapped(line.strip(), _INDENT + " " * depth, _INDENT + " " * depth)
    return "\n".join(lines)


def both_ends(text: str, limit: int) -> str:
    """Shorten a text in its middle, since clients put their own notes before the user's words or after them."""
    text, half = text.strip(), limit // 2
    if len(text) <= limit + half:
        return text
    return f"{text[:half]}\n[… {len(text) - limit:,} characters …]\n{text[-half:]}"


def _wrapped(line: str, first_indent: str, indent: str) -> Iterator[str]:
    line = printable(line)
    if not line.isascii():
        line = "".join(each + _SECOND_CELL if unicodedata.east_asian_width(each) in "WF" else each for each in line)
    if len(first_indent) + len(line) <= _CELLS:
        yield (first_indent + line.replace(_SECOND_CELL, "")).rstrip()
        return
    for start in range(0, len(line), _MOST_AT_ONCE):
        wrapper = textwrap.TextWrapper(_CELLS, indent if start else first_indent, indent, break_on_hyphens=False)
        yield from (each.replace(_SECOND_CELL, "") for each in wrapper.wrap(line[start : start + _MOST_AT_ONCE]))


def record_sections(metadata: Json, label: str, lead: Iterable[str]) -> Iterator[str]:
    """Lay out a flow's record: first what a reader looks for, and then every step. `lead` goes before the calls."""
    steps = jsons.objects(metadata.get("steps"))
    if metadata.get("version") == 1:
        steps = _with_answer(steps)

    def of_type(*types: str) -> list[Json]:
        return [step for step in steps if step["type"] in types]

    target = f"{label}  {metadata.get('summary', '')}"
    if metadata.get("version") == 1 or "tokens" in metadata:
        yield section("turn", target, "\n".join(_costs(metadata)))
    else:
        client = metadata.get("client") or "The client"
        origin = f"{client} sent this apart from its turn, only to search or fetch. It goes to no model."
        yield section("side request", target, "\n".join([origin, *_costs(metadata)]))
    yield from map(step_section, of_type("error", "note"))
    yield from lead
    yield from (step_section(step | {"text": ""}) for step in of_type(*_CALLS))
    yield from map(step_section, of_type("denied", "handed over", "answer", "refusal", "client call"))
    sources = {each["url"]: each["title"] for step in steps for each in jsons.objects(step.get("sources"))}
    if sources:
        yield section("sources", text="\n".join(f"{title}\n  {url}".lstrip("\n") for url, title in sources.items()))
    yield section("step by step", "with what the model read")
    yield from map(step_section, steps)


def step_section(step: Json) -> str:
    return section(step["type"], step.get("target", ""), step["text"], step.get("summary", ""))


def _costs(metadata: Json) -> Iterator[str]:
    if "milliseconds" in metadata:
        yield f"From the request to the reply's end: {metadata['milliseconds'] / 1000:.1f} s"
    tokens = jsons.obj(metadata.get("tokens"))
    for name, words in (("all", "In all"), ("follow_ups", "In follow-ups")):
        used = jsons.obj(tokens.get(name))
        if any(used.values()):
            yield f"{words}: {used['input']:,} tokens in, {used['output']:,} out"
    if tokens and not any(tokens["all"].values()) and "milliseconds" in metadata:
        yield "The provider reported no tokens."


def _with_answer(steps: list[Json]) -> list[Json]:
    """Version 1 does not say which text is the answer."""
    last_call = max((number for number, step in enumerate(steps) if step["type"] in _CALLS), default=0)
    return [
        step | {"type": "answer"} if step["type"] == "text" and number > last_call else step
        for number, step in enumerate(steps)
    ]
