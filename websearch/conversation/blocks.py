"""Result blocks: the stored format in which results stay in users' conversations.

docs/formats.md specifies it. Whatever was once written here must parse for ever.
"""

import base64
import hashlib
import re
import secrets
from dataclasses import dataclass
from urllib.parse import quote

from cachetools import LRUCache, cached

from websearch.common.text import one_line, printable
from websearch.leaks import open_fence
from websearch.leaks.syntax import LOOK_ALIKES
from websearch.tools.model import Kind

FAILED = "Failed: "
_LONGEST = 64_000
_REMEMBERED_CHARS = 2_000_000
_V1_MARK = re.compile(r"^\[web_results\]: #v1-([0-9a-f]{16})(?![0-9a-f])", re.MULTILINE)
# CLIs show link definitions, link titles and comments, so version 2's mark is made of characters without width.
_V2_START, _V2_DIGITS = "\u2063" * 4, "\u200b\u200c\u200d\u2060"
_V2_MARK = re.compile(f"{_V2_START}([{_V2_DIGITS}]{{16}})")
# It ends the quotation, so that two blocks differ if the results behind them do. Earlier releases take it for text.
_DIGEST = re.compile(f"{_V2_START[0]}[{_V2_DIGITS}]{{16}}\\Z")
_DIGEST_LENGTH = 17
_V2_IN_UTF_8, _V2_ESCAPED = _V2_START.encode(), _V2_START.encode("unicode_escape")  # As JSON may spell it.
_HEADING_START = "> **Web "
_HEADING = re.compile(r"> \*\*Web (search|fetch):\*\*(.*)")
_ESCAPED = re.compile(r"\\([\\\[\]`*&])|&lt;|&#(\d{2,6});")
_MARKUP = re.compile(r"[\\\[\]`]|\*(?=\*)|&(?=lt;|#\d)")
# Look-alikes of "[" are common in titles, and open a tag only before these words.
_AS_ENTITY = re.compile(f"[{_V2_START}<{LOOK_ALIKES['<']}]|[{LOOK_ALIKES['[']}](?=\\W?(?i:tool|think))")
_SEAL = "web_results.v1."
_CALL_ID = "web_results_"
_RUNS = (re.compile("```.*"), re.compile("~~~.*"))  # Two searches for fixed text are much faster than one for either.


@dataclass(frozen=True)
class Block:
    kind: Kind
    target: str
    text: str
    id: str = ""  # Under which its whole results were saved. Blocks of earlier releases have none.


def escape(text: str) -> str:
    """Markdown that shows `text` as it is: no link, image, code, heading or mark of ours, or tag that may be a call."""
    marked = _MARKUP.sub(r"\\\g<0>", printable(text))
    return _AS_ENTITY.sub(lambda match: "&lt;" if match[0] == "<" else f"&#{ord(match[0])};", marked)


def _unescape(text: str) -> str:
    return _ESCAPED.sub(lambda match: match[1] or (chr(int(match[2])) if match[2] else "<"), text)


def link(title: str, url: str) -> str:
    target = re.sub(r"[\s()<>\[\]`\\*\"\x80-\U0010ffff]", lambda match: quote(match[0], safe=""), printable(url))
    label = escape(one_line(title or url, 120))
    return f"[{label}]({target})" if url.lower().startswith(("http://", "https://")) else label


def _checksum(text: str) -> str:
    """Clients trim and re-wrap white space, so it does not count."""
    return hashlib.sha256("".join(text.split()).encode(errors="replace")).hexdigest()[:16]


def _v2_checksum(text: str) -> str:
    return "".join(_V2_DIGITS[digit] for nibble in _checksum(text)[:8] for digit in divmod(int(nibble, 16), 4))


def _marks(text: str) -> list[re.Match[str]]:
    v1 = _V1_MARK.finditer(text) if "[web_results]" in text else ()
    return sorted((*v1, *_V2_MARK.finditer(text)), key=re.Match.start)


def write(kind: Kind, target: str, markdown: str, stands_for: str = "") -> str:
    """Return a block. `markdown` must be made with `escape` and `link`. `stands_for` is the results' whole text."""
    lines = [f"**Web {kind}:** {escape(one_line(target, 300))}", "", *markdown.strip().split("\n")]
    quoted = "\n".join(f"> {line}".rstrip() for line in lines)
    if stands_for:
        quoted += _V2_START[0] + _v2_checksum(stands_for)
    return quoted + _V2_START + _v2_checksum(quoted)


