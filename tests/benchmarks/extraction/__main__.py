"""How much of a real page's main text is kept, and how much else? See tests/benchmarks/README.md."""

import argparse
import gzip
import json
import re
import time
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from statistics import mean

from websearch.config import FetchSettings
from websearch.extract.download import extract
from websearch.extract.model import Download, PageError

WHOLE_TYPES = ("documentation", "forum")
ONE_IN = 20

_ADDRESS = re.compile(r"\]\((?:<[^>\n]*>|(?:[^()\s]|\([^()\s]*\))*)\)")


@dataclass
class Score:
    name: str
    type: str
    url: str
    recall: float
    precision: float
    milliseconds: float
    error: str


def sample(split, offset):
    """Each page's name, type, URL and main text. A page that was given none has no recall to measure."""
    others = 0
    for file in sorted((split / "ground-truth").glob("*.json")):
        labels = json.loads(file.read_text(encoding="utf-8"))
        type = labels["_internal"]["page_type"]["primary"]
        if type not in WHOLE_TYPES:
            type, others = "other", others + 1
        main_text = labels["ground_truth"].get("main_content")
        if main_text and (type in WHOLE_TYPES or (others - 1) % ONE_IN == offset):
            yield file.stem, type, labels.get("url") or "https://example.com/", main_text


def words(text):
    return Counter(re.findall(r"\w+", text.lower()))


def overlap(text, main_text):
    """Recall and precision as the benchmark's own script counts them, but without the addresses of links."""
    kept, wanted = words(_ADDRESS.sub("]", text)), words(main_text)
    shared = (kept & wanted).total()
    return (shared / wanted.total(), shared / kept.total()) if shared else (0.0, 0.0)


def score(split, name, type, url, main_text):
    body = gzip.decompress((split / "html" / f"{name}.html.gz").read_bytes())
    text = error = ""
    started = time.process_time()
    try:
        text = extract(Download(url, body, "text/html", "utf-8"), FetchSettings().max_bytes, 60).text
    except PageError as refusal:
        error = str(refusal)
    milliseconds = (time.process_time() - started) * 1000
    return Score(name, type, url, *overlap(text, main_text), milliseconds, error)


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.benchmarks.extraction", description=__doc__)
    parser.add_argument("clone", type=Path, help="a clone of Murrough-Foley/web-content-extraction-benchmark")
    parser.add_argument("--offset", type=int, default=0, choices=range(ONE_IN), metavar="N", help="another one in 20")
    parser.add_argument("--worst", type=int, default=0, metavar="N", help="list the N pages that lose most")
    arguments = parser.parse_args()
    split = arguments.clone / "dev"
    if not (pages := list(sample(split, arguments.offset))):
        parser.error(f"{split / 'ground-truth'} holds no pages")
    score(split, *pages[0])  # The parsers' imports are not a page's cost.
    scores = [score(split, *page) for page in pages]
    print(f"{'':14}", *(f"{title:>10}" for title in ("Pages", "Recall", "Precision", "Half lost", "Errors", "CPU ms")))
    for type in (*WHOLE_TYPES, "other", "all"):
        if group := [each for each in scores if type in (each.type, "all")]:
            cells = (
                len(group),
                f"{mean(each.recall for each in group):.3f}",
                f"{mean(each.precision for each in group):.3f}",
                sum(each.recall < 0.5 for each in group),
                sum(bool(each.error) for each in group),
                f"{mean(each.milliseconds for each in group):.1f}",
            )
            print(f"{type:14}", *(f"{cell:>10}" for cell in cells))
    for each in sorted(scores, key=lambda each: each.recall)[: arguments.worst]:
        print(f"{each.name} {each.recall:.2f} {each.precision:.2f} {each.url} {each.error}")


if __name__ == "__main__":
    main()
