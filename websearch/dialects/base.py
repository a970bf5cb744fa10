"""What the turn loop needs from a dialect."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import ClassVar

from websearch.common import jsons, sse
from websearch.common.jsons import Json
from websearch.dialects.conversation import Restorer, is_system
from websearch.dialects.decoder import Decoder
from websearch.dialects.errors import Failure, openai_error
from websearch.dialects.parts import HostedCall, Part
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
        return [_name(tool) or jsons.string(tool.get("type")) for tool in self.tools(body)]

    def function_names(self, body: Json) -> list[str]:
        """The tools that the client runs itself."""
        return [_name(tool) for tool in self.tools(body) if tool.get("type") in (None, "function", "custom")]

    def chosen_tool(self, body: Json) -> str:
        """`tool_choice` as a word: auto, none, required, or a tool's name."""
        choice = body.get("tool_choice")
        word = jsons.string(choice) or _name(jsons.obj(choice)) or jsons.string(jsons.obj(choice).get("type"))
        return {"any": "required", "": "auto"}.get(word, word)

    def unforce(self, body: Json) -> None:
        body.pop("tool_choice", None)

    def output_format(self, body: Json) -> Json:
        """The object whose `type` says what form the answer must take."""
        return {}

    def hosted_tools(self, body: Json) -> list[Hosted]:
        return []

    def most_hosted_calls(self, body: Json) -> int | None:
        """In one turn, of all hosted tools together."""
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

    def messages(self, body: Json) -> list[Json]:
        return jsons.objects(body.get(self.conversation_key))

    @abstractmethod
    def continuation(self, round_: Round) -> list[Json]:
        """What a follow-up adds to the history."""

    # Where the client sends back less than the whole conversation:

    def replayed_calls(self, messages: list[Json]) -> list[HostedCall]:
        """The hosted calls in a history that come without their results."""
        return []

    def continues_stored(self, body: Json) -> str:
        """The id of the stored reply that the request goes on from."""
        return ""

    def stores_reply(self, body: Json) -> bool:
        return False

    def answers(self, round_: Round) -> list[Json]:
        """What a stored reply is still owed."""
        raise NotImplementedError

    def resume(self, body: Json, reply_id: str, owed: list[Json]) -> None:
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


def _name(tool: Json) -> str:
    inner = jsons.obj(tool.get("function") or tool.get("custom"))
    return jsons.string(tool.get("name") or inner.get("name"))
