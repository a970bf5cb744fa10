"""Code as it was written: undoing what highlighters add, and finding listings that are no `<pre>`."""

import re
from itertools import count

from selectolax.lexbor import LexborNode

from websearch.extract.html.hidden import is_hidden
from websearch.extract.html.tree import (
    ancestors,
    attribute,
    children,
    drop,
    element,
    is_only_child,
    neighbour,
    rows_of,
    select,
    size,
    text_of,
    words_of,
)

_OPEN, _CLOSE = "\ufdd0", "\ufdd1"  # Mark where a line's element starts and ends. Unicode keeps them for such use.
_BLOCK_TAGS = ("div", "p", "tr", "li", "pre")
_MAYBE_LINES = f"{', '.join(_BLOCK_TAGS)}, [class*=line i], [class*=row], .block, [data-line], [style*=display]"
_LINE_NAME = re.compile(r"(?<![a-z])(?<!new-)(?<!in-)(?:line|row)\d*(?!\S)|(?<!\S)block(?!\S)")
_LINE_STYLE = re.compile(r"display\s*:\s*(?:block|flex|grid|table-row)")
_MAYBE_EXTRAS = (
    "button, [hidden], [aria-hidden=true], [role=tooltip], [style*=none], [class*=line i], [class*=gutter i],"
    " [class*=ln], [class*=select], [class*=popup], [class*=tooltip], [class*=copy i], .hidden"
)
_GUTTER_NAME = re.compile(r"\b(?:gutter|lnt?|line-?(?:nos?|nr|num\w*)|lines-num|blob-num|select-none|unselectable)\b")
_POPUP_NAME = re.compile(r"\b(?:popup-container|tooltip-?(?:text|content)|copy-?(?:button|btn|code)?)(?!\S)")
_CODE_NAME = re.compile(r"\b(?:code|source|fragment|highlight|syntax\w*|cm-content|view-lines|line-contents?)\b")
# Not Sphinx's `highlight-NAME`: it puts a project's default language on shell commands and output too.
_LANGUAGE = re.compile(r"(?<!\S)(?:language-|lang-|highlight-source-|brush:\s*)([\w+#-]+)")
_LANGUAGE_NAME = re.compile(r"[\w+#-]{1,20}")
_NO_LANGUAGES = ("default", "none", "text", "plaintext", "undefined", "auto", "container", "wrapper")
_BARE_LINES = ".line, .cm-line, .view-line, .code-line, .token-line, .CodeMirror-line"
_MAYBE_LISTINGS = (
    ":is(code, tt, samp):has(br), code:has(> div, > .line), code[class*=block], code[style*=pre], .CodeMirror-code"
)
_DIGITS = re.compile(r"[\d\s.:|]*")


def repair_code_blocks(body: LexborNode) -> None:
    for table in body.css("table"):
        _from_table(table)
    _from_bare_lines(body)
    inner = {pre.mem_id for pre in body.css("pre pre")}
    for pre in body.css("pre"):
        if pre.mem_id not in inner:
            _repair(pre)
    for code in select(body, "code:has(pre), tt:has(pre)"):
        code.unwrap()


def _from_table(table: LexborNode) -> None:
    """Numbers in the first cells and code in the last: a row for each line, or one row for all."""
    rows = rows_of(table)
    if not rows or len(cells := children(rows[0])) < 2 or not _DIGITS.fullmatch(cells[0].text()):
        return
    number, code = cells[0], cells[-1]
    pre = code.css_first("pre")
    is_gutter = _GUTTER_NAME.search(_names(number)) or number.css_first("[data-line-number]")
    if not (is_gutter or (pre and size(pre) == size(code) and size(number))):
        return
    lines = [cells for cells in map(children, rows) if cells]
    if not all(_DIGITS.fullmatch(cell.text()) for cells in lines for cell in cells[:-1]):
        return
    if len(lines) == 1 and pre:
        table.replace_with(pre)
        return
    texts = (_code_of(cells[-1]).strip("\n") for cells in lines)
    table.replace_with(_listing(table, "\n".join(texts), _language(table)))


