"""What the turn loop needs from a dialect."""

from abc import ABC, abstractmethod
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass
from typing import ClassVar

from websearch.common import jsons, sse
from websearch.common.jsons import Json
from websearch.dialects.conversation import Restorer, is_system
from websearch.dialects.decoder import Decoder
from websearch.dialects.errors import Failure, openai_error
from websearch.dialects.parts import Part
from websearch.dialects.url_sources import UrlSources
from websearch.dialects.writer import Writer
from websearch.tools.model import Function, Hosted, MessageText

_CONTEXT_CHARS = {"low": 4_000, "medium": 8_000}  # "high" is all that the settings allow.


@dataclass(frozen=True)
class Round:
    """A reply whose calls the proxy ran, as a follow-up tells it to the model."""

    reply: Json  # Unstreamed, with its calls as the provider will accept them back.
    results: Sequence[tuple[Part, str]]  # For structured calls.
    message: str  # The results, if no call was structured.
    stand_in: str  # The assistant's text, if all that it wrote was reasoning.


class Dialect(ABC):
    name: ClassVar[str]
    path_suffix: ClassVar[str]
    counting_suffix: ClassVar[str] = ""  # After `path_suffix`, the path at which a request's tokens are counted.
    conversation_key: ClassVar[str] = "messages"
    has_hosted_blocks: ClassVar[bool] = True
    hosted_blocks_carry_results: ClassVar[bool] = True
    joins_text: ClassVar[bool] = False  # All text of a message is one string.
    has_websocket: ClassVar[bool] = False  # Clients may hold their turns over one, which we cannot read.
    decoder: ClassVar[type[Decoder]]
    writer: ClassVar[type[Writer]]

    def serves(self, path: str) -> bool:
        return path.partition("?")[0].rstrip("/").endswith(self.path_suffix)

    def counts_tokens_at(self, path: str) -> bool:
        return bool(self.counting_suffix) and path.partition("?")[0].endswith(self.path_suffix + self.counting_suffix)

    def is_model_call(self, body: Json) -> bool:
        """Other services have a `/messages` path too."""
        return isinstance(body.get(self.conversation_key), list | str)

    def model(self, body: Json) -> str:
        return jsons.string(body.get("model"))

    def is_streamed(self, body: Json) -> bool:
        return body.get("stream") is True

    def wants_several_choices(self, body: Json) -> bool:
        return (jsons.integer(body.get("n")) or 1) > 1

    def answers_later(self, body: Json) -> bool:
        """Whether the response holds no reply, since the client is to ask for that in another request."""
        return False

    def trims_history(self, body: Json) -> bool:
        """Whether the provider may leave out part of the history, so that the model does not see all that is sent."""
        return False

    def may_need_changes(self, raw: bytes) -> bool:
        """Whether a request is worth parsing. Hosted tools, their blocks and our own all have this in their names."""
        return raw.rfind(b"web_") >= 0  # In a long request, three times as fast as `in`.

    @abstractmethod
    def as_stream(self, body: Json) -> bytes | None:
        """An unstreamed reply as the stream it would have been, or None if `body` is no reply."""

    def as_whole(self, stream: bytes) -> Json:
        decoder = self.decoder()
        for frame in sse.Framer().feed(stream):
            decoder.read(frame)
        return decoder.whole({})

    def error_body(self, failure: Failure) -> Json:
        return openai_error(failure)

    @abstractmethod
    def conversation(self, body: Json) -> Iterator[MessageText]: ...

    def call_ids(self, body: Json) -> list[str]:
        """One for each call in the history."""
        return []

    def answers_a_call(self, entry: Json) -> bool:
        return entry.get("role") in ("tool", "function")

    def ends_in_tool_result(self, body: Json) -> bool:
        turns = (entry for entry in reversed(self.messages(body)) if not is_system(entry))
        return self.answers_a_call(next(turns, {}))

    def has_stop_sequences(self, body: Json) -> bool:
        return bool(body.get("stop") or body.get("stop_sequences"))

    def tools(self, body: Json) -> list[Json]:
        return jsons.objects(body.get("tools"))

    def tool_names(self, body: Json) -> list[str]:
        """One name for each tool: its type, if it has no other."""
        return [name_of(tool) or jsons.string(tool.get("type")) for tool in self.tools(body)]

    def withdrawn_tools(self, body: Json) -> set[str]:
        """Return the names of the declared tools that a message has taken away again."""
        return set()

    def function_names(self, body: Json) -> list[str]:
        """The tools that the client runs itself."""
        return [name_of(tool) for tool in self.tools(body) if tool.get("type") in (None, "function", "custom")]

    def chosen_tool(self, body: Json) -> str:
        """`tool_choice` as a word: auto, none, required, or a tool's name."""
        choice = body.get("tool_choice")
        word = jsons.string(choice) or name_of(jsons.obj(choice)) or jsons.string(jsons.obj(choice).get("type"))
        return {"any": "required", "": "auto"}.get(word, word)

    def callable_tools(self, body: Json) -> list[str]:
        """Return the names of the tools that `tool_choice` lets the model call."""
        chosen = self.chosen_tool(body)
        if chosen == "allowed_tools":
            return [
                name_of(tool) or jsons.string(tool.get("type")) for tool in jsons.objects(_allowed(body).get("tools"))
            ]
        if chosen in ("auto", "required"):
            return self.tool_names(body)
        return [] if chosen == "none" else [chosen]

    def forces_a_call(self, body: Json) -> bool:
        chosen = self.chosen_tool(body)
        return _allowed(body).get("mode") == "required" if chosen == "allowed_tools" else chosen not in ("auto", "none")

    # A follow-up's body is a shallow copy of the request's, so the next three replace its values and edit none.

    def unforce(self, body: Json) -> None:
        """Let the model answer without a call."""
        if self.chosen_tool(body) == "allowed_tools":
            _change_allowed(body, {"mode": "auto"})
        else:
            body.pop("tool_choice", None)

    def forbid_calls(self, body: Json) -> None:
        body["tool_choice"] = "none"

    def remove_tools(self, body: Json, names: Container[str]) -> None:
        """Take the tools with these names out of the request, as far as the provider allows that."""
        if "tools" in body:
            body["tools"] = without_tools(body["tools"], names)
        if self.chosen_tool(body) == "allowed_tools":
            _change_allowed(body, {"tools": without_tools(_allowed(body).get("tools"), names)})

    def output_format(self, body: Json) -> Json:
        """The object whose `type` says what form the answer must take."""
        return {}

    def hosted_tools(self, body: Json) -> list[Hosted]:
        return []

    def url_sources(self, body: Json) -> UrlSources | None:
        """Return the hosted fetch tool's rule on whose URLs it may open, if it has one."""
        return None

    def most_hosted_calls(self, body: Json) -> int | None:
        """Return the request's limit on calls in one turn, to all hosted tools together."""
        return None

    def swap_hosted(self, body: Json, functions: Sequence[Function]) -> None:
        """Replace the hosted web tools, and whatever refers to them, with `functions`."""
        raise NotImplementedError

    @abstractmethod
    def function_tool(self, function: Function) -> Json: ...

    def add_tools(self, body: Json, functions: Sequence[Function]) -> None:
        body["tools"] = [*jsons.objects(body.get("tools")), *map(self.function_tool, functions)]

    @abstractmethod
    def move_results(self, messages: list[Json], restorer: Restorer) -> list[Json] | None:
        """The history with spliced results as user or tool content, or None if it holds none."""

    def without_signed_reasoning(self, messages: list[Json]) -> list[Json]:
        return messages

    def messages(self, body: Json) -> list[Json]:
        return jsons.objects(body.get(self.conversation_key))

    @abstractmethod
    def continuation(self, round_: Round) -> list[Json]:
        """What a follow-up adds to the history."""

    # Where the client sends back less than the whole conversation:

    def conversation_id(self, body: Json) -> str:
        """Return the id under which the provider adds each request's input and output to a conversation."""
        return ""

    def continues_stored(self, body: Json) -> str:
        """The id of the stored reply that the request goes on from."""
        return ""

    def stores_reply(self, body: Json) -> bool:
        return False

    def answers(self, round_: Round) -> list[Json]:
        """What a stored reply is still owed."""
        raise NotImplementedError

    def resume(self, body: Json, reply_id: str, owed: list[Json]) -> None:
        """Add what is owed to the request, and go on from the stored reply `reply_id` if it names one."""
        raise NotImplementedError


