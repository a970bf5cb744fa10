"""The `site:` operators of a query, which not every engine obeys."""

import re
from typing import NamedTuple

_OPERATOR = re.compile(r"""(?<![^\s(])(-?)site:["']?([^\s()"',]+)["']?""", re.IGNORECASE)


class Sites(NamedTuple):
    """The sites that a query asks for and rules out, as entries of a domain filter."""

    wanted: tuple[str, ...]
    unwanted: tuple[str, ...]


def sites_in(query: str) -> Sites:
    operators = [(sign, site.lstrip("*.")) for sign, site in _OPERATOR.findall(query)]
    return Sites(
        tuple(site for sign, site in operators if site and not sign),
        tuple(site for sign, site in operators if site and sign),
    )


def without_operators(query: str) -> str:
    """Return the query with each wanted site as a plain word, for a provider that refuses operators."""
    words = _OPERATOR.sub(lambda operator: "" if operator[1] else operator[2], query).split()
    return " ".join(word for word in words if word != "OR")