def _from_bare_lines(body: LexborNode) -> None:
    parents = (line.parent for line in select(body, _BARE_LINES) if line.tag in ("div", "pre"))
    holders = {parent.mem_id: parent for parent in parents if parent and _CODE_NAME.search(_names(parent))}
    for node in select(body, _MAYBE_LISTINGS):
        if node.css_first("br, div, .line") or "\n" in node.text().strip():
            holders[node.mem_id] = node
    for node in body.css("div[style*=monospace][style*=white-space]"):
        if re.search(r"white-space\s*:\s*pre", attribute(node, "style")):
            holders[node.mem_id] = node
    for holder in holders.values():
        outside = not any(node.tag == "pre" or node.mem_id in holders for node in ancestors(holder))
        if outside and holder.tag != "pre" and len(holder.css("pre")) != 1:
            holder.replace_with(_listing(holder, _code_of(holder), _language(holder)))


def _repair(pre: LexborNode) -> None:
    language = _language(pre)
    label = _take_labels(pre) if children(pre) else ""
    if re.fullmatch(r"[\w+#-]{1,12}", label):
        language = language or label.lower()
    elif label:
        pre.insert_before(element(pre, "p", label))
    code = _code_of(pre)
    _drop_numbers_beside(pre, code.strip("\n").count("\n") + 1)
    if code.strip():
        pre.replace_with(_listing(pre, code, language), move=True)
    else:
        drop(pre)


def _take_labels(pre: LexborNode) -> str:
    """Removes the blocks and links around the one `<code>` that holds a listing. Returns what the blocks said."""
    if len(codes := pre.css("code")) != 1 or size(code := codes[0]) == size(pre):
        return ""
    labels = []
    while code.mem_id != pre.mem_id and (parent := code.parent):
        if parent.text(deep=False).strip():
            break
        for other in children(parent):
            is_label = other.tag not in ("span", "b", "i", "em", "strong", "samp", "kbd", "var")
            if other.mem_id != code.mem_id and (is_label or re.search("lang|label|title|header", _names(other))):
                if size(other) > 80 or _LINE_NAME.search(_names(other)):
                    continue
                drop(other)
                other.strip_tags(["a", "button"])
                if other.tag not in ("a", "button") and not _DIGITS.fullmatch(other.text()):
                    labels.append(text_of(other))
        code = parent
    return " ".join(labels)


def _code_of(holder: LexborNode) -> str:
    code = _code_in_markup(holder) if children(holder) else holder.text()
    return code.replace("\xa0", " ").replace("\u200b", "")


def _code_in_markup(holder: LexborNode) -> str:
    for node in select(holder, _MAYBE_EXTRAS):
        if node.mem_id != holder.mem_id and _is_extra(node):
            drop(node)
    for br in holder.css("br"):
        br.replace_with("\n")
    for line in _lines(holder):
        line.insert_before(_OPEN)
        line.insert_after(_CLOSE)
    code = _with_line_breaks(holder.text())
    numbers = _unmarked_numbers(holder, code)
    if numbers:
        code = "\n".join(line.lstrip()[len(number) :] for line, number in zip(code.split("\n"), numbers, strict=True))
    return code


def _is_extra(node: LexborNode) -> bool:
    names, style = _names(node), attribute(node, "style")
    if node.tag == "button" or attribute(node, "role") == "tooltip" or _POPUP_NAME.search(names):
        return True
    if _GUTTER_NAME.search(names) or "user-select" in style or attribute(node, "aria-hidden") == "true":
        return bool(_DIGITS.fullmatch(text := node.text()) and text.strip())
    return is_hidden(node) and not node.css_first("code, pre") and not _LINE_NAME.search(names)


