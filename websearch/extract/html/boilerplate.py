"""What surrounds a page's content. Losing content is worse than keeping boilerplate, so no name alone condemns much."""

import re
from collections import defaultdict
from enum import IntEnum
from functools import lru_cache

from selectolax.lexbor import LexborNode

from websearch.extract.html.hidden import is_hidden
from websearch.extract.html.tree import (
    HEADINGS,
    ancestors,
    attribute,
    children,
    drop,
    element,
    innermost,
    link_size,
    once_each,
    select,
    size,
    text_of,
    words_of,
)

FORM_CHARS = 1500
BYLINE_CHARS = 150
HEADLINE_CHARS = 30

_DIALOGS = "dialog, [role=dialog], [role=alertdialog], [aria-modal=true]"
_LANDMARKS = (
    "nav, footer, [role=navigation], [role=banner], [role=contentinfo], [role=search], [role=menu], [role=menubar],"
    " [role=toolbar], [role=tooltip]"
)
_CONTENT = "main, [role=main], pre, h1"
_TO_FILL_IN = "textarea, input[type=password], input[type=email], input[type=search]"
_AUTHORS = "[rel=author], [itemprop=author], a[href*=user], a[href*=member], a[href*=author], a[href*=profile]"
_TEXT = ("p", "pre", "dl", "tr", "li", *HEADINGS)
_ACTION = re.compile(
    r"\W*(?:(?:reply|quote|share|report|like|follow|flag|embed|save|permalink|parent|(?:back to )?top|copy)"
    r"(?: (?:with quote|this|post|link|comment|code))?|add a comment|(?:log|sign) ?in to \w+|click to expand)\W*",
    re.IGNORECASE,
)
_NAMEABLE = "div, ul, ol, section, aside, header, form, dl, table"
_SENTENCE = re.compile(r"[^\W\d]{2} \w+ \w+ \w+[\"”’)]?[.!?](?:\s|$)|[。！？]")


class Suspicion(IntEnum):
    """What an element's name says about it."""

    NONE = 0
    CONTENTS = 1  # Boilerplate if it lists this page's headings. A list of other pages may be all that a chapter has.
    MENU = 2  # Boilerplate if it is mostly links: in a book, a sidebar is content.
    WIDGET = 3  # Boilerplate, unless it has sentences of its own.
    NOTICE = 4  # Boilerplate, unless it is much of the page.


_NAMES = {
    Suspicion.NOTICE: re.compile(
        r"\b(?:(?:cookies?|consent|gdpr)-*(?:banner|bar|notice|consent|popup|modal|dialog|law|wall|message)"
        r"|onetrust|(?:cybot-?)?cookiebot|navheader|navfooter)\b"
        r"|(?<!\S)(?:(?:site|page|global|main)?-*footer|newsletter(?:-signup|-form)?|advert|advertisement|ads)(?!\S)"
        r"|\b(?:(?:message|user|forum)-*|post|\d+-)signature$|^sig\d+$"  # A bare "signature" may be a function's.
    ),
    Suspicion.WIDGET: re.compile(
        r"\b(?:footer|newsletter|advert|advertisement|ads|share|sharing|social|toolbar|dropdown|popover|modal|login"
        r"|breadcrumbs?|pagination|pager|reactions?|popup|feedback|flair"
        r"|(?:user|member|author|poster)-*(?:extras|stats))\b"
    ),
    Suspicion.MENU: re.compile(r"nav|menu|sidebar|related|header|banner|\b(?:similar|recommend\w*|actions)\b"),
    Suspicion.CONTENTS: re.compile(r"\btoc\b|table-of-contents"),
}
_NEGATED = re.compile(r"\b(?:no|not|non|has|with|without|hide|show)-")


def drop_landmarks(body: LexborNode) -> None:
    """What the page itself declares to be no content."""
    most = size(body) * 0.9
    for node in select(body, _DIALOGS):
        if not node.css_first("main, [role=main], pre") and size(node) < most:
            drop(node)
    for node in select(body, _LANDMARKS):
        is_attribution = node.tag == "footer" and node.parent and node.parent.tag in ("blockquote", "figure")
        if not (is_attribution or node.css_first(_CONTENT)) and size(node) < most:
            _drop_but_byline(node)
    for form in body.css("form"):
        if form.css_first(_TO_FILL_IN) and not form.css_first(_CONTENT) and size(form) < min(FORM_CHARS, most / 4):
            drop(form)


def drop_boilerplate(body: LexborNode) -> None:
    _drop_named(body)
    _drop_before_title(body)
    _drop_around_content(body)
    _drop_buttons(body)
    _drop_repeated_actions(body)


def _drop_but_byline(node: LexborNode) -> None:
    """A post's header is all links, but who wrote it and when tells whether it still holds."""
    if len(times := node.css("time")) == 1 and size(node) < BYLINE_CHARS:
        author = next((link for link in select(node, _AUTHORS) if size(link) > 1 and not link.css_first("time")), None)
        node.insert_before(element(node, "p", " ".join(map(text_of, filter(None, (author, *times))))))
    drop(node)


def _drop_named(body: LexborNode) -> None:
    total, to_skip = size(body), 0
    for node in select(body, _NAMEABLE):
        if to_skip:
            to_skip -= 1
            continue
        names, tag = attribute(node, "class"), node.tag
        # A section's id repeats its heading, and that may well be "Cookie banner".
        if tag != "section" and "sect" not in names and node.id:
            names += f" {node.id}"
        suspicion = max(map(_suspicion, names.split()), default=Suspicion.NONE)
        if tag in ("aside", "header"):
            suspicion = suspicion or Suspicion.MENU
        if suspicion and _is_boilerplate(node, suspicion, total):
            to_skip = len(select(node, _NAMEABLE)) - 1  # Its descendants go with it, and come next in the list.
            _drop_but_byline(node)


