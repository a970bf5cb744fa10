"""Where a Markdown code fence opens and closes, one line at a time."""

import re

CODE_INDENT = 4
# Indentation, quotation marks and list markers: all that can stand before a line's content.
LINE_PREFIX = re.compile(r"(?:[ \t>]|(?:[-+*]|\d{1,9}[.)])(?=[ \t]))*+")
_OPENING = re.compile(r"(`{3,}+)[^`]*|(~{3,}+).*", re.DOTALL)


def fence_after(line: str, fence: str = "") -> str:
    """Return the fence that is open after `line`, given the one that was open before it.

    A fence is the line that would close it, indented or quoted as its opening was. It is empty outside code.
    """
    if not fence and "```" not in line and "~~~" not in line:
        return ""
    prefix, content = _split(line)
    if not fence:
        opening = _OPENING.fullmatch(content)
        return re.sub(r"[^>\t]", " ", prefix) + (opening[1] or opening[2]) if opening else ""
    fence_prefix, marks = _split(fence)
    if ">" in fence_prefix and ">" not in prefix:  # The code ends with its quotation.
        return fence_after(line)
    closes = (
        content.startswith(marks)
        and not content.strip(marks[0])
        and "".join(prefix.split()) == "".join(fence_prefix.split())
        and len(prefix.expandtabs(CODE_INDENT)) < len(fence_prefix.expandtabs(CODE_INDENT)) + CODE_INDENT
    )
    return "" if closes else fence


def fenced(code: str, language: str = "") -> str:
    """Return `code` as a block, within a fence that nothing in it can close."""
    longest = max(map(len, re.findall("`+", code)), default=0)
    fence = "`" * max(3, longest + 1)
    return f"{fence}{language}\n{code}\n{fence}"


def _split(line: str) -> tuple[str, str]:
    prefix = LINE_PREFIX.match(line)
    assert prefix
    return prefix[0], line[prefix.end() :].strip()