def _lines(holder: LexborNode) -> list[LexborNode]:
    """The elements that CSS or their tag shows as a line each."""
    lines = []
    for node in select(holder, _MAYBE_LINES):
        is_named = _LINE_NAME.search(_names(node)) or "data-line" in node.attrs or node.tag in ("tr", "li")
        is_block = node.tag in _BLOCK_TAGS or _LINE_STYLE.search(attribute(node, "style"))
        is_cell = node.tag == "div" and node.parent and node.parent.tag == "td" and is_only_child(node)
        if node.mem_id != holder.mem_id and not is_cell and (is_named or (is_block and node.text())):
            lines.append(node)
    if lines or "\n" in holder.text().strip():
        return lines
    # Lines under any name: nothing but like elements, which hold tokens where a token would hold text.
    while len(parts := children(holder)) == 1:
        holder = parts[0]
    alike = len({(part.tag, attribute(part, "class")) for part in parts}) == 1 and not holder.text(deep=False)
    return parts if alike and all(part.tag == "code" or children(part) or not part.text() for part in parts) else []


def _with_line_breaks(text: str) -> str:
    if _OPEN not in text:
        return text
    text = re.sub(f"([{_OPEN}{_CLOSE}])\\1+", r"\1", text)
    text = re.sub(f"\n?{_CLOSE}(?:\n?[ \t]*(?={_OPEN})|\n)?", "\n", text)
    return re.sub(f"(?<=[^\n{_OPEN}]){_OPEN}", "\n", text).replace(_OPEN, "").removesuffix("\n")


def _unmarked_numbers(holder: LexborNode, code: str) -> list[str]:
    """Lines that count upwards, each number an element, and one of them run into a word."""
    first = re.match(r"\s*(\d{1,6})", code)
    if not first or not re.search(r"^ *\d+[^\W\d]", code, re.MULTILINE):
        return []
    lines = code.rstrip("\n").split("\n")
    numbers = [str(number) for number, _ in zip(count(int(first[1])), lines)]
    if len(lines) < 2 or not all(line.lstrip().startswith(number) for line, number in zip(lines, numbers, strict=True)):
        return []
    if not {text_of(node) for node in holder.css("span, a, div, td")}.issuperset(numbers):
        return []
    return numbers + [""] * (code.count("\n") + 1 - len(lines))


def _drop_numbers_beside(pre: LexborNode, lines: int) -> None:
    numbers = "".join(map(str, range(1, lines + 1)))
    for node in filter(None, (pre, pre.parent)):
        for other in (neighbour(node, "prev"), neighbour(node, "next")):
            # Output that follows its program may count too, so only a gutter's name or place gives it away.
            if other and ((lines > 1 and other.tag in ("div", "span", "ul")) or _GUTTER_NAME.search(_names(other))):
                digits = "".join(other.text().split())
                if digits == numbers and (not other.css_first("pre") or other != neighbour(node, "next")):
                    drop(other)


def _language(node: LexborNode) -> str:
    near = [node.css_first("code"), node, node.parent, node.parent and node.parent.parent]
    for each in filter(None, near):
        attributes = each.attributes
        language = attributes.get("data-language") or attributes.get("data-lang")
        if not language:
            named = _LANGUAGE.search(attributes.get("class") or "")
            language = named[1] if named else ""
        if language and _LANGUAGE_NAME.fullmatch(language):
            return "" if language in _NO_LANGUAGES else language
    return ""


def _listing(beside: LexborNode, code: str, language: str) -> LexborNode:
    pre, inner = beside.parser.create_node("pre"), element(beside, "code", code.strip("\n"))
    if language:
        inner.attrs["class"] = f"language-{language}"
    # The highlighter's elements go, so the listing answers to their ids.
    names = [node.id or attribute(node, "name") for node in select(beside, "[id], a[name]")]
    if names:
        pre.attrs["id"] = " ".join(names)
    pre.insert_child(inner, move=True)
    return pre


def _names(node: LexborNode) -> str:
    return words_of(attribute(node, "class"))
