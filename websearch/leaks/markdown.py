"""Follows enough Markdown to tell where a call would be an example: in code, or in a quotation."""

import re

from websearch.common.fences import CODE_INDENT, LINE_PREFIX, fence_after
from websearch.leaks import lead_in

_ENDS_IN_FENCE = re.compile(r"```\w*\s*\Z")
_QUOTES = {
    '"""': '"""',
    '"': '"',
    "'": "'",
    "“": "”",
    "‘": "’",
    "「": "」",
    "«": "»",
    "<code": "</code",
    "<pre": "</pre",
    "<!--": "-->",
}
_LONG_QUOTES = ('"""', "</code", "</pre", "-->")
_MARK = re.compile(r"""\\[\\`"']|`+|"{3}|["'“”‘’「」«»]|</?(?:code|pre)(?=[ >])|<!--|-->""")
_EXAMPLE_LINE_STARTS = ("~~~", "|", "#", "//")  # A fence's own line, a table row, a heading or a comment.
_BLANK_LINE = "\n\n"


class Markdown:
    """Takes text cut anywhere. Ask about the present position only where a tag starts."""

    def __init__(self) -> None:
        self.fence = ""  # As `fence_after` gives it.
        self.span = 0  # The length of the backtick run that opened a code span, which may never close.
        self._span_is_certain = False
        self._closing_quote = ""
        self._quote_spans_lines = False
        self._list_indent = 0
        self._in_paragraph = False
        self._line: list[str] = []
        self._unread = 0
        self._recent = ""  # The end of this line so far.
        self.last_words = ""  # The end of all the text so far.
        self.follows_announcement = False  # An example was announced, and only markup has followed.
        self._prefix: str | None = None
        self._line_is_example = False

    def feed(self, text: str) -> None:
        self.last_words = (self.last_words + text)[-lead_in.LONGEST :]
        *lines, rest = text.split("\n")
        for line in lines:
            self._line.append(line)
            self._end_line()
        if rest:
            self._line.append(rest)

    def in_example(self) -> bool:
        """Whether a call that starts here is surely an example. If not, an open `span` may still make it one."""
        self._read()
        return self._line_is_example or self._span_is_certain or bool(self._closing_quote)

    def announces_example(self) -> bool:
        """Whether a backslash, an opening backtick or words like "for example" come right before."""
        self._read()
        escaped = self._recent.endswith("\\") or (self._recent.endswith("`") and self.span > 0)
        goes_on = self.follows_announcement and self.last_words.rstrip().endswith((">", "}", "]"))
        self.follows_announcement = goes_on or lead_in.announces_example(self.last_words)
        return escaped or self.follows_announcement

    def awaited_mark(self) -> str:
        """What would close the code or quotation that is open here, if anything would."""
        self._read()
        return self.fence.lstrip(" \t>") or "`" * self.span or self._closing_quote.strip()

    def line_is_example(self) -> bool:
        self._read()
        return self._line_is_example

    def mid_sentence(self) -> bool:
        self._read()
        last = self._recent.rstrip()[-1:]
        return last.isalpha() or last in (",", "(")

    def hold_example_open(self) -> None:
        """The example here may run over several lines: to its closing mark, or else to the paragraph's end."""
        if self.span:
            self._span_is_certain = True
        elif not self._line_is_example:
            self._closing_quote = self._closing_quote or _BLANK_LINE
            self._quote_spans_lines = True

    def end_span(self) -> None:
        self.span = 0
        self._span_is_certain = False

    def _read(self) -> None:
        text = "".join(self._line[self._unread :])
        self._unread = len(self._line)
        if self._prefix is None:
            self._start_line(text)
        if not self._line_is_example:
            for mark in _MARK.finditer(text):
                before = text[mark.start() - 1] if mark.start() else self._recent[-1:]
                self._read_mark(mark[0], before, text[mark.end() : mark.end() + 1])
        self._recent = (self._recent + text)[-8:]

    def _start_line(self, text: str) -> None:
        start = LINE_PREFIX.match(text)
        prefix = self._prefix = start[0] if start else ""
        if ">" in self.fence and ">" not in prefix:
            self.fence = ""
        columns = prefix.expandtabs(CODE_INDENT)
        indent = len(columns) - len(columns.lstrip())
        indented = not self._in_paragraph and indent >= self._list_indent + CODE_INDENT
        quoted = ">" in prefix
        self._line_is_example = (
            bool(self.fence) or indented or quoted or text.startswith(_EXAMPLE_LINE_STARTS, len(prefix))
        )
        if self.fence or indented or (text.isspace() and text.endswith("\n")):
            return
        if prefix.strip(" \t>"):
            self._list_indent = len(columns)
            self.end_span()
        elif not self._in_paragraph:
            self._list_indent = min(self._list_indent, indent)

    def _read_mark(self, mark: str, before: str, after: str) -> None:
        if self.span:
            if len(mark.lstrip("\\")) == self.span and mark.endswith("`"):
                self.end_span()
        elif mark.startswith("`"):
            self.span = 0 if before == after == self._closing_quote != "" else len(mark)  # In a program's string.
        elif mark in "'’" and before.isalnum() and after.isalpha():
            pass  # An apostrophe.
        elif self._closing_quote:
            if mark == self._closing_quote:
                self._closing_quote, self._quote_spans_lines = "", False
        elif not (mark == "'" and (before.isalnum() or after.isdigit())) and not (mark == '"' and before.isdigit()):
            self._closing_quote = _QUOTES.get(mark, "")

    def _end_line(self) -> None:
        span_before = self.span
        self._line.append("\n")
        self._read()
        prefix = self._prefix or ""
        line = "".join(self._line)
        content = line[len(prefix) :].strip()
        fence = fence_after(line, self.fence)
        self.follows_announcement &= not content or self._quote_spans_lines  # Any line outside an example ends them.
        self._in_paragraph = bool(content) and not (self._line_is_example or fence)
        if self.fence:
            self.fence = fence
        elif fence and not (span_before == len(content) and not self.span):
            self.fence = fence
            self.end_span()
        elif self.span >= 3 and _ENDS_IN_FENCE.search(line[-32:]):
            self._span_is_certain = True  # A fence opened after text on its line.
        elif not content and not (self.span >= 3 and self._span_is_certain):
            self.end_span()
        if not content or not (self._quote_spans_lines or self._closing_quote in _LONG_QUOTES):
            self._closing_quote, self._quote_spans_lines = "", False
        self._line, self._unread, self._recent, self._prefix = [], 0, "", None


def open_fence(text: str) -> str:
    """The line that would close a code block left open at the end of the text, or "".

    It is indented or quoted as the opening fence was, since it would otherwise open another block.
    """
    markdown = Markdown()
    markdown.feed(text.removesuffix("\n") + "\n")
    return markdown.fence
