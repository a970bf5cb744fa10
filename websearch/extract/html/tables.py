"""Fitting tables to Markdown, whose rows are each one line and all of one width."""

import re
from bisect import bisect_left

from selectolax.lexbor import LexborNode

from websearch.common.text import shorten
from websearch.extract.html.tree import attribute, children, drop, element, rows_of, select, size, text_of

_NUMBER = re.compile(r"\s*\+?([0-9]{1,9})")
_MAX_COLUMN_NAME = 60
_MAX_COLUMNS = 1000  # As in browsers.
# A table is not padded with more than this many empty cells for each of its own, unless it is small.
_MAX_PADDING, _SMALL_GRID = 4, 400


def fit_tables(body: LexborNode) -> None:
    for table in body.css("table"):
        if _is_layout(table):
            _unpack(table)
            continue
        rows = [children(row) for row in rows_of(table)]
        has_spans = table.css_first("[colspan], [rowspan]")
        width = _narrow(rows) if has_spans else max(map(len, rows), default=0)
        if width * len(rows) > max(_SMALL_GRID, (1 + _MAX_PADDING) * sum(map(len, rows))):
            _as_lines(table, rows)


def _is_layout(table: LexborNode) -> bool:
    """A Markdown cell is one line, which would flatten headings, code and paragraphs."""
    if attribute(table, "role") == "presentation" or table.css_first("td h1, td h2, td h3"):
        return True
    if any("\n" in pre.text() for pre in table.css("pre")):
        return True
    if table.css_first("th"):
        return False
    rows = rows_of(table)
    if len(rows) == 1 or all(sum(bool(size(cell)) for cell in children(row)) < 2 for row in rows):
        return True
    return len(select(table, "table, pre, blockquote")) > 1


def _narrow(rows: list[list[LexborNode]]) -> int:
    """Take out the columns in which no cell starts, as a browser gives them no width. Return how many are left."""
    starts: set[int] = set()
    wide: list[tuple[LexborNode, int, int]] = []
    from_above: dict[int, tuple[int, int]] = {}  # By a tall cell's first column: its end, and the row after its last.
    for number, cells in enumerate(rows):
        column = 0
        for cell in cells:
            while column < _MAX_COLUMNS and column in from_above and from_above[column][1] > number:
                column = from_above[column][0]
            end, height = column + _span(cell, "colspan"), _span(cell, "rowspan")
            starts.add(column)
            if end > column + 1:
                wide.append((cell, column, end))
            if height > 1:
                from_above[column] = (end, number + height)
            column = end
    columns = sorted(starts)
    for cell, start, end in wide:
        cell.attrs["colspan"] = str(bisect_left(columns, end) - bisect_left(columns, start))
    return len(columns)


def _span(cell: LexborNode, name: str) -> int:
    digits = _NUMBER.match(attribute(cell, name))
    return max(int(digits[1]), 1) if digits else 1


def _as_lines(table: LexborNode, rows: list[list[LexborNode]]) -> None:
    """Write each row as a paragraph, with only the cells that it has."""
    for cells in rows:
        for cell in cells[1:]:
            cell.insert_before(" | ")
        if cells:
            cells[0].insert_before(element(table, "p", ""))
        for cell in cells:
            cell.unwrap(delete_empty=True)
    _unwrap(table)


def _unpack(table: LexborNode) -> None:
    """Turn each cell into a block, under the name of its column if there is one."""
    rows = [children(row) for row in rows_of(table)]
    has_header = len(rows) > 1 and all(cell.tag == "th" for cell in rows[0]) and len(set(map(len, rows))) == 1
    names = [text_of(cell) for cell in rows[0]] if has_header else []
    if names and max(map(len, names)) <= _MAX_COLUMN_NAME:
        for cell in rows.pop(0):
            drop(cell)
    for cells in rows:
        for cell, name in zip(cells, names, strict=False):
            if name and name != text_of(cell) and size(cell) and cell.first_child:
                cell.first_child.insert_before(f"{shorten(name, _MAX_COLUMN_NAME)}: ")
        for cell in cells:
            cell.insert_before(element(cell, "p", ""))
            cell.unwrap(delete_empty=True)
    _unwrap(table)


def _unwrap(table: LexborNode) -> None:
    """Take away a table's rows, groups and frame, once its cells are gone."""
    for node in (*rows_of(table), *children(table)):
        node.unwrap(delete_empty=True)
    table.insert_after(element(table, "p", ""))
    table.unwrap(delete_empty=True)
