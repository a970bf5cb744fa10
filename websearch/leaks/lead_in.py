"""Whether the sentence that leads to a call says that it is an example.

The rule is narrow on purpose. A real call that is missed loses the search, while an example that is run does little
harm. So the sentence must have a word for an example, and present it rather than go looking for one.
"""

import re

LONGEST = 300  # Of the text that is looked at.

_SENTENCE_END = re.compile(r"(?<!e\.g)(?<!i\.e)[.!?][*_]*\s+|[。！？]\s*|\n\s*", re.IGNORECASE)
_CODE = re.compile(r"`[^`]*`|(?<![\w.-])[\w-]++(?:[./][a-z][\w-]+)+")  # With hosts and paths, such as example.org.

_EXAMPLE = re.compile(
    r"\b(?:examples?|sample|illustration|for instance|e\.g\.|looks? like this:"
    r"|ejemplo|exemple|beispiel|(?:на)?пример)(?!\w)|示例|例子|例如",
    re.IGNORECASE,
)
# Before the word, these make the example something that is looked for, or that the user gave.
_SEEKING = re.compile(
    r"\b(?:search|look|find|check|fetch|need|get|grab|quer|googl|(?:re)?try|your\b|suche|cherch|busc|поищ|gather)|[搜查找]",
    re.IGNORECASE,
)
# After the word, these turn to what the model does next, as in "Examples are scarce, so let me search".
_ACTING = re.compile(r"\b(?:let me|I[’'](?:ll|m)|I (?:will|need|should)|to search)\b", re.IGNORECASE)
_POINTING = re.compile(r"\b(?:here|this|below|follow\w+)\b|下面|以下|如下", re.IGNORECASE)


def announces_example(text: str) -> bool:
    """Return whether the sentence that ends the text says that what follows is an example."""
    sentence = _leading_sentence(text)
    word = _EXAMPLE.search(sentence)
    if not word:
        return False
    before, after = sentence[: word.start()], sentence[word.end() :]
    if _SEEKING.search(before) or _ACTING.search(after):
        return False
    if _POINTING.search(sentence):
        return True
    if after.rstrip("*_)").endswith((".", "!", "?", "。")):
        return False  # As in "For example, 3.13 removed cgi.", the example has already been given.
    # Amid a sentence the word is mentioned in passing, as in "There may be an example in the docs:".
    return len(before.split()) <= 2 or after.startswith(" of ") or not any(map(str.isalpha, after))


def _leading_sentence(text: str) -> str:
    """Return the last sentence, with the line before it if that introduces a list."""
    words = text.rstrip()
    ends = [found for found in _SENTENCE_END.finditer(words) if found.end() < len(words)]
    if ends and "\n" not in text[len(words) :] and words.endswith((":", "："), 0, ends[-1].start()):
        ends.pop()
    start = ends[-1].end() if ends else 0
    return " ".join(_CODE.sub("_", words[start:]).split())
