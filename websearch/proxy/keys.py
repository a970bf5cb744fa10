"""Keeping a request's keys out of messages and saved flows."""

import re
from collections.abc import Callable
from functools import cached_property
from urllib.parse import unquote

from mitmproxy import http

from websearch.search.redaction import MASK, Redactor

_SECRET_NAME = r"auth|key|token|secret|cookie|password|signature|credential"
_SECRET_HEADER = re.compile(_SECRET_NAME.encode(), re.IGNORECASE)
_SECRET_PARAMETER = re.compile(rf"([?&][\w.-]{{0,40}}?(?:{_SECRET_NAME})[\w.-]{{0,40}}=)([^&#]+)", re.IGNORECASE)
_SHORTEST_KEY = 8  # Local servers take a word such as "none", which must stay readable elsewhere.


class KeyMask:
    """Masks the keys that a request carries now. Most turns never use it, so it looks for them only then."""

    def __init__(self, request: http.Request) -> None:
        self._fields, self._path = request.headers.fields, request.path

    def __call__(self, text: str) -> str:
        return self._redactor(text)

    @cached_property
    def _redactor(self) -> Redactor:
        values = [value.decode(errors="replace") for name, value in self._fields if _SECRET_HEADER.search(name)]
        keys = [value.rpartition(" ")[2] for value in values]
        keys += [form(match[2]) for match in _SECRET_PARAMETER.finditer(self._path) for form in (str, unquote)]
        return Redactor(keys, shortest=_SHORTEST_KEY)


def redact(flow: http.HTTPFlow) -> None:
    """Once the request can no longer be sent."""
    request = flow.request
    request.headers.fields = tuple(
        (name, MASK.encode() if _SECRET_HEADER.search(name) else value) for name, value in request.headers.fields
    )
    if "?" in request.path:
        request.path = _SECRET_PARAMETER.sub(rf"\g<1>{MASK}", request.path)


def store_body(flow: http.HTTPFlow, body: bytes, hide: Callable[[str], str]) -> None:
    """Keep a body that was streamed, for mitmweb and `-w`. A provider's error may quote the key."""
    assert flow.response
    flow.response.raw_content = body
    if flow.response.status_code != 200:
        flow.response.text = hide(flow.response.get_text(strict=False) or "")
