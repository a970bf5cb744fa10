"""Telling that a site has redirected to its sign-in page, which is then not the page that was asked for."""

import re
from urllib.parse import unquote

import httpx

from websearch.extract.model import Page

_MAX_FORM_CHARS = 500
_SIGN_IN_HOST = re.compile(r"(?:login|signin|sso|auth|accounts?|idp?)\.[^.]+\.")
_SIGN_IN_PATH = re.compile(
    r"[/:=](?:wp-|user|service)?(?:(?:log|sign)[-_]?(?:in|on)|sso|saml2?|auth|authorize|authenticate|authwall"
    r"|sessions?/new)(?:\.\w{2,6})?(?![^/&;?])",
    re.IGNORECASE,
)
_WAY_BACK = re.compile(r"next|dest|continue|return|redirect|callback|came_?from|back|goto|saml", re.IGNORECASE)


def is_sign_in(asked: httpx.URL, reached: httpx.URL, page: Page) -> bool:
    """Return whether `page`, to which a request for `asked` was redirected, only asks the visitor to sign in.

    It takes two signs, since a manual may well have moved to `/login`, or have a password field in its header.
    """
    if reached == asked or _is_named_so(asked):
        return False
    names_way_back = any(
        _WAY_BACK.search(name) or (len(asked.path) > 1 and asked.path in unquote(value))
        for name, value in reached.params.multi_items()
    )
    if not _is_named_so(reached):
        return names_way_back and page.has_password_field
    return names_way_back or page.has_password_field or (len(page.text) < _MAX_FORM_CHARS and "```" not in page.text)


def _is_named_so(url: httpx.URL) -> bool:
    return bool(_SIGN_IN_HOST.match(url.host) or _SIGN_IN_PATH.search(unquote(url.raw_path.decode())))
