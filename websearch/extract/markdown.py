"""A page that a site sent as Markdown. It is kept as written, but for links that need its URL."""

import re
import time
from collections import Counter
from urllib.parse import urljoin

from websearch.common.fences import fence_after
from websearch.extract.dates import latest_date
from websearch.extract.model import Page

_FRONT_MATTER = re.compile(r"(---|\+\+\+)\n(.*?)\n\1\n", re.DOTALL)
_TITLE_KEY = re.compile(r"""^title *[:=] *["']?(.+?)["']?$""", re.MULTILINE)
_DATE_KEY = re.compile(
    r"""^(?:ms\.|pub|publish_?)?(?:date|lastmod|(?:date_?|last_?)?(?:published|updated|modified)(?:_?(?:at|date))?)"""
    r""" *[:=] *["']?(.+)""",
    re.MULTILINE | re.IGNORECASE,
)

_INDENTED_CODE = re.compile(r"(?: {4}|\t)\s*+(?![-*+] |\d+\. )")
_HEADING = re.compile(r"(#{1,6}) +(.{1,300})")
_CODE_OR_TARGET = re.compile(r"(`[^`]*`)|(\]\(|^ {0,3}\[(?!\^)[^\[\]]+\]: +(?=[./]))([^\s()<>#][^\s()<>]*+)")
_NAMED_ANCHOR = re.compile(r"""\{ ?#([\w.:-]++) ?\}|<\w++ (?:id|name)=["']([^"'<>]++)""")
_NOT_IN_SLUG = re.compile(r"\]\([^()]*\)|<[^<>]*>|\{ ?#[^{}]*\}|[^\w -]")


def read_markdown(text: str, url: str, deadline: float) -> Page:
    """Links that come after the deadline stay relative, which loses less than leaving their text out."""

    def absolute(match: re.Match[str]) -> str:
        if match[1] or match[3].startswith(("https://", "http://")) or time.monotonic() > deadline:
            return match[0]
        try:
            return match[2] + urljoin(url, match[3])
        except ValueError:
            return match[0]

    front_matter = _FRONT_MATTER.match(text)
    fields = front_matter[2] if front_matter else ""
    title = next(iter(_TITLE_KEY.findall(fields)), "")
    lines: list[str] = []
    anchors: dict[str, int] = {}
    slugs: Counter[str] = Counter()
    fence, offset = "", 0
    for line in text.split("\n"):
        before, fence = fence, fence_after(line, fence)
        if line and not (before or fence or _INDENTED_CODE.match(line)):
            if "]" in line:
                line = _CODE_OR_TARGET.sub(absolute, line)
            if "{" in line or "<" in line:
                for in_braces, in_tag in _NAMED_ANCHOR.findall(line):
                    anchors.setdefault(in_braces or in_tag, offset)
            heading = _HEADING.match(line)
            if heading:
                anchors.setdefault(_slug(heading[2], slugs), offset)
                if not title and len(heading[1]) <= 2:
                    title = heading[2]
        lines.append(line)
        offset += len(line) + 1
    return Page("\n".join(lines), title, latest_date(_DATE_KEY.findall(fields)), anchors=anchors)


def _slug(heading: str, used: Counter[str]) -> str:
    """Return the anchor that GitHub gives a heading, and count it: a repeated one gets a number."""
    slug = _NOT_IN_SLUG.sub("", heading.lower()).strip().replace(" ", "-")
    used[slug] += 1
    return slug if used[slug] == 1 else f"{slug}-{used[slug] - 1}"
