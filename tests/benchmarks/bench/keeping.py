"""Results that stay: what a day's searches cost and leave behind, and the CPU that putting them back takes.

To run these rows alone: python -m tests.benchmarks.bench.keeping
"""

import json
import subprocess
import tempfile
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from types import SimpleNamespace

from tests.benchmarks.bench import table
from tests.benchmarks.bench.rows import cpu_of, interleaved, plain_turn
from tests.benchmarks.bench.setting import Bench
from tests.benchmarks.bench.stand_ins import FIRST_TEXT
from tests.benchmarks.bench.table import Figure
from tests.benchmarks.bench.workload import request
from tests.benchmarks.eval import corpus, site
from tests.support.agent import Agent, read
from tests.support.mitm import Mitm
from tests.support.provider import Provider, history, strings
from tests.support.web import Pages, unique
from tests.support.wire import DIALECTS, PATHS, Call, Reply, Text, fetch
from websearch.dialects import DIALECTS as WIRE

ROOT = Path(__file__).parents[3]
EARLIER_RELEASE = "c9f545c"  # Version 0.2.0.
SEARCHES, FETCHES, PUT_BACK = 15, 3, 100
_HOSTED = {
    "anthropic": {"tools": [{"type": "web_search_20250305", "name": "web_search"}]},
    "chat": {"web_search_options": {}},
    "responses": {"tools": [{"type": "web_search"}]},
}


@contextmanager
def _earlier_release():
    """Yield the addon of the earlier release, which this repository's history holds."""
    with tempfile.TemporaryDirectory() as folder:
        archive = ["git", "-C", ROOT, "archive", EARLIER_RELEASE, "addon.py", "websearch"]
        subprocess.run(["tar", "-xC", folder], input=subprocess.check_output(archive), check=True)
        yield Path(folder, "addon.py")


def _calls(queries, base_url):
    """Return the searches and then the fetches, which read pages that the searches have listed."""
    keywords = corpus.keywords("keywords")
    calls = [Call("web_search", {"query": each["query"], "keywords": keywords[each["query"]]}) for each in queries]
    for number, each in enumerate(queries[SEARCHES:], SEARCHES):
        calls[number] = Call("web_fetch", {"url": f"{base_url}/{each['gold']}", "prompt": each["query"]})
    return calls


def _play_day(addon, dialect, queries, base_url):
    """Play an agent that runs a shell command after each web call. Return the requests that the provider got."""
    replies = [reply for call in _calls(queries, base_url) for reply in (Reply(call), Reply(read()))]
    settings = "fetch: {allow_hosts: [127.0.0.1]}"
    with (
        Provider() as provider,
        tempfile.TemporaryDirectory() as folder,
        Mitm(Path(folder), base_url, settings, addon=addon) as proxy,
    ):
        script = provider.script(*replies, Reply("Done."))

        def send(body):
            body["tools"] = body["tools"] + _HOSTED[dialect].get("tools", [])
            response = proxy.post(script.url + PATHS[dialect], json=_HOSTED[dialect] | body)
            return WIRE[dialect].as_whole(response.raise_for_status().content)

        pages = " ".join(f"{base_url}/{each['gold']}" for each in queries[SEARCHES:])
        agent = Agent(dialect, "test-model", send)
        agent.say(f"Do the work. These may help: {pages}")
        assert "Done." in agent.text and not script.refusals, script.refusals
        return [each.json for each in script.requests]


def _measure_day(requests, queries):
    texts = ["\n".join(strings(history(body))) for body in requests]
    results = sum(len(text) - text.rindex("<web_results ") for text in texts[1::2])
    first_read = [corpus.holds(text, each["answer"]) for text, each in zip(texts[1::2], queries, strict=True)]
    return {
        ("Characters of results, as first read", "characters"): results,
        ("Characters in the last request", "characters"): len(texts[-1]),
        (f"Characters in all {len(texts)} requests", "characters"): sum(map(len, texts)),
        (f"Answers read, of {len(queries)}", ""): sum(first_read),
        ("Answers still there at the end", ""): sum(corpus.holds(texts[-1], each["answer"]) for each in queries),
    }


def results_stay(bench):
    """The baseline is the earlier release. The queries are the first of one set that ask about the same manual."""
    folder, queries = corpus.load("tuning")
    queries = [each for each in queries if each["manual"] == queries[0]["manual"]][: SEARCHES + FETCHES]
    assert len(queries) == SEARCHES + FETCHES
    with site.serve(folder, queries) as base_url, _earlier_release() as earlier:
        for dialect in bench.dialects:
            now, before = (
                _measure_day(_play_day(addon, dialect, queries, base_url), queries)
                for addon in (ROOT / "addon.py", earlier)
            )
            for (name, unit), value in now.items():
                label = f"{SEARCHES} searches and {FETCHES} fetches, beside 0.2.0. {name}"
                yield Figure(label, dialect, unit, [value], [before[name, unit]])


def _history_with_results(bench, dialect, pages):
    """Return a history in which the addon has read many pages of 8,000 characters, and so has saved them."""
    entries = []
    for _ in range(PUT_BACK // 10):
        urls = [pages.add(f"{unique()} is “described” here.\n" * 195, "text/plain; charset=utf-8") for _ in range(10)]
        bench.provider.in_turn([Reply(*map(fetch, urls)).stream(dialect), Reply(FIRST_TEXT).stream(dialect)])
        reply = WIRE[dialect].as_whole(bench.addon.post(dialect, request(dialect, " ".join(urls))).body)
        said = reply.get("output") or reply.get("choices", [{"message": {"content": reply.get("content")}}])
        entries.append({"role": "user", "content": "Look."})
        entries += [{"role": "assistant"} | entry.get("message", entry) for entry in said]
    return entries


def _cost(bench, dialect, bodies, frames, proxy):
    return cpu_of(proxy, lambda: plain_turn(bench, proxy, dialect, bodies[proxy], frames)) * 1e3


def put_back(bench):
    """Bare mitmproxy is sent the very request that the addon sends up."""
    bench = bench.defaults
    for dialect in bench.dialects:
        with Pages() as pages:
            body = request(dialect, "Go on.", history=_history_with_results(bench, dialect, pages))
        frames = Reply(Text(FIRST_TEXT, " good.")).stream(dialect)
        bench.provider.replay(frames)
        plain_turn(bench, bench.addon, dialect, body, frames)
        bodies = {bench.addon: body, bench.bare: bench.provider.last_body}
        text = "".join(strings(json.loads(bodies[bench.bare])))
        assert text.count("</web_results>") == PUT_BACK and len(text) > PUT_BACK * 7_000, "the results must be whole"
        subjects = {"baseline": bench.bare, "addon": bench.addon}
        values = interleaved(bench.rounds, subjects, partial(_cost, bench, dialect, bodies, frames))
        name = f"CPU, putting {PUT_BACK} results back into a request of {len(bodies[bench.bare]) / 1e6:.2f} MB"
        yield Figure(name, dialect, "ms", **values, limit=3)


ROWS = (results_stay, put_back)

if __name__ == "__main__":
    with ExitStack() as stack:
        alone = Bench(stack, SimpleNamespace(rounds=15, dialects=DIALECTS, pages=None))
        print(table.heading(with_litellm=False))
        for row in ROWS:
            for figure in row(alone):
                print(figure.line(with_litellm=False), flush=True)
