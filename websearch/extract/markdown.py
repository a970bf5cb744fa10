"""A page that a site sent as Markdown. It is kept as written, but for links that need its URL."""

import re
from urllib.parse import urljoin

from websearch.common.fences import fence_after
from websearch.extract.model import Page

_FRONT_MATTER = re.compile(r"---\n(.*?)\n---\n", re.DOTALL)
_TITLE_KEY = re.compile(r"""^title: *["']?(.+?)["']?$""", re.MULTILINE)
_DATE_KEY = re.compile(r"""^(?:date|published): *["']?(\d{4}-\d\d-\d\d)""", re.MULTILINE)

_INDENTED_CODE = re.compile(r"(?: {4}|\t)\s*+(?![-*+] |\d+\. )")
_HEADING = re.compile(r"#{1,2} +(.+)")
_CODE_OR_TARGET = re.compile(r"(`[^`]*`)|(\]\(|^ {0,3}\[(?!\^)[^\[\]]+\]: +(?=[./]))([^\s()<>#][^\s()<>]*+)")


def read_markdown(text: str, url: str) -> Page:
    def absolute(match: re.Match[str]) -> str:
        try:
            return match[1] or match[2] + urljoin(url, match[3])
        except ValueError:
            return match[0]

    front = match[1] if (match := _FRONT_MATTER.match(text)) else ""
    title, date = (match[1] if (match := key.search(front)) else "" for key in (_TITLE_KEY, _DATE_KEY))
    lines, fence = text.split("\n"), ""
    for at, line in enumerate(lines):
        before, fence = fence, fence_after(line, fence)
        if not (before or fence or _INDENTED_CODE.match(line)):
            lines[at] = _CODE_OR_TARGET.sub(absolute, line) if "]" in line else line
            if not title and (heading := _HEADING.match(line)):
                title = heading[1]
    return Page("\n".join(lines), title, date)