def may_hold_version_2(request: bytes) -> bool:
    """Return whether a request may hold a block of version 2. The other formats all have `web_` in them.

    Every request waits for this. A search for one byte is the fastest, and `rfind` is faster than `in`.
    """
    rare_byte = _V2_IN_UTF_8[1]
    return (rare_byte in request and request.rfind(_V2_IN_UTF_8) >= 0) or request.rfind(_V2_ESCAPED) >= 0


def split(text: str) -> list[str | Block]:
    """`text` as the blocks in it and the words between them. An imitation, or a block in code, is words."""
    if _HEADING_START not in text:
        return [text] if text else []
    pieces: list[str | Block] = []
    position = 0
    for start, end, block in _placed(text):
        pieces += (text[position:start].strip("\r\n"), block)
        position = end
    pieces.append(text[position:].lstrip("\r\n") if position else text)
    return [piece for piece in pieces if piece]


def _size(found: list[tuple[int, int, Block]]) -> int:
    return 200 + sum(end - start for start, end, _ in found)


# Every request brings all the earlier answers again. Their hashes are kept, and not the answers themselves.
@cached(LRUCache(_REMEMBERED_CHARS, _size), key=lambda text: (len(text), hash(text)))
def _placed(text: str) -> list[tuple[int, int, Block]]:
    """Find the blocks in a text, each with the offsets at which it starts and ends."""
    found = []
    searched = followed = 0
    fence = ""
    for mark in _marks(text):
        start = text.rfind(_HEADING_START, max(searched, mark.start() - _LONGEST), mark.start())
        quoted = text[start : mark.start()]
        checksum = _checksum if mark.re is _V1_MARK else _v2_checksum
        heading = _HEADING.match(quoted) if start >= 0 and checksum(quoted) == mark[1] else None
        searched = mark.end()
        if heading:
            fence, followed = still_open(fence, text[followed:start]), mark.end()
        if heading and not fence:
            found.append((start, mark.end(), _read(quoted, heading)))
    return found


def _read(quoted: str, heading: re.Match[str]) -> Block:
    body, block_id = quoted[heading.end() :], ""
    if _DIGEST.match(body[-_DIGEST_LENGTH:]):
        body, block_id = body[:-_DIGEST_LENGTH], _checksum(quoted)
    lines = (line.removeprefix(">").removeprefix(" ") for line in body.splitlines())
    kind: Kind = "search" if heading[1] == "search" else "fetch"
    return Block(kind, _unescape(heading[2].strip()), _unescape("\n".join(lines).strip()), block_id)


def seal(text: str) -> str:
    """Encode text for the field of a hosted result that clients send back unread."""
    return f"{_SEAL}{_checksum(text)}.{base64.b64encode(text.encode(errors='replace')).decode()}"


def unseal(sealed: str) -> str:
    checksum, _, data = sealed.removeprefix(_SEAL).partition(".")
    try:
        text = base64.b64decode(data).decode()
    except ValueError:
        return ""
    return text if _checksum(text) == checksum else ""


def new_call_id() -> str:
    return f"{_CALL_ID}v1_{secrets.token_hex(8)}"


def is_own_call_id(call_id: str) -> bool:
    return call_id.startswith(_CALL_ID)


def _fence_lines(text: str) -> str | None:
    """The lines that are fences, if no other line can bear on them, as one that quotes or goes on to a fence can."""
    lines = []
    for run in sorted((run for pattern in _RUNS for run in pattern.finditer(text)), key=re.Match.start):
        indent = text[text.rfind("\n", 0, run.start()) + 1 : run.start()]
        if indent.strip(" ") or "`" in run[0].lstrip("`"):
            return None
        lines.append(indent + run[0])
    return "\n".join(lines)


def still_open(fence: str, text: str) -> str:
    """The code fence that is open after `text`, given the one before it."""
    text = f"{fence}\n{text}"
    lines = _fence_lines(text)
    return open_fence(text if lines is None else lines)
