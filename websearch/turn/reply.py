"""One provider reply on its way to the client, with the web calls taken out."""

import json
import re
from collections import deque
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from websearch.common import jsons, limits
from websearch.common.jsons import Json
from websearch.dialects.ids import unused
from websearch.dialects.parts import Event, Part, Piece
from websearch.dialects.writer import Writer
from websearch.leaks import AT_START, look, parse_call, without_channels
from websearch.tools.model import Call
from websearch.tools.names import bare_name, kind_of, may_become_web_name
from websearch.tools.result import ToolResult
from websearch.turn import quotes
from websearch.turn.errors import ProviderError
from websearch.turn.leak_filter import LeakFilter
from websearch.turn.request import ModelRequest
from websearch.turn.verdict import UNFINISHED, verdict_of

_VALID_NAME = re.compile(r"[\w-]+", re.ASCII)
_FILLERS = {"search": "Searching the web.\n", "fetch": "Reading the page.\n"}
_READ = ("user", "tool")
_NO_PROSE = "Calls in text do not run when a request asks for JSON or for no tools, or is a client's housekeeping."
_DRAFT = "A web call was not run, since the model only drafted it while reasoning."


class Taken(NamedTuple):
    call: Call
    part: Part | None = None  # The structured call as it goes back to the provider. None if it was leaked.


def structured(part: Part, ids_used: set[str]) -> Taken:
    """Return a structured call with a mended copy of `part`, since providers refuse their own malformed calls."""
    name = bare_name(part.name)
    in_name = parse_call(part.name) if name != part.name.strip() else None
    arguments = (in_name.arguments if in_name else {}) | _arguments(part)
    kind = kind_of(name)
    assert kind
    call_id = unused(part.id, ids_used)
    name = name if _VALID_NAME.fullmatch(name) else f"web_{kind}"
    return Taken(Call(kind, arguments), replace(part, id=call_id, name=name, chunks=[jsons.encode(arguments)]))


def _arguments(part: Part) -> Json:
    """Gateways send `{}` first, repeat the whole, add stray tokens, resend all so far, or encode it twice."""
    decoder = json.JSONDecoder(strict=False)
    for text in (part.text, *part.chunks[-1:]):
        try:
            value = decoder.raw_decode(text.strip().removeprefix("{}").lstrip())[0]
        except (ValueError, RecursionError):
            continue
        arguments = jsons.parse(value) if isinstance(value, str) else jsons.obj(value)
        if arguments:
            return arguments
    return {}


def _holds_opener(text: str) -> bool:
    return look(AT_START, text).opener == "whole"


