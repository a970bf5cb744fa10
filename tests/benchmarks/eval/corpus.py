"""The query sets, the manuals that they ask about, and the result list for each query."""

import json
import re
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from selectolax.lexbor import LexborHTMLParser

SETS = ("manuals", "tuning", "held-out")
CACHE = Path(__file__).parents[3] / ".cache" / "manuals"
CJK = re.compile("[\u3040-\ud7af]")


def load(name, corpus=None):
    """The folder that holds the set's pages, and its queries, each with its `results`."""
    data = json.loads(Path(__file__).with_name(f"{name}.json").read_text(encoding="utf-8"))
    queries = data["queries"]
    folder = corpus or CACHE
    if not corpus and not all((folder / query["gold"]).exists() for query in queries):
        unpack(data["packages"], folder)
    if missing := [query["gold"] for query in queries if not (folder / query["gold"]).exists()]:
        sys.exit(f"{folder} lacks {missing[0]}. Set {name} needs Debian 12's {', '.join(data['packages'])}.")
    for manual, pattern in data.get("manuals", {}).items():
        _add_results([query for query in queries if query["manual"] == manual], folder, pattern)
    return folder, queries


def keywords(name):
    """The keywords in that file, by query. The file says which model wrote them."""
    return json.loads(Path(__file__).with_name(f"{name}.json").read_text(encoding="utf-8"))["keywords"]


def holds(text, answer):
    return _letters(answer) in _letters(re.sub(r"\]\([^)\s]*\)", "", text))


def _letters(text):
    return re.sub(r"[\W_]", "", text.lower())


def unpack(packages, folder):
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as downloads:
        Path(downloads).chmod(0o777)  # Run as root, apt downloads as another user.
        try:
            subprocess.run(["apt-get", "-qq", "download", *packages], cwd=downloads, check=True)
            for package in Path(downloads).glob("*.deb"):
                subprocess.run(["dpkg", "-x", package, folder], check=True)
        except (OSError, subprocess.CalledProcessError) as error:
            sys.exit(f"{error}\nOn Debian 12, run `apt-get update` first. Elsewhere, pass --corpus DIR.")


def _add_results(queries, folder, pattern):
    """Play the search engine: rank the manual's pages, and put the answering one at the query's `rank`."""
    with closing(sqlite3.connect(":memory:")) as index:
        index.execute("create virtual table pages using fts5(title, body, path unindexed, tokenize=porter)")
        for file in sorted(folder.glob(pattern)):
            if not file.is_symlink() and file.name != "all.html":  # Node's all.html repeats its whole manual.
                document = LexborHTMLParser(file.read_bytes(), encoding=True)
                document.strip_tags(["script", "style"])
                title = document.css_first("title")
                row = (
                    _spaced(title.text() if title else ""),
                    _spaced(document.body.text()),
                    str(file.relative_to(folder)),
                )
                index.execute("insert into pages values (?, ?, ?)", row)
        for query in queries:
            words = re.findall(r"[^\W_]+", CJK.sub(" ", query["query"]))
            pairs = re.findall(f"(?=({CJK.pattern}{{2}}))", query["query"])
            match = " OR ".join(f'"{_spaced(term)}"' for term in words + pairs)
            columns = "select title, path, snippet(pages, 1, '', '', '...', 32) from pages(?)"
            rows = index.execute(f"{columns} where path != ? order by rank limit 7", (match, query["gold"])).fetchall()
            gold = index.execute(f"{columns} where path = ?", (match, query["gold"])).fetchone()
            rows.insert(query["rank"] - 1, gold or ("", query["gold"], ""))
            query["results"] = [
                {"title": _unspaced(title), "path": path, "snippet": _unspaced(snippet)}
                for title, path, snippet in rows
            ]


def _spaced(text):
    return CJK.sub("\u200b\\g<0>\u200b", text)


def _unspaced(text):
    return " ".join(text.replace("\u200b", "").split())
