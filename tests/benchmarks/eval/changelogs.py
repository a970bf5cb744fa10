"""Queries for the latest version, on real changelogs. The right answer is the version of each one's Debian package."""

import gzip
import re
import tempfile
from contextlib import contextmanager
from pathlib import Path

from tests.benchmarks.eval import corpus

# The product, its package, and a changelog under usr/share/doc.
CHANGELOGS = (
    ("SQLite", "sqlite3-doc", "sqlite3/changes.html"),
    ("SQLite", "sqlite3-doc", "sqlite3/chronology.html"),
    ("Python", "python3.11-doc", "python3.11/html/whatsnew/changelog.html.gz"),
    ("PostgreSQL", "postgresql-doc-15", "postgresql-doc-15/html/release.html"),
    ("Apache httpd", "apache2-doc", "apache2-doc/changelog.gz"),
    ("Git", "git-doc", "git-doc/changelog.gz"),
    ("Node.js", "nodejs-doc", "nodejs-doc/changelog.Debian.gz"),
)
WORDINGS = ("{} latest version", "what is the current stable release of {}", "what's new in {} changelog")


@contextmanager
def load(folder=None):
    """Yields a folder with the changelogs, decompressed, and the queries."""
    if not folder:
        folder = corpus.CACHE
        if not all((folder / "usr/share/doc" / path).exists() for _, _, path in CHANGELOGS):
            corpus.unpack(sorted({package for _, package, _ in CHANGELOGS}), folder)
    documents = folder / "usr/share/doc"
    queries = []
    with tempfile.TemporaryDirectory() as pages:
        for number, (product, package, path) in enumerate(CHANGELOGS):
            name = f"{number}.html" if ".html" in path else f"{number}.txt"
            Path(pages, name).write_bytes(_read(documents / path))
            version = re.search(rb"\((?:\d:)?([\d.]+)", _read(documents / package / "changelog.Debian.gz"))[1].decode()
            results = [{"title": product, "path": name, "snippet": ""}]
            # The question marks tell apart the queries for one product, by which the stand-in finds their page.
            queries += [
                {"query": wording.format(product) + "?" * number, "answer": version, "results": results}
                for wording in WORDINGS
            ]
        yield pages, queries


def names(text, version):
    return bool(re.search(rf"(?<![\d.]){re.escape(version)}(?!\d)", text))


def _read(file):
    return gzip.decompress(file.read_bytes()) if file.suffix == ".gz" else file.read_bytes()