@lru_cache(16_384)
def _suspicion(name: str) -> Suspicion:
    name = words_of(name[:100])
    matches = (suspicion for suspicion, pattern in _NAMES.items() if pattern.search(name))
    return Suspicion.NONE if _NEGATED.search(name) else next(matches, Suspicion.NONE)


def _is_boilerplate(node: LexborNode, suspicion: Suspicion, total: int) -> bool:
    if node.css_first(_CONTENT) or (chars := size(node)) >= total * 0.9:
        return False
    if not chars:
        return True
    if suspicion is Suspicion.CONTENTS:
        return len(node.css("a[href^='#']")) > len(node.css("a[href]")) / 2 and link_size(node) > chars / 2
    if link_size(node) > chars / 2:
        return suspicion is not Suspicion.MENU or not (_is_entry_title(node) or _has_data_table(node, chars))
    if suspicion is Suspicion.NOTICE:
        return chars < total / 3 or chars < 500
    return suspicion is Suspicion.WIDGET and chars < total / 3 and not _has_sentence(node)


def _is_entry_title(node: LexborNode) -> bool:
    """The linked title of an entry in a list of articles."""
    if len(links := node.css("a[href]")) == 1 and size(links[0]) > HEADLINE_CHARS:
        return True
    return bool(node.parent and node.parent.tag == "article" and node.css_first("h2, h3"))


def _has_data_table(node: LexborNode, chars: int) -> bool:
    return any(size(table) > chars / 2 for table in node.css("table") if table.css_first("th + th"))


def _has_sentence(node: LexborNode) -> bool:
    return bool(_SENTENCE.search(node.text(separator=" ")))


def _drop_before_title(body: LexborNode) -> None:
    """Content starts at the title, if that is near the top. Links and hidden things before it are no part of it."""
    title = body.css_first("h1")
    if not title:
        return
    before = []
    for node in (title, *ancestors(title)):
        other = node.prev
        while other:
            if other.is_element_node and (chars := size(other)):
                before.append((other, chars))
            other = other.prev
    if before and sum(chars for _, chars in before) < size(body) / 3:
        for node, chars in before:
            if (is_hidden(node) or link_size(node) > chars / 2) and not node.css_first(_CONTENT):
                _drop_but_byline(node)


def _drop_around_content(body: LexborNode) -> None:
    """Follows the branch that holds the content down from the body, and drops the links and labels beside it."""
    main = max(select(body, "main, [role=main]"), key=size, default=None)
    to_main = {node.mem_id for node in (main, *ancestors(main))} if main else set()
    node, total = body, size(body)
    while parts := [(part, size(part)) for part in children(innermost(node))]:
        branch, most = max(parts, key=lambda part: (part[0].mem_id in to_main, part[1]))
        is_declared = branch.mem_id in to_main
        is_text = node.tag == "article" or any(part.tag in _TEXT for part, _ in parts)
        if not is_declared and (is_text or most < max(total / 2, 500)):
            return
        is_after = False
        for part, chars in parts:
            if part.mem_id == branch.mem_id:
                is_after = True
            elif 0 < chars <= total * 0.9 and not part.css_first(_CONTENT) and not _is_peer(part, branch):
                # Links may be what the page is for: a large share of its main part, or one more section.
                is_listing = chars > most / 3 and (is_after or bool(main))
                if not is_declared and (is_listing or (is_after and _is_section(part, branch))):
                    continue
                if link_size(part) > chars / 2 or (is_declared and most > 500 and not _has_sentence(part)):
                    drop(part)
        node = branch


def _is_peer(part: LexborNode, branch: LexborNode) -> bool:
    names = attribute(branch, "class")
    return (part.tag, attribute(part, "class")) == (branch.tag, names) and bool(names or part.tag != "div")


def _is_section(part: LexborNode, branch: LexborNode) -> bool:
    heading = part.css_first(", ".join(HEADINGS))
    if not heading:
        return False
    if part.tag == branch.tag and (part.tag == "section" or not (part.attributes or branch.attributes)):
        return True
    return any(attribute(other, "class") == attribute(heading, "class") for other in branch.css(heading.tag or ""))


def _drop_buttons(body: LexborNode) -> None:
    has_own_text = once_each(lambda node: bool(node.text(deep=False).strip()))
    for button in body.css("button"):
        parent = button.parent
        if parent and (parent.tag in HEADINGS or has_own_text(parent)):  # It is part of a heading or a sentence.
            continue
        text = text_of(button)
        if len(text) < 25 and not text.endswith("?") and not button.css_first("h2, h3, h4"):
            drop(button)


def _drop_repeated_actions(body: LexborNode) -> None:
    """Such as "Reply" and "Share" under each post."""
    actions = defaultdict(list)
    has_own_words = once_each(lambda node: bool(re.search(r"\w", node.text(deep=False))))
    for link in body.css("a"):
        text, parent = link.text(strip=True)[:40], link.parent
        if parent and _ACTION.fullmatch(text):
            is_in_text = parent.tag in ("td", "dt", "code", *HEADINGS) or has_own_words(parent)
            if not (is_in_text or link.css_first("code")):
                actions[text].append(link)
    for links in actions.values():
        if len(links) > 2:
            for link in links:
                drop(link)
