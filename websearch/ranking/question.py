"""What passages are ranked against, and what its wording asks for."""

import re
from typing import NamedTuple

_WORD = re.compile(r"[^\W_]+")
_FEWEST_NEW_WORDS = 3
_WORD_START = re.compile(r"[\u3040-\ud7af]{1,2}|([^\W_]{1,5})[^\W_\u3040-\ud7af]*")
_NEWEST = re.compile(
    r"\b(?:latest|newest|what(?:['’]?s| is| has) (?:new|changed)|new (?:features|release|version)"
    r"|recent (?:change|update)|(?:current|last|stable|recent) (?:\S+ ){0,2}(?:version|release)"
    r"|change ?log|release notes|neueste|dernière|[uú]ltima|последн)|最新|최신",
    re.IGNORECASE,
)
_LINKS = re.compile(r"\b(?:(?:hyper)?links?|urls?|hrefs?|downloads?)\b", re.IGNORECASE)
# "Summarise" in other languages, whose remaining words cannot be told from a subject here.
_FOREIGN_SUMMARY = re.compile(
    r"总结|總結|概括|概述|摘要|全文|要約|まとめ|요약|zusammen(?:fass|\W*$)|résum|\bresum(?:en|ir|o|a)\b|riass|кратко",
    re.IGNORECASE,
)
_WHOLE_PAGE = re.compile(r"sum|summar\w+|overview|gist|tl|tldr|recap|outline|entire|whole|full|everything|translate")
# Words that any request to read a page may hold.
_GENERAL = """
    a about all an and any are as at be brief briefly bullet by can complete comprehensive concise contain contains
    content contents cover covered covers describe detail detailed details discuss discussed do doc docs document
    documentation does dr english essential examples explain extract fetch few find for from get give here highlights
    i idea ideas important in include including info information into is it its key list main major me most my need of
    on page paper paragraph please point points post provide quick raw read readme relevant return s say says section
    sections sentence sentences short show site takeaways tell text that the their them there these this three to top
    topic topics up url us verbatim want web webpage website what with you article blog five two
"""
_GENERAL_WORDS = frozenset(_GENERAL.split())


class Question(NamedTuple):
    query: str
    keywords: str = ""  # Words that are likely to stand in the answer.

    @property
    def has_helpful_keywords(self) -> bool:
        """Whether the keywords say something that the query does not. Small models tend to repeat the query."""
        return len(_word_starts(self.keywords) - _word_starts(self.query)) >= _FEWEST_NEW_WORDS

    @property
    def asks_for_newest(self) -> bool:
        return bool(_NEWEST.search(self.query))

    @property
    def asks_for_links(self) -> bool:
        return bool(_LINKS.search(self.query))

    def names_a_subject(self, title: str) -> bool:
        """Whether it asks for something in particular from the page with that title, as "sum this up" does not."""
        if self.asks_for_newest:
            return True
        if _FOREIGN_SUMMARY.search(self.query):
            return False
        words = set(_WORD.findall(self.query.lower())) - _GENERAL_WORDS
        whole_page = set(filter(_WHOLE_PAGE.fullmatch, words))
        if whole_page:
            words -= whole_page | set(_WORD.findall(title.lower()))
        return bool(words)


def _word_starts(text: str) -> set[str]:
    """Return the first letters of each word, so that its forms count as one. Two CJK characters count as a word."""
    return {word[1] or word[0] for word in _WORD_START.finditer(text.lower())}
