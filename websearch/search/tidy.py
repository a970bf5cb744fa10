"""From a provider's raw answer to one that may be shown: filtered, trimmed and free of keys."""

import re
from collections.abc import Callable
from urllib.parse import unquote

from websearch.common.text import one_line, printable, shorten
from websearch.search.model import Hit, SearchResult

MAX_URL_CHARS = 2000
MAX_SNIPPET_CHARS = 2000
MAX_PAGE_CHARS = 200_000

_WEB_URL = re.compile(r"https?://[^\s/?#]\S*", re.IGNORECASE)
_URL_IN_TEXT = re.compile(r"""https?://[^\s"'<>()\[\]\\]+(?<![.,;:!?])""", re.IGNORECASE)
_TRACKING_PARAMETER = re.compile(
    r"(?:utm_\w*|\w*clid|[gw]braid|srsltid|mc_[ce]id|_ga|_gl|_hs\w+|mkt_tok|igshid|ref_src|trk|spm)=", re.IGNORECASE
)
_TIME_AFTER_DATE = re.compile(r"(?<=^\d{4}-\d\d-\d\d)[T ].*")


def tidy(
    raw: SearchResult, count: int, max_chars: int, permits: Callable[[str], bool], redact: Callable[[str], str]
) -> SearchResult:
    """Redacts before it shortens, because half a key would no longer be found."""

    def line(text: str, limit: int) -> str:
        return one_line(redact(text)[: 4 * limit], limit)

    hits: dict[str, Hit] = {}
    filtered = 0
    for hit in raw.hits:
        url = printable(redact(hit.url)).strip().replace(" ", "%20")
        if len(url) > MAX_URL_CHARS or not _WEB_URL.fullmatch(url):
            continue
        page = _page_of(url)
        if page in hits:
            continue
        if not permits(url):
            filtered += 1
            continue
        title, snippet = line(hit.title, 300) or url, line(hit.snippet, MAX_SNIPPET_CHARS)
        date = _TIME_AFTER_DATE.sub("", line(hit.date, 40))
        hits[page] = Hit(title, url, snippet, date, printable(redact(hit.page_text)[:MAX_PAGE_CHARS]))
        if len(hits) == count:
            break

    paragraphs = printable(shorten(redact(raw.text), max_chars)).split("\n\n")
    kept = [paragraph for paragraph in paragraphs if all(map(permits, _URL_IN_TEXT.findall(paragraph)))]
    text = "\n\n".join(kept)
    if not hits and not text and (filtered or len(kept) < len(paragraphs)):
        text = "No results: the domain filters left out all that was found. `site:` in a query is such a filter."
    return SearchResult(tuple(hits.values()), text)


def _page_of(url: str) -> str:
    """Return what all spellings of one page's URL share, so that it takes one place among the results."""
    address, _, fragment = url.partition("://")[2].partition("#")
    address, _, query = address.partition("?")
    host, _, path = address.partition("/")
    host = host.lower().removeprefix("www.").removesuffix(":443").removesuffix(":80")
    path = unquote(path).removesuffix("index.html").rstrip("/")
    parameters = sorted(each for each in query.split("&") if each and not _TRACKING_PARAMETER.match(each))
    route = fragment if fragment.startswith(("/", "!")) else ""  # A script chooses the page by these.
    return f"{host}/{path}?{'&'.join(parameters)}#{route}"
