"""Reading the model request and the reply that a flow's bodies hold."""

from typing import NamedTuple

from mitmproxy import http

from websearch import dialects
from websearch.common import jsons, sse
from websearch.common.jsons import Json
from websearch.dialects.base import Dialect
from websearch.dialects.decoder import Decoder
from websearch.dialects.errors import error_message
from websearch.proxy.view import gemini
from websearch.turn.reading import error_payload_of

_CHAT = dialects.DIALECTS["chat"]
_ERROR_CHARS = 2000


class SentRequest(NamedTuple):
    """A model request as it went up."""

    dialect: Dialect
    body: Json
    size: int  # In bytes.


def request_in(flow: http.HTTPFlow) -> SentRequest | None:
    """Return None unless the flow is a call to a model."""
    path = flow.request.path
    dialect = dialects.for_path(path)
    if not dialect and not gemini.serves(path):
        return None
    content = flow.request.get_content(strict=False) or b""
    body = jsons.parse(content) or {}
    if not dialect:
        dialect, body = _CHAT, gemini.as_chat_request(path, body)
    return SentRequest(dialect, body, len(content)) if dialect.is_model_call(body) else None


def reply_in(flow: http.HTTPFlow, with_text: bool = True) -> Decoder | None:
    """Return None unless the response is a model's reply, streamed or not.

    Without its text, a long reply is read several times faster, and still tells how it ended.
    """
    if not flow.response or flow.response.status_code != 200:
        return None
    body = flow.response.get_content(strict=False) or b""
    dialect = dialects.for_path(flow.request.path)
    if dialect:
        frames = _frames(body, dialect)
    elif gemini.serves(flow.request.path):
        dialect, frames = _CHAT, gemini.as_chat_events(body)
    else:
        return None
    decoder = dialect.decoder()
    for frame in frames:
        if with_text or not decoder.parts or decoder.event_kind(frame) == "other":
            decoder.read(frame)
    return decoder if decoder.parts or decoder.complete or decoder.head else None


def _frames(body: bytes, dialect: Dialect) -> list[bytes]:
    whole = jsons.parse(body)
    if whole:
        body = dialect.as_stream(whole) or b""
    return sse.Framer().feed(body + b"\n\n")


def error_in(response: http.Response) -> str:
    """Return the error that a response gives in place of a model's reply, or an empty string if it gives none."""
    body = response.get_content(strict=False) or b""
    if response.status_code != 200:
        said = error_message(jsons.loads(body)) or body[:_ERROR_CHARS].decode(errors="replace").strip()
        return f"HTTP {response.status_code}: {said}" if said else f"HTTP {response.status_code}"
    if body.lstrip().startswith(b"<"):
        return "The provider sent a web page in place of a reply."
    if body.lstrip().startswith((b"data:", b"event:", b":")):
        return ""
    payload = error_payload_of(body)
    return error_message(payload) or jsons.arguments_text(payload)
