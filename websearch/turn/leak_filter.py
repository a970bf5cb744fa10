"""Screening one part's text for leaked calls, and telling those that the model made from those that it drafted."""

from collections.abc import Callable, Iterable

from websearch.common import limits
from websearch.dialects.parts import Part, Piece
from websearch.leaks import LeakedCall, Scanner
from websearch.leaks.scanner import TextCall


class LeakFilter:
    """A cut in reasoning waits, since only the reply's end tells if it is a call.

    So does one in text that a lone `</think>` may yet turn into reasoning. Any other takes effect at once.
    """

    def __init__(self, part: Part, is_ours: Callable[[str], bool], is_quoted: Callable[[str], bool]) -> None:
        self.part = part
        self.cuts: list[tuple[int, int]] = []  # Those that have taken effect.
        self._all_thought = part.kind == "reasoning"
        self._scanner = Scanner(is_ours, is_quoted)
        self._length = 0
        self._decided = 0  # How many of the scanner's cuts no longer wait.
        self._shows_drafts = False

    @property
    def speaks(self) -> bool:
        return not self._all_thought and self._scanner.speaks

    @property
    def calls(self) -> list[LeakedCall]:
        return self._scanner.calls

    @property
    def is_waiting(self) -> bool:
        return self._decided < len(self._scanner.cuts)

    @property
    def drafts(self) -> str:
        """The markup of the calls in its reasoning."""
        text = self.part.text
        return "".join(text[start:end] for start, end in self._scanner.cuts if self.is_thought(start))

    @property
    def left_as_text(self) -> list[TextCall]:
        return self._scanner.left_as_text(self.part.text)

    def is_thought(self, offset: int) -> bool:
        return self._all_thought or self._scanner.is_thought(offset)

    def is_settled(self, piece: Piece) -> bool:
        if not piece.text or (self._shows_drafts and self.part.kind == "reasoning"):
            return True
        settled = self._scanner.cuts[self._decided][0] if self.is_waiting else self._scanner.settled
        return piece.start + len(piece.text) <= settled

    def feed(self, piece: Piece) -> None:
        self._length += len(piece.text)
        scanner = self._scanner
        scanner.feed(piece.text)
        if self.is_waiting:
            went_on = scanner.settled - scanner.cuts[-1][1] > limits.THOUGHT_AFTER_CALL_CHARS
            self._decide(in_text=went_on or bool(scanner.thought_edges))
            if went_on and self.is_waiting:
                self.show_drafts()

    def settle(self) -> None:
        """Decide on what is held as if the text ended here."""
        if self._scanner.settled < self._length:
            self._scanner.close()
        self._decide(in_text=True)

    def close(self) -> None:
        self._scanner.close()
        self._decide(in_text=True)

    def extend_thought_to(self, earlier: Iterable["LeakFilter"]) -> None:
        """If a lone `</think>` is here, the thought that it ends takes in the blocks before, the nearest first."""
        if not self._scanner.began_in_thought:
            return
        for leak_filter in earlier:
            if leak_filter._scanner.thought_edges:
                return
            leak_filter._all_thought = True

    def show_drafts(self) -> None:
        """Let this part's reasoning pass unchanged from now on, with any calls that were drafted in it."""
        self._shows_drafts = True
        self._decide(in_text=bool(self._scanner.thought_edges))

    def cut_drafts(self) -> None:
        """Cut out the calls that were drafted in reasoning, since the reply has no others."""
        self.cuts += self._scanner.cuts[self._decided :]
        self._decided = len(self._scanner.cuts)

    def _decide(self, *, in_text: bool) -> None:
        while self.is_waiting:
            cut = self._scanner.cuts[self._decided]
            if self.is_thought(cut[0]):
                if not (self._shows_drafts or self.speaks):
                    return
            elif in_text:
                self.cuts.append(cut)
            else:
                return
            self._decided += 1
