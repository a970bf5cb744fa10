"""Errors on the wire: finding the provider's error whatever its shape, and saying ours in no dialect."""

import re
from dataclasses import dataclass
from typing import Any, Literal

from websearch.common import jsons, sse
from websearch.common.jsons import Json

Cause = Literal[
    "empty", "overloaded", "rate_limit", "server",  # These may pass.
    "too_long", "filtered", "invalid", "authentication", "billing", "permission", "not_found",
]  # fmt: skip
RETRYABLE: tuple[Cause, ...] = ("empty", "overloaded", "rate_limit", "server")

_WORD_KEYS = ("error", "errors", "error_message", "errorMessage", "error_msg", "message", "Message", "msg", "detail")
_HOLDER_KEYS = frozenset((*_WORD_KEYS, "metadata", "base_resp"))  # An ordinary event has none.
_CODE_KEYS = ("code", "error_code", "status_code", "statusCode", "type", "error_type", "status")
_SSE_FIELD = re.compile(rb"(?:\xef\xbb\xbf)?(?:data|event|id|retry)?:")
_ERROR_EVENT = re.compile(rb"^event: ?error\s*$", re.MULTILINE)
_OPENAI_TYPES: dict[Cause, str] = {
    "rate_limit": "rate_limit_error",
    "authentication": "authentication_error",
    "billing": "insufficient_quota",
    "permission": "permission_error",
}


@dataclass(frozen=True)
class Failure:
    """Why a turn ends in an error."""

    message: str
    cause: Cause = "server"
    code: str = ""  # The provider's own name for it.

    @property
    def retryable(self) -> bool:
        return self.cause in RETRYABLE


def openai_error(failure: Failure) -> Json:
    kind = _OPENAI_TYPES.get(failure.cause, "server_error" if failure.retryable else "invalid_request_error")
    code = "context_length_exceeded" if failure.cause == "too_long" else failure.code or kind
    return {"error": {"message": failure.message, "type": kind, "code": code}}


def is_error_event(frame: bytes) -> bool:
    return b"error" in frame and bool(_ERROR_EVENT.search(frame))


def stray_text(frame: bytes) -> bytes:
    """What an event holds outside the fields that clients read."""
    return b"\n".join(line for line in frame.splitlines() if not _SSE_FIELD.match(line)).strip()


def as_error_payload(text: bytes) -> Json:
    """Anything that is no reply, as an object."""
    value = jsons.loads(text.removeprefix(b"error:"))
    value = value[0] if value and isinstance(value, list) else value
    if not isinstance(value, dict):
        return {"message": jsons.string(value) or text[:2000].decode(errors="replace")}
    return {"error": value} if text.startswith(b"error:") else value


def error_payload_in(frame: bytes, data: Json | None) -> Json:
    """What an event says that is no part of a reply, be it an error or only news."""
    text = b"" if data else (sse.payload(frame) or b"").strip() or stray_text(frame)
    return if_error(data or (as_error_payload(text) if text else {}))


def if_error(said: Json) -> Json:
    """`said`, unless it has neither words nor the mark of an error."""
    return said if error_message(said) or _is_flagged(said) else {}


def is_certain(error_payload: Json) -> bool:
    """Whether it says that it is an error."""
    return bool(error_payload) and (
        _is_flagged(error_payload)
        or bool(_minimax_words(error_payload))
        or (
            bool(error_message(error_payload))
            and any((jsons.integer(code) or 0) >= 400 for code in codes_of(error_payload))
        )
    )


def _is_flagged(error_payload: Json) -> bool:
    return (
        any(value for key, value in error_payload.items() if key.lower().startswith("error"))
        or "error" in (error_payload.get("type"), error_payload.get("object"), error_payload.get("status"))
        or error_payload.get("success") is False
    )


def error_message(value: Any, depth: int = 5) -> str:
    """The provider's sentence. A gateway's "Provider returned error" gives way to the one that it passes on."""
    if isinstance(value, str):
        return (depth and error_message(jsons.parse(value), depth - 1)) or value.strip()
    value = value[0] if value and isinstance(value, list) else value
    if not depth or not isinstance(value, dict) or _HOLDER_KEYS.isdisjoint(value):
        return ""
    places = (jsons.dig(value, "metadata", "raw"), *map(value.get, _WORD_KEYS))
    words = (error_message(place, depth - 1) for place in places if place)
    return next(filter(None, words), "") or _minimax_words(value)


def _minimax_words(value: Json) -> str:
    """Return MiniMax's error message. It puts a `base_resp` in every reply, also in a good one."""
    state = jsons.obj(value.get("base_resp"))
    return jsons.string(state.get("status_msg")) if state.get("status_code") else ""


def codes_of(error_payload: Json) -> list[str]:
    """Return an error's names and numbers, the most exact first."""
    holders = (jsons.obj(error_payload.get("error")), jsons.obj(error_payload.get("base_resp")), error_payload)
    codes = (jsons.identifier(holder.get(key)) for holder in holders for key in _CODE_KEYS)
    return [code for code in codes if code not in ("", "0", "error")]
