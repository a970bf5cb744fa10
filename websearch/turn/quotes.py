"""Telling a call that the model repeats from something it has read, and so does not mean to make."""

import json
import re
from collections.abc import Iterable

_LINE_NUMBER = r"(?>(?:[^\w\n]{0,8}\d{1,9}[\t→|:]?)?[ \t]*)"  # As tools that read files put it before each line.


def is_quoted(markup: str, sources: Iterable[str]) -> bool:
    """Whether `markup` stands in one of the texts, be it with numbered lines, another indentation or inside JSON."""
    lines = [line.strip() for line in markup.strip().splitlines()]
    if not lines:
        return False
    in_json = json.dumps(markup.strip(), ensure_ascii=False)[1:-1]
    longest = max(lines, key=len)
    for source in sources:
        if in_json in source:
            return True
        if longest in source and re.search(rf"[ \t\r]*\n{_LINE_NUMBER}".join(map(re.escape, lines)), source):
            return True
    return False
