"""One response from a site, and reading its body within the limits on size."""

from collections import Counter
from dataclasses import dataclass
from typing import Literal

import httpx

from websearch.common.text import one_line
from websearch.extract.model import BlockedError, Download, PageError
from websearch.fetch.capacity import Purpose

MAX_HELD_BYTES = 48_000_000  # For searches, and as many again for fetches.
BLOCKED_STATUSES = (401, 403, 429, 503)


@dataclass(frozen=True)
class SiteResponse:
    status: int
    headers: httpx.Headers
    download: Download
    location: str  # Set for a redirect, whose body is not read.
    private: bool

    def refusal(self) -> PageError | None:
        if self.location or httpx.codes.is_success(self.status):
            return None
        kind = BlockedError if self.status in BLOCKED_STATUSES else PageError
        code = "too_many_requests" if self.status == 429 else "url_not_accessible"
        meaning = " The page needs a sign-in." if self.status == 401 else ""
        return kind(f"The site answered {status_of(self.status)}.{meaning}", code)


def status_of(status: int) -> str:
    return f"HTTP {status} {httpx.codes.get_reason_phrase(status)}".strip()


class Transfer:
    """A response as far as it has arrived. What it holds is still of use when a timeout has ended the reading."""

    head: httpx.Response  # Set once the headers are in.

    def __init__(self, url: httpx.URL, purpose: Purpose, held_bytes: Counter[Purpose], max_bytes: int) -> None:
        self.url = url
        self.private = False
        self.body = bytearray()
        self.cut_by: Literal["", "size", "time"] = ""
        self._purpose, self._held_bytes, self._max_bytes = purpose, held_bytes, max_bytes
        self._counted_bytes = 0

    @property
    def media_type(self) -> str:
        return self._header("content-type").partition(";")[0].strip()

    async def read_body(self) -> None:
        """Read up to `max_bytes` of the body, which count as held until `release`."""
        media_type = self.media_type
        if media_type.startswith(("image/", "audio/", "video/", "font/")) and not media_type.endswith("+xml"):
            raise PageError(f"The page is {one_line(media_type, 80)}, which has no text.", "unsupported_content_type")
        async for chunk in self.head.aiter_raw():
            kept = chunk[: self._max_bytes - len(self.body)]
            self.body += kept
            self._counted_bytes += len(kept)
            self._held_bytes[self._purpose] += len(kept)
            if self._held_bytes[self._purpose] > max(MAX_HELD_BYTES, self._max_bytes):
                raise PageError("Too many large pages are being read at once. Try again.", "too_many_requests")
            if len(kept) < len(chunk) or self._is_binary():
                self.cut_by = "size"
                return

    def response(self) -> SiteResponse:
        head, compression = self.head, self._header("content-encoding").strip()
        body, self.body = bytes(self.body), bytearray()
        download = Download(str(self.url), body, self.media_type, head.charset_encoding or "", compression, self.cut_by)
        location = head.headers["location"] if head.has_redirect_location else ""
        return SiteResponse(head.status_code, head.headers, download, location, self.private)

    def release(self) -> None:
        self._held_bytes[self._purpose] -= self._counted_bytes

    def _is_binary(self) -> bool:
        """Whether the rest is not worth downloading, as an archive's is not. Text in UTF-16 has single zero bytes."""
        if self._header("content-encoding") or self.media_type == "application/pdf" or self.body.startswith(b"%PDF-"):
            return False
        return b"\0\0\0\0" in self.body[:4096]

    def _header(self, name: str) -> str:
        return str(self.head.headers.get(name, "")).lower()
