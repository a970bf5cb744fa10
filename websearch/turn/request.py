"""A client's model request: what it asks for, and what must change on the way up."""

import logging
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from functools import cached_property

from cachetools import TTLCache, cached

from websearch.clients.rules import WebRules
from websearch.common import jsons
from websearch.common.jsons import Json
from websearch.common.redaction import Credentials
from websearch.config import Config
from websearch.conversation.blocks import may_hold_version_2
from websearch.conversation.history import RestoredHistory
from websearch.conversation.saved import SavedResults, StoredTurn
from websearch.dialects.base import Dialect
from websearch.store import Store
from websearch.tools.model import Hosted, Kind, MessageText, system_prompt
from websearch.tools.schemas import function
from websearch.turn.permissions import Permissions

logger = logging.getLogger(__name__)

_CHEAP_TO_PARSE_BYTES = 16_384
_SIGNED = "The request is signed over its body, so the proxy can neither change it nor send a follow-up."
_ANSWERED_LATER = "The request runs in the background, so its reply comes by a request that the proxy does not read."
_SEVERAL_CHOICES = "The request asks for several choices, and the proxy leaves such a request alone."
_NO_CALLS = "The request forbids calls, with `tool_choice: none`."
_NATIVE = "The host is in `intercept.native_hosts`, so searching is left to it."
_JSON = "The request asks for JSON, and has no web tool."
_HOUSEKEEPING = "The request is the client's housekeeping, such as a title or a summary."
_NO_WEB_TOOL = "The request has no web tool. `intercept.offer` adds one."


@dataclass(frozen=True)
class Origin:
    """What is known of a request besides its body."""

    credentials: Credentials = field(default_factory=Credentials)
    native: bool = False  # Its provider's own search is preferred.
    session: Callable[[Json], str] = lambda _: ""  # Finds the client's id for the conversation, given the body.
    wanted: Collection[str] = ()  # The kinds of tool that it may have to be offered, as far as its headers tell.
    housekeeping: tuple[str, ...] = ()  # How prompts open that have the model work on text rather than talk.
    rules: Callable[[Callable[[], str]], WebRules] | None = None  # Finds them, given a way to the system prompt.
    signed: bool = False  # Its authorization covers its body.


def offered_kinds(config: Config, wanted: Collection[str]) -> list[Kind]:
    """Return the kinds of tool to add to a request that lacks them, given those that its client is known to want."""
    kinds: list[Kind] = []
    if config.intercept.offer is False:
        return kinds
    if config.intercept.offer or "search" in wanted:
        kinds.append("search")
    if config.fetch.enabled and "fetch" in wanted:
        kinds.append("fetch")
    return kinds


