"""Taking out of a page's text what the model must not get: invisible characters and encoded media."""

import html
import re
import string
from dataclasses import replace
from itertools import pairwise

from websearch.common.text import printable, visible
from websearch.extract.model import Page

LEFT_OUT = "[encoded data left out]"

# The length from which base64 is left out: after `data:`, if it starts as a media file does, and in any case.
# The last is above that of a certificate or a key, which may be what a page is read for.
_IN_DATA_URL, _KNOWN_MEDIA, _ANY_BASE64 = 100, 200, 4096
_EXAMPLE_CHARS = 300  # A shorter `data:` URL that is not in base64 may be what a manual shows.
_SHORTEST_LINE = 60  # Of base64 that is wrapped.
_MEDIA_STARTS = (
    *("iVBORw0K", "/9j/", "\\/9j\\/", "R0lGOD", "UklGR", "PHN2Zy", "AAABAA"),  # PNG, JPEG, GIF, RIFF, SVG, icons
    *("JVBERi", "SUQz", "T2dnUw", "GkXfo", "d09GR", "d09GM", "UEsDB", "H4sI"),  # PDF, sound, video, fonts, archives
)
_USUAL = bytes(range(0x20, 0x7F)) + b"\n\t"
_ALPHABET = f"{string.ascii_letters}{string.digits}+/".encode()
_AS_ONE_LETTER = bytes.maketrans(_ALPHABET, b"a" * len(_ALPHABET))
# JSON and URLs escape some of its characters.
_DIGITS = r"(?:[A-Za-z0-9+/]++|\\/|\\u002[BbFf]|%2[BbFf])"
_WRAP = r"""(?:[ \t]*+\n|(?:\\r)?\\n|&\#(?:10|xA);)(?:",\s*+")?[ \t]*+"""
_NEXT_LINE = rf"{_WRAP}(?=[A-Za-z0-9+/\\]{{{_SHORTEST_LINE}}}|[A-Za-z0-9+/]++=++(?!\w))"  # A full one, or the last.
_BASE64 = re.compile(rf"{_DIGITS}++(?:{_NEXT_LINE}{_DIGITS}++)*+=*+")
_SPELLED_OUT_MEDIA = re.compile(
    r"""(data:(?:image|audio|video|font)\\?/[\w.+-]++(?:;(?!base64)[\w=-]++)*+,)"""
    r"""(?:(?:<|%3C)(?:[^\nsd]++|d(?!ata:)|(?<!/)(?<!%2F)s|s(?!vg(?:>|%3E)))*+svg(?:>|%3E)|[^\s"'()]{100,}+)"""
)
_REFERENCE = r"&\#(?:[xX]0*+[0-9a-fA-F]{1,6}+|0*+\d{1,7}+);?"
_NON_ASCII_RUN = re.compile(rf"(?:{_REFERENCE}|[^\x00-\x7f])++")
_REFERENCES = re.compile(_REFERENCE)


def cleaned(page: Page) -> Page:
    """Return the page with clean text, and with its anchors moved to match."""
    text = _clean(page.text)
    anchors = page.anchors
    if anchors and text != page.text:
        # Anchors stand at the starts of lines, so the text between two of them can be cleaned by itself.
        moved, parts, length = {}, [], 0
        for start, end in pairwise([*sorted({0, *anchors.values()}), len(page.text)]):
            moved[start] = length
            parts.append(_clean(page.text[start:end]))
            length += len(parts[-1])
        text, anchors = "".join(parts), {name: moved[offset] for name, offset in anchors.items()}
    stripped = text.lstrip("\ufeff\n")
    lead, stripped = len(text) - len(stripped), stripped.rstrip()
    anchors = {name: max(offset - lead, 0) for name, offset in anchors.items() if offset - lead < len(stripped)}
    return replace(page, text=stripped, anchors=anchors)


def without_invisible_references(text: str) -> str:
    """Drop invisible characters that are written as character references, as Markdown and XML allow."""

    def checked(run: re.Match[str]) -> str:
        if "&" not in run[0]:
            return run[0]
        decoded = _REFERENCES.sub(_character, run[0])
        shown = visible(decoded)
        return run[0] if shown == decoded else html.escape(shown, quote=False)

    return _NON_ASCII_RUN.sub(checked, text) if "&#" in text else text


def _character(reference: re.Match[str]) -> str:
    digits = reference[0].strip("&#;").lower()
    code = int(digits[1:], 16) if digits.startswith("x") else int(digits.lstrip("0") or "0")
    return chr(code) if code <= 0x10FFFF else "\ufffd"


def _clean(text: str) -> str:
    # Checking only the unusual characters is many times faster, and few pages have any that must go.
    unusual = text.encode(errors="surrogatepass").translate(None, _USUAL).decode(errors="surrogatepass")
    if printable(unusual) != unusual:
        text = printable(text)
    text = _without_base64(text)
    return _SPELLED_OUT_MEDIA.sub(lambda url: url[1] + LEFT_OUT if len(url[0]) > _EXAMPLE_CHARS else url[0], text)


def _without_base64(text: str) -> str:
    # Searching bytes for a long run of one letter is many times faster than a pattern is.
    letters = text.encode("ascii", "replace").translate(_AS_ONE_LETTER)
    parts: list[str] = []
    kept_from = end = 0
    while (start := letters.find(b"a" * _SHORTEST_LINE, end)) >= 0:
        start = _start_of_run(text, start, end)
        run = _BASE64.match(text, start)
        assert run
        end = run.end()
        if _is_media(run[0], is_data_url=text.endswith("base64,", 0, start)):
            parts += [text[kept_from:start], LEFT_OUT]
            kept_from = end
    return "".join([*parts, text[kept_from:]])


def _start_of_run(text: str, at: int, earliest: int) -> int:
    """Step back over the start of a run, if an escaped character has parted it from the rest."""
    before = text[max(at - 1000, earliest) : at]
    if not before.endswith(("\\", "%")):
        return at
    start = at - len(before) + len(before.rstrip(f"{_ALPHABET.decode()}\\%"))
    run = _BASE64.match(text, start)
    return start if run and run.end() > at else at


def _is_media(run: str, is_data_url: bool) -> bool:
    if is_data_url:
        return len(run) >= _IN_DATA_URL
    if run.startswith(_MEDIA_STARTS):
        return len(run) >= _KNOWN_MEDIA
    # Hashes and gene sequences have letters of one case.
    return len(run) >= _ANY_BASE64 and not (run.islower() or run.isupper() or run.isdigit() or run.isalpha())
