"""What the turn loop needs from a dialect."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import ClassVar, Literal, NamedTuple

from websearch.dialects import jsons, sse
from websearch.dialects.decoder import Decoder
from websearch.dialects.history import Recall
from websearch.dialects.jsons import Json
from websearch.dialects.parts import Kind, Part
from websearch.dialects.writer import Writer


class Said(NamedTuple):
    """A stretch of the conversation. For "call" it is the arguments that the model wrote."""

    role: Literal["system", "user", "assistant", "call", "tool"]
    text: str


@dataclass(frozen=True)
class Hosted:
    """A hosted web tool that the client asked for."""

    kind: Kind
    max_uses: int | None = None
    allowed_domains: tuple[str, ...] = ()
    blocked_domains: tuple[str, ...] = ()
    implied: bool = False  # It comes with another tool rather than being asked for by name.


@dataclass(frozen=True)
class Function:
    kind: Kind
    name: str
    description: str
    schema: Json


@dataclass(frozen=True)
class Round:
    """A reply whose calls the proxy ran, as a follow-up tells it to the model."""

    reply: Decoder
    results: Sequence[tuple[Part, str]]  # For structured calls.
    message: str  # Results of leaked calls.
    stand_in: str  # The assistant's text, if all that it wrote was reasoning.


class Dialect(ABC):
    name: ClassVar[str]
    path_suffix: ClassVar[str]
    conversation_key: ClassVar[str] = "messages"
    has_hosted_blocks: ClassVar[bool] = True
    hosted_blocks_carry_results: ClassVar[bool] = True
    joins_text: ClassVar[bool] = False  # All text of a message is one string.
    decoder: ClassVar[type[Decoder]]
    writer: ClassVar[type[Writer]]

    @abstractmethod
    def as_stream(self, body: Json) -> bytes | None:
        """An unstreamed reply as the stream it would have been, or None if `body` is no reply."""

    def as_whole(self, stream: bytes) -> Json:
        decoder = self.decoder()
        for frame in sse.Framer().feed(stream):
            decoder.read(frame)
        return decoder.whole()

    def error_body(self, message: str) -> Json:
        return {"error": {"message": message, "type": "server_error", "code": "server_error"}}

    @abstractmethod
    def conversation(self, body: Json) -> Iterator[Said]: ...

    def tool_names(self, body: Json) -> list[str]:
        """One name for each entry of `tools`: its type, if it has no other."""
        return [_name(tool) or jsons.string(tool.get("type")) for tool in jsons.objects(body.get("tools"))]

    def function_names(self, body: Json) -> list[str]:
        """The tools that the client runs itself."""
        tools = jsons.objects(body.get("tools"))
        return [_name(tool) for tool in tools if tool.get("type") in (None, "function", "custom")]

    def chosen_tool(self, body: Json) -> str:
        """`tool_choice` as a word: auto, none, required, or a tool's name."""
        choice = body.get("tool_choice")
        word = jsons.string(choice) or _name(jsons.obj(choice)) or jsons.string(jsons.obj(choice).get("type"))
        return {"any": "required", "": "auto"}.get(word, word)

    def unforce(self, body: Json) -> None:
        body.pop("tool_choice", None)

    @abstractmethod
    def output_format(self, body: Json) -> Json:
        """The object whose `type` says what form the answer must take."""

    @abstractmethod
    def hosted_tools(self, body: Json) -> list[Hosted]: ...

    @abstractmethod
    def swap_hosted(self, body: Json, functions: Sequence[Function]) -> None:
        """Replace the hosted web tools, and whatever refers to them, with `functions`."""

    @abstractmethod
    def function_tool(self, function: Function) -> Json: ...

    def add_tools(self, body: Json, functions: Sequence[Function]) -> None:
        body["tools"] = [*jsons.objects(body.get("tools")), *map(self.function_tool, functions)]

    @abstractmethod
    def move_results(self, messages: list[Json], recall: Recall) -> list[Json] | None:
        """The history with spliced results as user or tool content, or None if it holds none."""

    def history(self, body: Json) -> list[Json]:
        return jsons.objects(body.get(self.conversation_key))

    @abstractmethod
    def continuation(self, round_: Round) -> list[Json]:
        """What a follow-up adds to the history."""

    # Where the provider stores the conversation:

    def may_continue_stored(self, raw: bytes) -> bool:
        return False

    def continues_stored(self, body: Json) -> str:
        """The id of the stored reply that the request goes on from."""
        return ""

    def answers(self, round_: Round) -> list[Json] | None:
        """What a stored reply is still owed. None if this dialect stores none."""
        return None

    def resume(self, body: Json, reply_id: str, owed: list[Json]) -> None:
        raise NotImplementedError


def _name(tool: Json) -> str:
    inner = jsons.obj(tool.get("function") or tool.get("custom"))
    return jsons.string(tool.get("name") or inner.get("name"))
