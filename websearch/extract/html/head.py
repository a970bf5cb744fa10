"""What a page says about itself: its title, base and refresh."""

import re
from dataclasses import dataclass
from urllib.parse import urljoin

from selectolax.lexbor import LexborHTMLParser

from websearch.extract.html.tree import ancestors, attribute

PROMPT_SECONDS = 1
STUB_SECONDS = 10
STUB_CHARS = 1000

_REFRESH = re.compile(r"\s*(?=[\d.])(\d*+)[\d.]*+(?=[\s;,])\s*[;,]?\s*(?:url\s*=\s*)?(.*)", re.IGNORECASE | re.DOTALL)


@dataclass(frozen=True)
class Refresh:
    url: str
    seconds: float
    without_scripts: bool

    def is_redirect(self, text: str) -> bool:
        """A page with text of its own is not left for a later refresh, or for its site's "enable JavaScript" page."""
        if len(text) < STUB_CHARS:
            return self.seconds <= STUB_SECONDS
        return self.seconds <= PROMPT_SECONDS and not self.without_scripts


def title_of(document: LexborHTMLParser) -> str:
    title = document.css_first("head > title, body > title") or document.css_first("h1")
    return title.text() if title else ""


def base_of(document: LexborHTMLParser, url: str) -> str:
    base = document.css_first("base[href]")
    joined = _joined(url, attribute(base, "href")) if base else url
    return joined if joined.startswith(("http://", "https://")) else url


def refresh_of(document: LexborHTMLParser, base: str) -> Refresh | None:
    for meta in document.css("meta[http-equiv=refresh i]"):
        match = _REFRESH.match(attribute(meta, "content"))
        if match and (target := match[2]):
            target = target[1:].partition(target[0])[0] if target[0] in "'\"" else target
            without_scripts = any(node.tag == "noscript" for node in ancestors(meta))
            url = _joined(base, target)
            if url:
                return Refresh(url, float(match[1] or 0), without_scripts)
    return None


def _joined(base: str, target: str) -> str:
    try:
        return urljoin(base, target.strip())
    except ValueError:
        return ""
