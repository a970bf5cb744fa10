"""Keeps a request's keys out of flows that are shown or saved, while they still go on the wire.

mitmproxy sends the very object that it shows and saves, so the keys are put back into a copy as it is sent.
"""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from mitmproxy import ctx, http
from mitmproxy.proxy.commands import Command
from mitmproxy.proxy.layers import http as core

from websearch.common.redaction import MASK, Credentials, Redactor, is_credential_name, without_credentials
from websearch.common.streamed_keys import mask_streamed_keys

_MASK = MASK.encode()


class _Body(NamedTuple):
    masked: bytes
    real: bytes


@dataclass
class _Originals:
    """What was taken out of a flow. It stays in memory as long as the flow does, so that Replay works."""

    destination: tuple[str, str, int]
    headers: tuple[tuple[bytes, bytes], ...]
    path: str
    request_body: _Body | None
    response_body: _Body | None = None
    response_values: dict[bytes, bytes] = field(default_factory=dict)  # Of headers, by their masked form.

    @property
    def redactor(self) -> Redactor:
        return Credentials(self.headers, self.path).redactor


_taken: WeakKeyDictionary[http.HTTPFlow, _Originals] = WeakKeyDictionary()


def credentials(request: http.Request, user: str = "") -> Credentials:
    """Return the keys that a request carries now, which `hide` and `redact` take away."""
    return Credentials(request.headers.fields, request.path, user)


def user_of(flow: http.HTTPFlow) -> str:
    """Who logged in to the proxy, under mitmproxy's `proxyauth`."""
    return str(flow.metadata.get("proxyauth", ("",))[0])


def original(flow: http.HTTPFlow) -> http.Request:
    """A copy of the request, with its keys."""
    return _restored(flow, flow.request.copy())


def lacks_key(flow: http.HTTPFlow) -> bool:
    """Whether a mask would go up in a key's place, as when a flow from a file is replayed."""
    request = original(flow)
    return MASK in request.path or any(value == _MASK for _, value in request.headers.fields)


def are_shown() -> bool:
    """Whether flows can be seen, and saved, while they are open: in mitmweb and the console, but not in mitmdump."""
    return ctx.master.addons.get("view") is not None


def are_kept() -> bool:
    """Whether anybody may read a flow's bodies: on a screen, in a dump or in mitmdump's output."""
    options = ctx.options
    return are_shown() or bool(options.save_stream_file or options.hardump) or getattr(options, "flow_detail", 0) > 2


def reveal(flow: http.HTTPFlow) -> None:
    """Put the request's keys back in place of their masks."""
    _restored(flow, flow.request)


def hide(flow: http.HTTPFlow) -> None:
    """Mask the request's keys. It can still be sent with them."""
    request = _restored(flow, flow.request)
    headers, path = request.headers.fields, request.path
    body = _mask_body(request, credentials(request).redactor.body)
    _mask_head(request)
    taken, former = _Originals(_destination(request), headers, path, body), _taken.get(flow)
    if former and flow.response:
        taken.response_body, taken.response_values = former.response_body, former.response_values
    _taken[flow] = taken
    if "proxyauth" in flow.metadata:
        flow.metadata["proxyauth"] = (user_of(flow), MASK)


@contextmanager
def hidden_while_waiting(flow: http.HTTPFlow) -> Iterator[None]:
    """Mask a flow while a hook waits, as for a search. Until the hook first waits, it can read the keys."""
    if not are_shown():
        yield
        return
    hiding = asyncio.get_running_loop().call_soon(redact, flow)
    try:
        yield
    finally:
        hiding.cancel()
        reveal(flow)


def redact(flow: http.HTTPFlow) -> None:
    """Mask the request and the response, which can still be sent. Bodies are searched only if flows are kept."""
    if not are_kept():
        _mask_head(flow.request)
        return
    hide(flow)
    taken = _taken[flow]
    redactor = taken.redactor
    if flow.error:
        flow.error.msg = redactor.error(flow.error.msg)
    response = flow.response
    if response:
        taken.response_body = _mask_body(response, partial(masked_reply, redactor=redactor)) or taken.response_body
        taken.response_values |= _mask_values(response.headers, redactor)


def masked_reply(body: bytes, redactor: Redactor) -> bytes:
    """Return a reply's body without keys. A model may write one in pieces, even one that this request did not hold."""
    return mask_streamed_keys(redactor.body(body), redactor)


