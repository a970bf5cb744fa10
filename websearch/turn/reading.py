"""Reading one reply to its end, and telling whether it failed."""

import asyncio
import contextlib
import re
from collections.abc import AsyncGenerator, Callable

from websearch.common import jsons, limits, sse
from websearch.common.jsons import Json
from websearch.dialects import errors
from websearch.dialects.base import Dialect
from websearch.dialects.decoder import Decoder
from websearch.turn.errors import ProviderError, UnreadableError
from websearch.turn.reply import Reply

Batches = AsyncGenerator[list[bytes], None]
_BATCH_BYTES = 16_384
_NO_EVENT = re.compile(rb"\s*[^\s:deir\xef]")  # An event starts with a comment, data, event, id, retry or a BOM.
_ERROR_PAYLOAD_BYTES = 16_384
Body = AsyncGenerator[bytes, None]
Ask = Callable[[bytes], Body]  # Sends a request body, and yields the reply's decoded bytes.


async def read(reply: Reply, arriving: Batches, emit: Callable[[bytes], None], ids: set[str]) -> ProviderError | None:
    broken = None
    try:
        async with contextlib.aclosing(arriving):
            async for frames in arriving:
                emit(b"".join(reply.feed(frame) for frame in frames if not reply.decoder.ended))
                if reply.decoder.ended:
                    break
    except ProviderError as error:
        broken = error
    reply.close(ids)
    return _error_in(reply, broken)


async def held_until_content(arriving: Batches, reply: Reply, on_content: Callable[[], None]) -> Batches:
    """Holds events until one has content. Of a reply without any, which may be asked for again, none passes."""
    scout, waiting = type(reply.decoder)(), list[bytes]()
    async with contextlib.aclosing(arriving):
        async for frames in arriving:
            waiting += frames
            if any(_has_content(scout, frame) for frame in frames):
                on_content()
                yield waiting
                async for later in arriving:
                    yield later
                return
            if scout.ended:
                break
    reply.decoder = scout


def _has_content(decoder: Decoder, frame: bytes) -> bool:
    return not decoder.ended and any(piece.has_content for piece in decoder.read(frame).pieces)


def _error_in(reply: Reply, broken: ProviderError | None) -> ProviderError | None:
    decoder = reply.decoder
    unexplained = not decoder.stop or not (reply.has_content or decoder.cut_short)
    if decoder.error or (decoder.error_payload and unexplained):
        return ProviderError.of(decoder.error_payload)
    if decoder.stopped_by_failure:
        return ProviderError(f"The provider's reply ended with the reason `{decoder.stop}`.")
    if reply.malformed:
        return ProviderError("The provider sent an event that is not valid JSON.")
    if decoder.complete:
        return None
    if not broken and reply.has_content:
        return ProviderError("The provider's stream ended before the reply was complete.")
    return broken


async def batches(body: Body, dialect: Dialect, first: bool) -> AsyncGenerator[list[bytes], None]:
    """The events of a reply, streamed or not, a few at a time so that other flows get their turn."""
    framer = sse.Framer()
    async with contextlib.aclosing(_as_stream(body, dialect, first)) as stream:
        async for data in stream:
            for start in range(0, len(data), _BATCH_BYTES):
                yield framer.feed(data[start : start + _BATCH_BYTES])
                if framer.waiting > limits.EVENT_BYTES:
                    raise UnreadableError(f"The provider sent an event of over {limits.EVENT_BYTES >> 20} MB.")
                if len(data) > _BATCH_BYTES:
                    await asyncio.sleep(0)
    if _lacks_only_its_blank_line(framer.rest):
        yield [framer.rest + b"\n\n"]


def _lacks_only_its_blank_line(rest: bytes) -> bool:
    last = (sse.payload(rest) or errors.stray_text(rest)).strip().removeprefix(b"error:")
    return last == b"[DONE]" or bool(jsons.parse(last)) or (rest.endswith(b"\n") and last[:1] not in b"{[")


async def _as_stream(body: Body, dialect: Dialect, first: bool) -> Body:
    """A first reply that is no stream is read only as far as it may be an error."""
    whole, streaming = bytearray(), False
    async with contextlib.aclosing(body):
        async for data in body:
            if whole or (not streaming and _NO_EVENT.match(data)):
                whole += data
                if first and (len(whole) > _ERROR_PAYLOAD_BYTES or b"}\n{" in whole):
                    break
            else:
                streaming = streaming or bool(data.strip())
                yield data
    if whole:
        text = bytes(whole).strip()
        stream = dialect.as_stream(reply) if (reply := jsons.parse(text)) else None
        if stream is None and (error_payload := error_payload_of(text)):
            raise ProviderError.of(error_payload)
        if stream is None or first:
            raise UnreadableError(f"The provider sent no model reply, but: {text[:2000].decode(errors='replace')}")
        yield stream


def error_payload_of(body: bytes) -> Json:
    """What a 200's body says, if it is an error in JSON or a line of text."""
    if len(body) > _ERROR_PAYLOAD_BYTES or (jsons.loads(body) is None and body.lstrip()[:1] in b"<{["):
        return {}
    return errors.if_error(errors.as_error_payload(body))
