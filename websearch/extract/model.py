"""What extraction takes and returns, and how reading a page fails."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal


@dataclass(frozen=True)
class Download:
    """A response body as it arrived, still compressed."""

    url: str  # After redirects.
    body: bytes
    media_type: str = ""
    charset: str = ""
    compression: str = ""
    cut_by: Literal["", "size", "time"] = ""  # The limit that ended the body early, if one did.

    @property
    def is_pdf(self) -> bool:
        return self.media_type == "application/pdf" or self.body.startswith(b"%PDF-")


@dataclass(frozen=True)
class Page:
    text: str  # Markdown, for HTML.
    title: str = ""
    date: str = ""  # The latest that the page states, as YYYY-MM-DD.
    refresh: str = ""  # The absolute target of a prompt meta refresh, which is followed as a redirect.
    private: bool = False  # It took a credential or a private address, so no other process may be given it.
    # For each name that a URL's fragment may hold, the offset in `text` of the line where that element starts.
    anchors: Mapping[str, int] = field(default_factory=dict)
    notice: str = ""  # Sentences that say what is missing and why, if `text` is only a part of the page.
    is_abridged: bool = False  # Only a part was read, and more time or another query might give another.
    has_password_field: bool = False


class PageError(Exception):
    """Why a page cannot be read, with one of the hosted fetch tool's error codes."""

    def __init__(self, message: str, code: str = "url_not_accessible") -> None:
        super().__init__(message)
        self.code = code


class BlockedError(PageError):
    """The site has the page, or may have, but not for this client."""


def challenged(by: str = "") -> PageError:
    """`by` is the product that poses it, if that is known."""
    challenge = f"a bot challenge ({by})" if by else "a bot challenge"
    return BlockedError(f"The site answered with {challenge}, which only a browser can pass. Use another source.")


def needs_sign_in() -> PageError:
    return BlockedError("The page needs a sign-in, and no credentials are sent. Use another source.")


def too_large(max_bytes: int) -> PageError:
    return PageError(f"The page is larger than {max_bytes:,} bytes (fetch.max_bytes).")