class Reply:
    """Events leave in the order they came, each as soon as it cannot be part of a call. No I/O."""

    def __init__(self, request: ModelRequest, writer: Writer, results: Sequence[ToolResult] = ()) -> None:
        """`results` are those of the turn's earlier rounds, from which the model may quote."""
        self.decoder = request.dialect.decoder()
        self.calls: list[Taken] = []
        self.repaired: dict[Part, Part] = {}  # Parts that a follow-up must replay in another form.
        self.has_content = False
        self.malformed = False
        self.verdict = UNFINISHED  # Until `close`.
        self.error: ProviderError | None = None  # Why it was refused or broke off. It may quote a key.
        self.stand_in = ""  # The call that was found in its reasoning.
        self._request, self._writer, self._edits = request, writer, writer.edits
        self._results = results
        self._held: deque[Event] = deque()
        self._held_bytes = 0
        self._leak_filters: dict[Part, LeakFilter] = {}
        self._speaking: LeakFilter | None = None
        self._decided: set[Part] = set()
        self._answered = False  # By a call, or by text that is not scanned.

    @property
    def answered(self) -> bool:
        """Whether the reply has text or a call, and not only reasoning."""
        return self._answered or any(leak_filter.speaks for leak_filter in self._leak_filters.values())

    @property
    def not_run(self) -> list[str]:
        """After `close`: why what looks like a web call was not run, unless it was denied or is the CLI's own."""
        left_to_client = (self._why_left_to_client(part.name) for part in self._passing_web_calls)
        return [*filter(None, left_to_client), *self.left_as_text]

    @property
    def left_as_text(self) -> list[str]:
        """After `close`: a sentence for each call in the text that was not run. None holds a query or a URL."""
        reasons = []
        for part in self.decoder.parts:
            leak_filter = self._leak_filters.get(part)
            if leak_filter and part.kind == "text":
                for leaked, reason in leak_filter.left_as_text:
                    reasons.append(f"A web {leaked.call.kind} was left as text, as an example, because {reason.value}.")
            elif part.kind == "text" and not self._request.expects_prose and _holds_opener(part.text):
                reasons.append(_NO_PROSE)
            if leak_filter and self.answered and any(leak_filter.is_thought(call.offset) for call in leak_filter.calls):
                reasons.append(_DRAFT)
        return reasons

    @property
    def denied_calls(self) -> list[tuple[Call, str]]:
        """After `close`: the structured calls that pass for the CLI to refuse, each with why it is forbidden."""
        reasons = {part: self._request.permissions.denial_of_passing(part.name) for part in self._passing_web_calls}
        return [(structured(part, set()).call, reason) for part, reason in reasons.items() if reason]

    @property
    def _passing_web_calls(self) -> list[Part]:
        passing = (part for part in self.decoder.parts if part.kind == "call" and part not in self._edits.taken)
        return [part for part in passing if kind_of(bare_name(part.name))]

    def _why_left_to_client(self, name: str) -> str:
        rules = self._request.rules
        if not rules.client:
            return f"The call to {name} was left to the client, which declared that tool (`intercept.declared`)."
        if self._request.permissions.denial_of_passing(name) or any(tool.name == name for tool in rules.own_tools):
            return ""
        return f"The call to {name} was left to {rules.client}, which declared that tool."

    @property
    def calls_client_tools(self) -> bool:
        return any(part.kind == "call" for part, _ in self.shown)

    @property
    def shown(self) -> list[tuple[Part, str]]:
        """The parts that the client gets, each with its text as the client gets it."""
        return [(part, self._edits.shown(part)) for part in self.decoder.parts if part not in self._edits.taken]

    @property
    def own_words(self) -> list[tuple[Part, str]]:
        """The same as `shown`, without the text that the proxy put in place of a call."""
        return [(part, text.replace(self._edits.fillers.get(part, ""), "", 1)) for part, text in self.shown]

    def feed(self, frame: bytes) -> bytes:
        event = self.decoder.read(frame)
        self.malformed |= event.malformed and self._writer.altered
        for piece in event.pieces:
            self._note(piece)
        self._held.append(event)
        self._held_bytes += len(frame)
        if self._held_bytes > limits.HELD_BYTES and len(self._held) > 1:
            self._stop_holding()
        return self._release()

    def close(self, ids_used: set[str]) -> None:
        """The provider has ended: decide on all that is held, and list the calls."""
        texts: list[LeakFilter] = []
        for each in self._leak_filters.values():
            each.close()
            if each.part.kind == "text":
                each.extend_thought_to(reversed(texts))
                texts.append(each)
        answered = self.answered
        for part in self.decoder.parts:
            leak_filter = self._leak_filters.get(part)
            if part.kind == "call":
                self._decide(part, now=True)
                if part in self._edits.taken:
                    taken = structured(part, ids_used)
                    self.calls += (Taken(call, taken.part) for call in taken.call.each())
                    self.repaired[part] = taken.part or part
                    ids_used.add(self.repaired[part].id)
            elif leak_filter:
                self._take_leaked(leak_filter, with_drafts=not answered)
        self._fill_emptied_text()
        self.verdict = verdict_of(self.decoder, speaks=answered or bool(self.calls))

    def flush(self) -> bytes:
        """Return what was still held at `close`, without the reply's own ending."""
        held, self._held = self._held, deque()
        return b"".join(map(self._writer.relay, held))

    def _take_leaked(self, leak_filter: LeakFilter, with_drafts: bool) -> None:
        part, text = leak_filter.part, leak_filter.part.text
        made = [leaked.call for leaked in leak_filter.calls if with_drafts or not leak_filter.is_thought(leaked.offset)]
        self.calls += (Taken(each) for call in made for each in call.each())
        replayed = without_channels(text)
        if with_drafts and made:
            if not part.signed:
                leak_filter.cut_drafts()
            # Templates drop earlier reasoning, and the model would see results without its call.
            drafts = without_channels(leak_filter.drafts)
            if part.kind != "text":
                self.stand_in += drafts
            elif not replayed.endswith(drafts):
                replayed += drafts
        if replayed != text and not part.signed:
            self.repaired[part] = replace(part, chunks=[replayed])

    def _note(self, piece: Piece) -> None:
        part = piece.part
        if piece.has_content:
            self.has_content = True
            self._answered |= part.kind == "call" or (part.kind == "text" and not self._request.expects_prose)
        # Blocks may stay open until the reply ends, so one is over once the model has moved on.
        if self._speaking and self._speaking.part is not part and (piece.text or part.kind == "call"):
            self._speaking.settle()
        if part.kind in ("text", "reasoning") and self._request.expects_prose:
            leak_filter = self._leak_filters.get(part) or self._leak_filter(part)
            if piece.text:
                self._speaking = leak_filter
                leak_filter.feed(piece)
            if part.closed:
                leak_filter.settle()

    def _leak_filter(self, part: Part) -> LeakFilter:
        request, results = self._request, self._results  # Closures over `self` would keep the reply from being freed.

        def is_quoted(markup: str) -> bool:
            texts = [said.text for said in (*request.conversation, *request.history.results) if said.role in _READ]
            return quotes.is_quoted(markup, texts + [tool_result.text for tool_result in results])

        leak_filter = LeakFilter(part, lambda name: request.permissions.takes_leaked(name), is_quoted)
        self._leak_filters[part] = leak_filter
        self._edits.cuts[part] = leak_filter.cuts
        return leak_filter

    def _stop_holding(self) -> None:
        for leak_filter in self._leak_filters.values():
            leak_filter.settle()
            leak_filter.show_drafts()
        for piece in self._held[0].pieces:
            if piece.part.kind == "call":
                self._decide(piece.part, now=True)

    def _release(self) -> bytes:
        self._fill_emptied_text()
        released = []
        while self._held and not self._held[0].closing and all(map(self._is_settled, self._held[0].pieces)):
            event = self._held.popleft()
            self._held_bytes -= len(event.raw)
            released.append(self._writer.relay(event))
        return b"".join(released)

    def _fill_emptied_text(self) -> None:
        """Keep words in a block of text that opens with a call for the CLI's own tool.

        The block has begun by then. The CLI would send it back empty, and providers refuse that.
        """
        request, fillers = self._request, self._edits.fillers
        for part, leak_filter in self._leak_filters.items():
            if leak_filter.cuts and part not in fillers:
                fillers[part] = ""
                own_kinds = [
                    each.call.kind for each in leak_filter.calls if request.permissions.own_tool(each.call.kind)
                ]
                is_emptied = part.kind == "text" and not part.text[: leak_filter.cuts[0][0]].strip()
                if own_kinds and is_emptied and not request.dialect.joins_text:
                    fillers[part] = _FILLERS[own_kinds[0]]

    def _is_settled(self, piece: Piece) -> bool:
        part = piece.part
        if part.kind == "call":
            return self._decide(part)
        leak_filter = self._leak_filters.get(part)
        answer_began = self._answered or (
            self._speaking and self._speaking is not leak_filter and self._speaking.speaks
        )
        if leak_filter and (answer_began or part.signed):
            leak_filter.show_drafts()
        return leak_filter is None or leak_filter.is_settled(piece)

    def _decide(self, call: Part, now: bool = False) -> bool:
        """Whose call it is, once its name tells or `now`. Returns whether that is decided."""
        if call not in self._decided:
            if not (now or call.named or "<" in call.name) and may_become_web_name(call.name):
                return False
            self._decided.add(call)
            if self._request.permissions.takes(call.name):
                self._edits.taken.add(call)
        return True