class ModelRequest:
    """A client's request. Most need no change and get no web call, so nothing is parsed until it is asked for."""

    def __init__(self, dialect: Dialect, raw: bytes, config: Config, store: Store, origin: Origin) -> None:
        self.dialect, self.raw, self.config, self.origin = dialect, raw, config, origin
        self._store = store
        self.hosted: dict[Kind, Hosted] = {}  # The hosted tools that the proxy stands in for.
        self._is_restored = False
        self._owed: list[Json] = []  # What the provider's stored conversation lacked, and this request gives it.

    @cached_property
    def body(self) -> Json:
        return jsons.parse(self.raw) or {}

    @cached_property
    def conversation(self) -> list[MessageText]:
        """The conversation as the client sent it, without the results that the proxy puts back."""
        return [said for said in self.dialect.conversation(self.body) if said.text]

    @cached_property
    def saved(self) -> SavedResults:
        session = self.session
        return SavedResults(self._store, self.origin.credentials, lambda: session)

    @cached_property
    def history(self) -> RestoredHistory:
        conversation = f"{self.session} {self.opening}"
        return RestoredHistory(self.dialect, self.saved, self.origin.native, self.model, conversation)

    @cached_property
    def rules(self) -> WebRules:
        if self.origin.rules is None:
            return WebRules(offered=tuple(self.origin.wanted))
        return self.origin.rules(lambda: system_prompt(self.conversation))

    @cached_property
    def permissions(self) -> Permissions:
        listed = self.config.intercept.declared.of(self.dialect.name)
        return Permissions(self.rules, self.dialect, self.body, self.conversation, listed)

    @property
    def is_model_call(self) -> bool:
        return self.dialect.is_model_call(self.body)

    @property
    def counts_as_turn(self) -> bool:
        """Whether it is a model call, without parsing a long one, which would delay its reply."""
        if len(self.raw) <= _CHEAP_TO_PARSE_BYTES:
            return self.is_model_call
        return f'"{self.dialect.conversation_key}"'.encode() in self.raw

    @property
    def model(self) -> str:
        return self.dialect.model(self.body)

    @property
    def streamed(self) -> bool:
        return self.dialect.is_streamed(self.body)

    @property
    def several_choices(self) -> bool:
        return self.dialect.wants_several_choices(self.body)

    @property
    def wants_json(self) -> bool:
        return jsons.string(self.dialect.output_format(self.body).get("type")).startswith("json")

    @cached_property
    def expects_prose(self) -> bool:
        """Whether a call written as text may be taken for one."""
        no_tools = self.dialect.chosen_tool(self.body) == "none"
        return not (no_tools or self.wants_json or self.several_choices or self._is_housekeeping)

    @property
    def session(self) -> str:
        return self.origin.session(self.body)

    @property
    def opening(self) -> str:
        """The first user message, which is found without reading the rest of a long conversation."""
        asked = (said.text for said in self.dialect.conversation(self.body) if said.role == "user" and said.text)
        return next(asked, "").strip()

    @property
    def _is_housekeeping(self) -> bool:
        asked = [said.text for said in self.conversation if said.role == "user"]
        # Without a reply between them, every user message is part of the one question.
        current = asked[-1:] if any(said.role == "assistant" for said in self.conversation) else asked
        prompts = [said.text for said in self.conversation if said.role == "system"]
        return any(text[:200].lstrip().startswith(self.origin.housekeeping) for text in (*prompts, *current))

    @property
    def why_no_search(self) -> str:
        """A sentence on why the model could not search, or an empty string if it could."""
        if self.origin.signed:
            return _SIGNED
        if self.dialect.answers_later(self.body):
            return _ANSWERED_LATER
        if self.several_choices:
            return _SEVERAL_CHOICES
        if self.dialect.chosen_tool(self.body) == "none":
            return _NO_CALLS
        if self.origin.native:
            return _NATIVE
        if self._is_housekeeping:
            return _HOUSEKEEPING
        permissions = self.permissions
        if permissions.added or permissions.hosted or permissions.shows_tool("search"):
            return ""
        return _JSON if self.wants_json else permissions.denial("search") or _NO_WEB_TOOL

    @property
    def can_step_down(self) -> bool:
        """Whether it holds results that the proxy has put back, and could send less of."""
        return self._is_restored and self.history.can_step_down

    def upstream_body(self) -> Json:
        """Return a shallow copy of the body, with the results put back."""
        if not self._is_restored or self.history.messages is None:
            return dict(self.body)
        return self.body | {self.dialect.conversation_key: self.history.acceptable(self.history.messages)}

    async def prepare(self) -> bytes | None:
        """Return the body to send up, or None if it goes as it came."""
        if self.origin.signed:
            _warn_of(_SIGNED)
            return None
        may_offer = offered_kinds(self.config, self.origin.wanted)
        if not (may_offer or self.dialect.may_need_changes(self.raw) or may_hold_version_2(self.raw)):
            return None
        if not self.is_model_call:
            return None
        is_resumed = await self._resume()
        has_new_tools = self._change_tools(bool(may_offer))
        await self.history.restore(self.dialect.messages(self.body))
        self._is_restored = self.history.messages is not None
        if is_resumed or has_new_tools or self._is_restored:
            return jsons.encode(self.upstream_body()).encode()
        return None

    @property
    def owed_results(self) -> list[MessageText]:
        """The results that this request gives to calls which only the provider's stored conversation holds."""
        owed = self.dialect.conversation({self.dialect.conversation_key: self._owed})
        return [MessageText("tool", said.text, "web_search") for said in owed if said.text]

    @property
    def settles_conversation(self) -> bool:
        """Whether `note_accepted` must be called, so that the stored conversation is not given the same again."""
        return bool(self._owed and self.dialect.conversation_id(self.body))

    async def note_accepted(self) -> None:
        await self.save_owed([])

    async def save_owed(self, owed: list[Json]) -> None:
        """Save the answers that the provider's stored conversation lacks, for the client's next request to give."""
        conversation_id = self.dialect.conversation_id(self.body)
        await self.saved.save_turn(conversation_id, StoredTurn(conversation_id, owed))

    async def _resume(self) -> bool:
        conversation_id = self.dialect.conversation_id(self.body)
        stored_id = conversation_id or self.dialect.continues_stored(self.body)
        stored = await self.saved.turn(stored_id, fresh=bool(conversation_id))
        if stored is None or (conversation_id and not stored.owed):
            return False
        self._owed = stored.owed
        self.dialect.resume(self.body, stored.last_id, stored.owed)
        self.__dict__.pop("conversation", None)
        return True

    def _change_tools(self, may_offer: bool) -> bool:
        """Put functions in place of the hosted tools, or else offer some. Return whether anything changed."""
        is_hosted = bool(self.dialect.hosted_tools(self.body))
        if not (is_hosted or may_offer) or self.origin.native or self.several_choices:
            return False
        if self.dialect.answers_later(self.body):  # The client would get a call to our function, and nobody run it.
            _warn_of(_ANSWERED_LATER)
            return False
        return self._swap_hosted() if is_hosted else self._offer()

    def _swap_hosted(self) -> bool:
        permissions = self.permissions
        for kind, tool in permissions.hosted.items():
            if not tool.implied or (self.config.fetch.enabled and permissions.may_add(kind)):
                self.hosted[kind] = tool
        functions = [function(kind, self.dialect.function_names(self.body)) for kind in self.hosted]
        permissions.added.update(each.name for each in functions)
        self.dialect.swap_hosted(self.body, functions)
        return True

    def _offer(self) -> bool:
        permissions = self.permissions
        lacking = [kind for kind in offered_kinds(self.config, self.rules.offered) if not permissions.shows_tool(kind)]
        if not lacking or not self.expects_prose:
            return False
        if "search" in lacking and permissions.denial("search"):
            _warn_of(permissions.denial("search"))
        functions = [function(kind) for kind in lacking if permissions.may_add(kind)]
        if not functions:
            return False
        permissions.added.update(each.name for each in functions)
        self.dialect.add_tools(self.body, functions)
        return True


@cached(TTLCache(maxsize=8, ttl=600))
def _warn_of(reason: str) -> None:
    """Log why a request gets no search, at most once every ten minutes."""
    logger.warning("websearch: a request gets no search. %s", reason)
