"""How often does the text that a search gives the model hold the answer? See docs/extraction.md."""

import argparse
import asyncio
import os
import time
from pathlib import Path
from statistics import mean

from tests.benchmarks.eval import corpus, site
from tests.support.settings import resolved
from websearch.common.outbound import Route
from websearch.config import FetchSettings, Registry, SearchSettings
from websearch.fetch.fetcher import Fetcher
from websearch.search.model import Query
from websearch.search.rendering import render
from websearch.search.searcher import Searcher
from websearch.store.memory import MemoryStore

# Name, pages read, characters. No page count means the start of the top page instead of passages.
METHODS = (
    ("Snippets only", 0, 16_000),
    ("Start of the top page", None, 16_000),
    ("Passages, 8,000", 5, 8_000),
    ("Passages, 16,000", 5, 16_000),
)


async def returned_texts(base, queries, pages, max_chars):
    config = resolved(
        websearch=Registry("searxng", {"searxng": {"type": "searxng", "url": base}}),
        search=SearchSettings(read_pages=pages or 0, max_chars=max_chars, cache_seconds=0),
        fetch=FetchSettings(max_chars=max_chars, allow_hosts=("127.0.0.1",)),
    )
    route = Route()
    fetcher = Fetcher(config, route, MemoryStore())
    searcher = Searcher(config, route, fetcher, MemoryStore())
    texts = []
    try:
        for query in queries:
            found = await searcher.search(Query(query["query"]))
            if found.error:
                raise SystemExit(found.error)
            texts.append((await fetcher.fetch(found.hits[0].url)).text if pages is None else render(found, max_chars))
    finally:
        await searcher.aclose()
        await fetcher.aclose()
    return texts


def cpu_seconds():
    """Of this process and of the workers that have ended, their start-up included."""
    return sum(os.times()[:4])


def report(name, folder, queries, show_misses):
    groups = {
        "Plain": [not query["paraphrased"] for query in queries],
        "Paraphrased": [query["paraphrased"] for query in queries],
        "CJK": [bool(corpus.CJK.search(query["query"])) for query in queries],
    }
    print(f"\n{name}: {len(queries)} model-labelled queries")
    print(f"{'':22}", *(f"{column:>11}" for column in ("Answered", *groups, "Characters", "CPU ms", "Elapsed ms")))
    with site.serve(folder, queries) as base:
        for method, pages, max_chars in METHODS:
            cpu, clock = cpu_seconds(), time.monotonic()
            texts = asyncio.run(returned_texts(base, queries, pages, max_chars))
            cpu, clock = cpu_seconds() - cpu, time.monotonic() - clock
            answered = [corpus.holds(text, query["answer"]) for text, query in zip(texts, queries, strict=True)]
            cells = [
                f"{sum(answered)} ({mean(answered):.0%})",
                *(f"{sum(map(min, answered, members))}/{sum(members)}" for members in groups.values()),
                f"{mean(map(len, texts)):,.0f}",
                *(f"{seconds * 1000 / len(queries):.0f}" for seconds in (cpu, clock)),
            ]
            print(f"{method:22}", *(f"{cell:>11}" for cell in cells), flush=True)
    if show_misses:
        for query, hit in zip(queries, answered, strict=True):
            if not hit:
                print(f"missed: {query['query']}")


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.benchmarks.eval", description=__doc__)
    parser.add_argument("--corpus", type=Path, metavar="DIR", help="unpacked manuals (default: get them into .cache/)")
    parser.add_argument("--set", choices=[*corpus.SETS, "all"], default="manuals", help="default: manuals")
    parser.add_argument("--misses", action="store_true", help="list the queries that 16,000 characters did not answer")
    arguments = parser.parse_args()
    for name in corpus.SETS if arguments.set == "all" else [arguments.set]:
        report(name, *corpus.load(name, arguments.corpus), arguments.misses)


if __name__ == "__main__":
    main()
