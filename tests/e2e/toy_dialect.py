"""A script that adds a dialect as docs/architecture.md says, with other names than the real ones for everything.

A request is {"engine", "live", "log": [{"who", "says"}]}. A reply is events of {"say": TEXT}, then {"over": true}.
"""

import re

from websearch.dialects import DIALECTS
from websearch.dialects.base import Dialect
from websearch.dialects.conversation import Results
from websearch.dialects.decoder import Decoder
from websearch.dialects.parts import Part
from websearch.dialects.writer import Writer, frames
from websearch.tools.model import MessageText


class ToyDecoder(Decoder):
    TEXT_KEY = b'"say"'
    TEXTS = re.compile(rb'"say": ?("(?:[^"\\]|\\.)+")')

    def event_kind(self, frame):
        return "text" if self.TEXT_KEY in frame else "other"

    def _read(self, event, data):
        if "say" in data:
            part = self.parts[0] if self.parts else self._open(Part("text"))
            event.pieces.append(part.add(data["say"], (data, "say")))
        elif "run" in data:
            call = self._open(Part("call", name=data["run"], id="1"))
            event.pieces.append(call.add(data["with"]))
        else:
            event.closing = self.ended = True

    def whole(self, repaired):
        return {"say": "".join(part.text for part in self.parts if part.kind == "text")}


class ToyWriter(Writer):
    def _start(self):
        return []

    def _relay(self, event, data):
        return [] if event.closing or event.pieces[0].part in self.edits.taken else [data]

    def _text(self, text):
        return [{"say": text}]

    def _finish(self, ending):
        return [{"over": True}]

    def _error(self, failure):
        return [{"error": failure.message}]


class Toy(Dialect):
    name, path_suffix, conversation_key = "toy", "/talk", "log"
    has_hosted_blocks = False
    decoder, writer = ToyDecoder, ToyWriter

    def model(self, body):
        return body["engine"]

    def is_streamed(self, body):
        return body["live"]

    def as_stream(self, body):
        return frames([body, {"over": True}]) if "say" in body else None

    def conversation(self, body):
        return (MessageText(entry["who"], entry["says"]) for entry in self.messages(body))

    def function_tool(self, function):
        return {"name": function.name}

    def move_results(self, messages, recall):
        moved = [
            {"who": "tool", "says": piece.text} if isinstance(piece, Results) else entry | {"says": piece}
            for entry in messages
            for piece in recall.split(entry["says"])
        ]
        return moved if moved != messages else None

    def continuation(self, round_):
        results = "".join(text for _, text in round_.results) + round_.message
        return [{"who": "assistant", "says": round_.reply["say"]}, {"who": "tool", "says": results}]


DIALECTS["toy"] = Toy()
