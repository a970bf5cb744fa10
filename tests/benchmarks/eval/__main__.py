"""How often does the text that a search gives the model hold the answer? See tests/benchmarks/README.md."""

import argparse
import asyncio
import os
import time
from pathlib import Path
from statistics import mean
from typing import NamedTuple

from tests.benchmarks.eval import changelogs, corpus, site
from tests.support.settings import resolved
from websearch.common.outbound import Route
from websearch.config import FetchSettings, Registry, SearchSettings
from websearch.fetch.fetcher import Fetcher
from websearch.search.model import Query
from websearch.search.rendering import render
from websearch.search.searcher import Searcher
from websearch.store.memory import MemoryStore


class Method(NamedTuple):
    name: str
    pages: int | None = 5  # None gives the start of the top page instead of passages.
    max_chars: int = SearchSettings().max_chars
    keywords: str = ""  # The file that holds them. Queries that it does not cover are asked without.


METHODS = (
    Method("Snippets only", pages=0),
    Method("Start of the top page", pages=None),
    Method("Passages, 8,000", max_chars=8_000),
    Method("Passages, 16,000"),
    Method("Small model's keywords", keywords="keywords-small-model"),
    Method("Keywords, 8,000", keywords="keywords"),
)


async def returned_texts(base, queries, method, keywords):
    _, pages, max_chars, _ = method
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
            asked = Query(query["query"], keywords=keywords.get(query["query"], ""))
            found = await searcher.search(asked)
            if found.error:
                raise SystemExit(found.error)
            if pages is None:
                texts.append((await fetcher.fetch(found.hits[0].url)).text)
            else:
                texts.append(render(found, asked.room(max_chars)))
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
        for method in METHODS:
            keywords = corpus.keywords(method.keywords) if method.keywords else {}
            covered = sum(query["query"] in keywords for query in queries)
            if keywords and not covered:
                continue
            cpu, clock = cpu_seconds(), time.monotonic()
            texts = asyncio.run(returned_texts(base, queries, method, keywords))
            cpu, clock = cpu_seconds() - cpu, time.monotonic() - clock
            answered = [corpus.holds(text, query["answer"]) for text, query in zip(texts, queries, strict=True)]
            cells = [
                f"{sum(answered)} ({mean(answered):.0%})",
                *(f"{sum(map(min, answered, members))}/{sum(members)}" for members in groups.values()),
                f"{mean(map(len, texts)):,.0f}",
                *(f"{seconds * 1000 / len(queries):.0f}" for seconds in (cpu, clock)),
            ]
            print(f"{method.name:22}", *(f"{cell:>11}" for cell in cells), flush=True)
            if 0 < covered < len(queries):
                print(f"  only {covered} of the queries have these keywords")
            if show_misses and method.pages and method.max_chars == SearchSettings().max_chars:
                for query, hit in zip(queries, answered, strict=True):
                    if not hit:
                        print(f"  missed: {query['query']}")


def report_latest(folder):
    """The version must stand in a passage. A title or a snippet is not given, so that neither can supply it."""
    with changelogs.load(folder) as (pages, queries), site.serve(pages, queries) as base:
        texts = asyncio.run(returned_texts(base, queries, Method("", max_chars=8_000), {}))
    missed = [query for query, text in zip(queries, texts, strict=True) if not changelogs.names(text, query["answer"])]
    print(f"\nlatest: the newest version is within 8,000 characters for {len(queries) - len(missed)} of {len(queries)}")
    for query in missed:
        print(f"  missed: {query['query']} ({query['results'][0]['path']})")


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.benchmarks.eval", description=__doc__)
    parser.add_argument("--corpus", type=Path, metavar="DIR", help="unpacked manuals (default: get them into .cache/)")
    parser.add_argument("--set", choices=[*corpus.SETS, "latest", "all"], default="manuals", help="default: manuals")
    parser.add_argument("--misses", action="store_true", help="list the queries that the defaults did not answer")
    arguments = parser.parse_args()
    for name in [*corpus.SETS, "latest"] if arguments.set == "all" else [arguments.set]:
        if name == "latest":
            report_latest(arguments.corpus)
        else:
            report(name, *corpus.load(name, arguments.corpus), arguments.misses)


if __name__ == "__main__":
    main()
