"""The latest date on which a page says that it was written or changed."""

import re
from collections.abc import Iterator
from typing import Any

from selectolax.lexbor import LexborHTMLParser

from websearch.common import jsons
from websearch.extract.dates import latest_date
from websearch.extract.html.tree import attribute, select

_META_NAME = re.compile(
    r"(?:(?:article|og|dc|dcterms|ms|citation|sailthru|parsely)[:._-])?"
    r"(?:(?:date|last)[._-]?)?(?:date|pub|publish|published|publication|modified|updated?|revised|created|issued)"
    r"(?:[._-]?(?:time|date|at))?",
    re.IGNORECASE,
)
_JSON_KEYS = ("dateModified", "datePublished", "dateCreated", "uploadDate")
# Under any other key, JSON-LD describes something else: a related article, an image, a reader's comment.
_OWN_PARTS = ("@graph", "mainEntity", "mainEntityOfPage", "acceptedAnswer", "suggestedAnswer")
_OTHER_TYPES = {"WebSite", "Organization", "Person", "ImageObject", "Comment", "Review"}
_CHANGED = "[itemprop~=dateModified], time.updated, time.dt-updated, time[class*=modified]"
_MEANS_CHANGE = re.compile("updated|modified", re.IGNORECASE)
_PUBLISHED = "[itemprop~=datePublished], article time, time[pubdate], time.published, time.dt-published"
_IN_WORDS = re.compile(
    r"ast (?:[Uu]pdated?|[Mm]odified|[Ee]dited|[Rr]evised)(?:<[^<>]{0,200}>|[\s:]|&nbsp;|on\b){1,20}+([^<]{8,40})"
)


def stated_date(document: LexborHTMLParser, html: str) -> str:
    """Return the date as YYYY-MM-DD, or an empty string if the page states none."""
    statements: list[str] = []
    first_of_kind: dict[bool, str] = {}
    assert document.root
    for node in select(document.root, f"meta[content], script[type*='ld+json'], {_CHANGED}, {_PUBLISHED}"):
        name = attribute(node, "property") or attribute(node, "name") or attribute(node, "http-equiv")
        if node.tag == "script":
            statements += _in_json(jsons.loads(node.text(), strict=False))
        elif node.tag == "meta" and name:
            if _META_NAME.fullmatch(name):
                statements.append(attribute(node, "content"))
        elif node.tag != "meta" or attribute(node, "itemprop").startswith("date"):
            # Later ones belong to comments, or to teasers of other pages.
            is_change = bool(_MEANS_CHANGE.search(attribute(node, "itemprop") + attribute(node, "class")))
            date = latest_date([attribute(node, "content") or attribute(node, "datetime") or node.text()])
            if date:
                first_of_kind.setdefault(is_change, date)
    # A page that says it more than once is a list of other things.
    in_words = {latest_date([words]) for words in _IN_WORDS.findall(html)} - {""}
    if len(in_words) == 1:
        statements += in_words
    return latest_date([*statements, *first_of_kind.values()])


def _in_json(data: Any) -> Iterator[str]:
    things = [data]
    while things:
        thing = things.pop()
        if isinstance(thing, list):
            things += thing
        elif isinstance(thing, dict) and _OTHER_TYPES.isdisjoint(jsons.strings(thing.get("@type"))):
            for key in _JSON_KEYS:
                yield from jsons.strings(jsons.dig(thing, key, "@value") or thing.get(key))
            things += (thing.get(key) for key in _OWN_PARTS)
