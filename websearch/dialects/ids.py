"""Ids for calls. Providers check their form, and clients lose their way if one repeats."""

import random
import re
import string
from collections.abc import Container, Iterable

from websearch.dialects.parts import Part

_TAIL = re.compile(r"[A-Za-z0-9]*\Z")
_NAMED_AND_NUMBERED = re.compile(r"(functions\.)?[\w.-]{1,200}:\d{1,9}")
_ALPHABETS = (string.digits, string.digits + "abcdef", string.digits + string.ascii_letters)


def unused(given: str, used: Container[str]) -> str:
    """`given`, or else an id of its form. For none at all, nine letters and digits, which every provider takes."""
    if given and given not in used:
        return given
    head = _TAIL.sub("", given[:200], count=1)
    tail = given[len(head) : 200]
    alphabet = next(each for each in _ALPHABETS if set(tail or "A") <= set(each))
    draw = random.Random(given)
    while (fresh := head + "".join(draw.choices(alphabet, k=len(tail) if len(tail) > 5 else 9))) in used:
        pass
    return fresh


class ShownIds:
    """The ids that the client sees for its own calls."""

    def __init__(self, in_history: Iterable[str] = ()) -> None:
        earlier = list(in_history)
        self._count, self._used = len(earlier), set(earlier)
        self._latest = earlier[-1] if earlier else ""
        self._shown: dict[Part, str] = {}

    def keep(self, call: Part) -> None:
        """Record the id of a call that has reached the client unchanged."""
        if call not in self._shown and call.id:
            self._show(call, call.id)

    def of(self, call: Part, calls_taken: int) -> str:
        """Kimi numbers a call by those before it in the request. The client's next request lacks the ones we took."""
        if call not in self._shown:
            given = call.id
            numbered = re.fullmatch(rf"(.*{re.escape(call.name)}[:_-])(\d{{1,9}})", given) if call.name else None
            if numbered and self._count < int(numbered[2]) <= self._count + calls_taken:
                given = f"{numbered[1]}{self._count}"
            self._show(call, unused(given, self._used))
        return self._shown[call]

    def for_new_call(self, name: str, replaced_id: str) -> str:
        """Return an id for a call that the proxy writes, in place of a structured call or of a leaked one.

        Kimi's template takes a call's name from its id, so an id of that form gets the new name.
        """
        numbered = _NAMED_AND_NUMBERED.fullmatch(replaced_id or self._latest)
        if numbered:
            return f"{numbered[1] or ''}{name}:{self._count}"
        return replaced_id or "".join(random.choices(_ALPHABETS[-1], k=9))

    def _show(self, call: Part, call_id: str) -> None:
        self._shown[call] = self._latest = call_id
        self._used.add(call_id)
        self._count += 1
