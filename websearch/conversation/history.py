"""A client's history as it goes up, with whole results in place of the blocks that stand for them."""

from collections import Counter
from dataclasses import replace

from websearch.common import jsons
from websearch.common.jsons import Json
from websearch.conversation import forms
from websearch.conversation.forms import FORMS, Form
from websearch.conversation.restore import ResultRestorer
from websearch.conversation.saved import SavedResults
from websearch.dialects.base import Dialect
from websearch.dialects.conversation import binds_reasoning
from websearch.dialects.parts import HostedCall
from websearch.store import key_of
from websearch.tools.envelope import enveloped
from websearch.tools.model import Kind, MessageText
from websearch.tools.result import ToolResult


class RestoredHistory:
    """The client cannot see the results that are put back, so they are cut here when the provider refuses them.

    A cut that the provider has accepted is saved for that conversation and model, and holds in later requests.
    """

    def __init__(self, dialect: Dialect, saved: SavedResults, native: bool, model: str, conversation: str) -> None:
        """`conversation` is any text that stays the same from one request of a conversation to the next."""
        self.messages: list[Json] | None = None  # None if the client's own go up as they are.
        self.results: list[MessageText] = []  # Those that stand in `messages`.
        self._dialect, self._saved, self._native = dialect, saved, native
        self._binds = binds_reasoning(model)
        self._conversation = key_of(model, conversation)
        self._original: list[Json] = []
        self._forms: dict[HostedCall, dict[Form, str]] = {}  # The oldest first.
        self._bare: dict[HostedCall, str] = {}  # The results of version 0.2.0, and the links of expired ones.
        self._counts: Counter[tuple[Kind, str]] = Counter()
        self._kept: dict[ToolResult, HostedCall] = {}
        self._cuts: Json = {}  # For the name of each call that is cut, its form.
        self._trial_cuts: Json = {}  # Those that no reply has yet shown to be enough, or that hold for one request.
        self._has_changed = False  # Some results have gone up in two ways.
        self._saved_state: Json = {}
        self._batch = 0  # How many results the last step down cut.

    async def restore(self, messages: list[Json]) -> None:
        self._original = messages
        calls = self._rewrite().calls
        if not calls:
            return
        for call, text in (await self._saved.results(calls)).items():
            unpacked = forms.unpack(text)
            if unpacked:
                self._forms[call] = unpacked
            elif text:
                self._bare[call] = enveloped(call.kind, call.target, text)
        self._saved_state = await self._saved.cuts(self._conversation)
        self._cuts = dict(jsons.obj(self._saved_state.get("cuts")))
        self._has_changed = bool(self._saved_state.get("changed")) or len(self._forms) < len(calls)
        self._rewrite()
        # The reasoning that this request brings will not fit the results, once the store gives them again.
        if self._binds and self._has_changed:
            await self.save_cuts()

    def acceptable(self, messages: list[Json]) -> list[Json]:
        """Return the messages without any signed reasoning that a change in the results has made invalid."""
        return self._dialect.without_signed_reasoning(messages) if self._binds and self._has_changed else messages

    async def keep(self, call: HostedCall, tool_result: ToolResult) -> None:
        """Save a result of this turn. `call` is what its block tells a later request."""
        call = self._kept[tool_result] = replace(call, occurrence=self._counts[call.kind, call.target])
        self._counts[call.kind, call.target] += 1
        self._cuts.pop(_name(call), None)
        await self._saved.save_results(call, forms.pack(tool_result))
        await self.save_cuts()

    def note_cut(self, tool_result: ToolResult) -> None:
        """Record that only the best passages of one of this turn's results fit."""
        if tool_result in self._kept:
            self._cuts[_name(self._kept[tool_result])] = "best"

    @property
    def can_step_down(self) -> bool:
        return bool(self._longer_than("links", list(self._forms)))

    def make_room(self) -> int:
        """Cut some results, and return how many. The newest stays whole until all others are down to their links."""
        calls = list(self._forms)
        for stretch in (calls[:-1], calls[-1:]):
            for form in FORMS[1:]:
                longer = self._longer_than(form, stretch)
                if longer:
                    return self._cut(longer, form)
        return 0

    def withhold(self) -> int:
        """Cut some results to their links for a content filter, and return how many. It has passed the older ones."""
        return self._cut(self._longer_than("links", list(reversed(self._forms))), "links")

    async def save_cuts(self, with_trial: bool = False) -> None:
        """Save the cuts, if there is news. Even none are saved, so that later requests find the answer in memory."""
        if with_trial:
            self._cuts |= self._trial_cuts
        state = {"cuts": dict(self._cuts), "changed": self._has_changed}
        if state != self._saved_state:
            self._saved_state = state
            await self._saved.save_cuts(self._conversation, state)

    def _cut(self, calls: list[HostedCall], form: Form) -> int:
        """Cut the first of `calls`: a quarter of all results, and twice as many each time, so that few tries fail."""
        self._batch = 2 * self._batch or max(len(self._forms) // 4, 1)
        batch = calls[: self._batch]
        if batch:
            self._trial_cuts |= {_name(call): form for call in batch}
            self._has_changed = True
            self._rewrite()
        return len(batch)

    def _longer_than(self, form: Form, calls: list[HostedCall]) -> list[HostedCall]:
        return [call for call in calls if len(self._text(call)) > len(self._forms[call][form])]

    def _text(self, call: HostedCall) -> str:
        texts = self._forms[call]
        if self._cuts or self._trial_cuts:
            form = self._trial_cuts.get(_name(call)) or self._cuts.get(_name(call))
            return texts[form if form in FORMS else "all"]
        return texts["all"]

    def _rewrite(self) -> ResultRestorer:
        saved = self._bare | {call: self._text(call) for call in self._forms}
        carries = self._dialect.hosted_blocks_carry_results
        restorer = ResultRestorer(self._native, carries, self._binds, saved, bool(self._saved.failure))
        self.messages = self._dialect.move_results(self._original, restorer)
        self.results = restorer.given
        self._counts = self._counts or restorer.counts
        return restorer


def _name(call: HostedCall) -> str:
    """Return a name that holds no query, and that is the same whether or not the client keeps the call's id."""
    return key_of(call.kind, call.target, call.occurrence)[:16]
