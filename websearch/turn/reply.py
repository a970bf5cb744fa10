"""One provider reply on its way to the client, with the web calls taken out."""

from collections import deque

from websearch import limits
from websearch.dialects.parts import Event, Part, Piece
from websearch.dialects.writer import Writer
from websearch.turn import calls
from websearch.turn.calls import Call
from websearch.turn.names import kind_of, may_become_web_name
from websearch.turn.request import ModelRequest
from websearch.turn.screen import Screen


class Reply:
    """Events leave in the order they came, each as soon as it cannot be part of a call. No I/O."""

    def __init__(self, request: ModelRequest, writer: Writer) -> None:
        self.decoder = request.dialect.decoder()
        self.calls: list[Call] = []
        self.has_substance = False
        self.answered = False  # It has text or a call, not only reasoning.
        self.malformed = False
        self.stand_in = ""  # The call that was found in its reasoning.
        self._request, self._writer = request, writer
        self._held: deque[Event] = deque()
        self._held_bytes = 0
        self._screens: dict[Part, Screen] = {}
        self._speaking: Screen | None = None
        self._decided: set[Part] = set()

    @property
    def calls_client_tools(self) -> bool:
        return any(part.kind == "call" and not part.taken for part in self.decoder.parts)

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
        for each in self._screens.values():
            each.settle()
        for part in self.decoder.parts:
            screen = self._screens.get(part)
            if part.kind == "call":
                part.named = True
                if self._decide(part) and part.taken:
                    self.calls.append(calls.structured(part, ids_used))
            elif screen and screen.calls and (part.kind == "text" or not self.answered):
                self.calls += [Call(kind, call.arguments) for call in screen.calls if (kind := kind_of(call.name))]
                if part.kind == "reasoning":
                    text = part.text
                    self.stand_in += "".join(text[start:end] for start, end in screen.cuts)
                    if not screen.released and not part.signed:
                        part.cuts = screen.cuts

    def flush(self) -> bytes:
        """After `close`: what was held, less the reply's own ending."""
        held, self._held = self._held, deque()
        return b"".join(map(self._relay, held))

    def _note(self, piece: Piece) -> None:
        part = piece.part
        if piece.has_substance:
            self.has_substance = True
            self.answered |= part.kind in ("text", "call")
        # Blocks may stay open until the reply ends, so one is over once the model has moved on.
        if self._speaking and self._speaking.part is not part and (piece.text or part.kind == "call"):
            self._speaking.settle()
        if part.kind in ("text", "reasoning") and self._request.expects_prose:
            screen = self._screens.get(part) or self._screens.setdefault(part, Screen(part))
            if piece.text:
                self._speaking = screen
                screen.feed(piece)
            if part.closed:
                screen.settle()

    def _stop_holding(self) -> None:
        for screen in self._screens.values():
            screen.settle()
            screen.released |= screen.part.kind == "reasoning"
        for piece in self._held[0].pieces:
            piece.part.named = True

    def _release(self) -> bytes:
        released = []
        while self._held and not self._held[0].closing and all(map(self._is_settled, self._held[0].pieces)):
            event = self._held.popleft()
            self._held_bytes -= len(event.raw)
            released.append(self._relay(event))
        return b"".join(released)

    def _is_settled(self, piece: Piece) -> bool:
        part = piece.part
        if part.kind == "call":
            return self._decide(part)
        screen = self._screens.get(part)
        if screen and part.kind == "reasoning" and (self.answered or part.signed):
            screen.released = True
        return screen is None or screen.is_settled(piece)

    def _decide(self, call: Part) -> bool:
        """Whose call it is, once its name tells."""
        if call not in self._decided:
            if not call.named and "<" not in call.name and may_become_web_name(call.name):
                return False
            self._decided.add(call)
            call.taken = self._request.takes(call.name)
        return True

    def _relay(self, event: Event) -> bytes:
        for piece in event.pieces:
            if piece.part.cuts and (shown := piece.part.without_cuts(piece.text, piece.start)) != piece.text:
                event.edited = True
                for holder, key in piece.slots:
                    holder[key] = shown
        for part, (holder, key) in event.repeats:
            if part.cuts:
                event.edited, holder[key] = True, part.shown
        return self._writer.relay(event)