def store_body(flow: http.HTTPFlow, body: bytes, keys: Credentials) -> None:
    """Keep a body that was streamed, for mitmweb and `-w`. A provider's error may quote the key."""
    assert flow.response
    flow.response.raw_content = body
    if flow.response.status_code != 200:
        flow.response.text = keys.redactor.error(flow.response.get_text(strict=False) or "")


def unmasking(stream: core.HttpStream, commands: Iterator[Command]) -> Any:
    """A stream's commands, with all that was masked in its flow put back into what they send."""
    return map(partial(_unmasked, stream), commands) if _taken and not stream.child_layer else commands


def _unmasked(stream: core.HttpStream, command: Command) -> Command:
    if not isinstance(command, core.SendHttp) or not (taken := _taken.get(stream.flow)):
        return command
    event, request_body, response_body = command.event, taken.request_body, taken.response_body
    if isinstance(event, core.RequestHeaders):
        command.event = replace(event, request=original(stream.flow))
    elif isinstance(event, core.RequestData) and request_body and event.data == request_body.masked:
        command.event = core.RequestData(event.stream_id, request_body.real)
    elif isinstance(event, core.ResponseHeaders) and (response_body or taken.response_values):
        response, real = event.response.copy(), taken.response_values
        response.headers.fields = tuple((name, real.get(value, value)) for name, value in response.headers.fields)
        if response_body:
            _restore_body(response, response_body)
        command.event = replace(event, response=response)
    elif isinstance(event, core.ResponseData) and response_body and event.data == response_body.masked:
        command.event = core.ResponseData(event.stream_id, response_body.real)
    return command


def _destination(request: http.Request) -> tuple[str, str, int]:
    return request.scheme, request.host, request.port


def _mask_head(request: http.Request) -> None:
    fields = request.headers.fields
    request.headers.fields = tuple((name, _MASK if is_credential_name(name) else value) for name, value in fields)
    request.path = without_credentials(request.path)


def _mask_values(headers: http.Headers, redactor: Redactor) -> dict[bytes, bytes]:
    """Returns the values that quoted a key, by their masked form."""
    real = headers.fields
    headers.fields = tuple((name, redactor.body(value)) for name, value in real)
    return {masked: value for (_, masked), (_, value) in zip(headers.fields, real, strict=True) if masked != value}


def _mask_body(message: http.Message, mask: Callable[[bytes], bytes]) -> _Body | None:
    """Mask a message's body in place. Return both of its forms, or None if it holds no key."""
    real, content = message.raw_content, message.get_content(strict=False)
    if not real or not content:
        return None
    masked = mask(content)
    if masked == content:
        return None
    message.content = masked
    return _Body(message.raw_content or b"", real)


def _restored(flow: http.HTTPFlow, request: http.Request) -> http.Request:
    """Put a flow's keys back into `request`, keeping the user's edits. If the host was edited, it gets no key."""
    taken = _taken.get(flow)
    if not taken:
        return request
    if taken.request_body:
        _restore_body(request, taken.request_body)
    if taken.destination == _destination(request):
        real = http.Headers(taken.headers)
        values = {name.lower(): iter(real.get_all(name)) for name, value in request.headers.fields if value == _MASK}
        request.headers = http.Headers(
            (name, next(values[name.lower()], MASK).encode(errors="surrogateescape") if value == _MASK else value)
            for name, value in request.headers.fields
        )
        masked_query = without_credentials(taken.path).partition("?")[2]
        if MASK in masked_query:
            request.path = request.path.replace(masked_query, taken.path.partition("?")[2])
    return request


def _restore_body(message: http.Message, body: _Body) -> None:
    if message.raw_content == body.masked:
        message.raw_content = body.real
        if "content-length" in message.headers:
            message.headers["content-length"] = str(len(body.real))


class _Revealer:
    """Goes before all other addons, which may need the keys."""

    name = "websearch-revealer"
    requestheaders = request = staticmethod(reveal)


class _Hider:
    """Goes after them, and before the list of flows."""

    name = "websearch-hider"
    requestheaders = request = staticmethod(hide)

    def responseheaders(self, flow: http.HTTPFlow) -> None:
        if flow.response and (taken := _taken.get(flow)):
            taken.response_values |= _mask_values(flow.response.headers, taken.redactor)


def guard_open_flows() -> None:
    """Add the two addons that mask open flows. They outlive a reload of the script, as `unmasking` does."""
    addons = ctx.master.addons
    if are_shown() and not addons.get(_Hider.name):
        chain, view = addons.chain, addons.chain.index(addons.get("view"))
        # A new list, since mitmproxy is going through the old one.
        addons.chain = [addons.register(_Revealer()), *chain[:view], addons.register(_Hider()), *chain[view:]]