def search_tool(tool: Json) -> Hosted:
    """A hosted search with the options that the dialects have in common."""
    place = jsons.obj(tool.get("user_location"))
    country = jsons.string(place.get("country") or jsons.dig(place, "approximate", "country")).strip()
    return Hosted(
        "search",
        max_chars=_CONTEXT_CHARS.get(jsons.string(tool.get("search_context_size"))),
        country=country if len(country) == 2 and country.isascii() and country.isalpha() else "",
    )


def without_tools(tools: object, names: Container[str]) -> list[Json]:
    return [tool for tool in jsons.objects(tools) if name_of(tool) not in names]


def _allowed(body: Json) -> Json:
    """Return the object that holds `mode` and `tools` in a choice of allowed tools. Chat nests it."""
    choice = jsons.obj(body.get("tool_choice"))
    return jsons.obj(choice.get("allowed_tools")) or choice


def _change_allowed(body: Json, fields: Json) -> None:
    choice, changed = body["tool_choice"], _allowed(body) | fields
    body["tool_choice"] = choice | {"allowed_tools": changed} if "allowed_tools" in choice else changed


def name_of(tool: Json) -> str:
    inner = jsons.obj(tool.get("function") or tool.get("custom"))
    return jsons.string(tool.get("name") or inner.get("name"))
