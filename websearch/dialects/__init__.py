"""Wire formats, without I/O."""

from websearch.dialects.anthropic import Anthropic
from websearch.dialects.base import Dialect
from websearch.dialects.chat import Chat
from websearch.dialects.responses import Responses

DIALECTS: dict[str, Dialect] = {dialect.name: dialect for dialect in (Anthropic(), Chat(), Responses())}


def for_path(path: str) -> Dialect | None:
    for dialect in DIALECTS.values():
        if dialect.serves(path):
            return dialect
    return None


def counting_at(path: str) -> Dialect | None:
    return next((dialect for dialect in DIALECTS.values() if dialect.counts_tokens_at(path)), None)
