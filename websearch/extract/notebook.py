"""A Jupyter notebook as Markdown: its cells and their text output."""

import json
import re
from typing import Any

from websearch.common import jsons
from websearch.common.fences import fenced

_START = re.compile(r'\s*\{\s*"(?:cells|metadata|nbformat|nbformat_minor|worksheets)"')
_CELLS = re.compile(r'"cells"\s*:\s*\[')
_SEPARATOR = re.compile(r"[\s,]*")
_COLOUR = re.compile(r"\x1b\[[\d;]*[A-Za-z]")
_PLACEHOLDER = re.compile(r"<[\w.]+ (?:object|size|at)\b[^\n]*>")  # What Python prints for what it cannot show.
_TAG = re.compile(r"<(script|style)\b.*?(?:</\1>|\Z)|<[^<>]*>", re.DOTALL)


def notebook_as_markdown(text: str, is_whole: bool) -> str:
    """Return an empty string if `text` is no notebook. Sites serve one under any type, so its content decides."""
    if not _START.match(text) or '"cell_type"' not in text:
        return ""
    notebook = jsons.obj(jsons.loads(text)) if is_whole else {"cells": _whole_cells(text)}
    sheets = jsons.objects(notebook.get("worksheets")) or [notebook]  # Before format 4, cells were in worksheets.
    cells = [cell for sheet in sheets for cell in jsons.objects(sheet.get("cells")) if "cell_type" in cell]
    language = jsons.text_at(notebook, "metadata", "language_info", "name")
    language = language or jsons.text_at(notebook, "metadata", "kernelspec", "language")
    blocks = (block for cell in cells for block in _blocks(cell, language if language.isalnum() else ""))
    return "\n\n".join(filter(None, blocks))


def _whole_cells(text: str) -> list[Any]:
    """Return the cells that come before the cut in a notebook that was cut short."""
    cells: list[Any] = []
    start = _CELLS.search(text)
    at = start.end() if start else len(text)
    while True:
        separator = _SEPARATOR.match(text, at)
        assert separator
        try:
            cell, at = json.JSONDecoder().raw_decode(text, separator.end())
        except (ValueError, RecursionError):
            return cells
        cells.append(cell)


def _blocks(cell: jsons.Json, language: str) -> list[str]:
    source = _joined(cell.get("source") or cell.get("input"))
    if cell["cell_type"] == "heading":
        return [f"{'#' * min(jsons.integer(cell.get('level')) or 1, 6)} {source}"]
    if cell["cell_type"] != "code":
        return [source]
    return [source and fenced(source, language), *map(_output, jsons.objects(cell.get("outputs")))]


def _output(output: jsons.Json) -> str:
    data = jsons.obj(output.get("data"))
    if "ename" in output:
        text = f"{jsons.string(output['ename'])}: {jsons.string(output.get('evalue'))}"
    else:
        text = _joined(output.get("text") or data.get("text/plain"))
    if not text or _PLACEHOLDER.fullmatch(text):
        text = _richer_text(data) or text
    if text:
        return f"Output:\n{fenced(_COLOUR.sub('', text))}"
    return "[An output that is not text is left out.]" if data or "png" in output else ""


def _richer_text(data: jsons.Json) -> str:
    if "application/json" in data:
        return json.dumps(data["application/json"], ensure_ascii=False)
    text = _joined(data.get("text/markdown") or data.get("text/latex"))
    return text or " ".join(_TAG.sub(" ", _joined(data.get("text/html"))).split())


def _joined(lines: Any) -> str:
    """A notebook holds a text as one string, or as a list of its lines."""
    return "".join(jsons.strings(lines)).strip("\n")
