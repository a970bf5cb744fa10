"""The worst gap in a neighbouring stream, through a real mitmdump, while a search reads five 1 MB pages."""

import argparse
import itertools
import json
import multiprocessing
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path
from statistics import median

from tests.support.mitm import Mitm
from tests.support.server import Response, Server, as_stream
from tests.support.web import hit, results

TICK_SECONDS = 0.005
CONTROL_SECONDS = 1.5
PAGES = 5


def page(number):
    """Dense markup, as in generated API documentation, with the answer at the very end."""
    sections = (
        f"<section><h2>Item {n}</h2><p>Call <a href='/ref/{n}'><code><span>item_{n}</span></code></a> to set the"
        f" <em>limit</em> of part {number}. It takes a name and a size, and returns what was there before.</p>"
        f"<pre><span class='n'>item_{n}</span><span class='p'>(</span><span class='mi'>{n}</span>)</pre></section>"
        for n in range(3400)
    )
    return f"<main>{''.join(sections)}<h2>Quokka</h2><p>The quokka limit is ANSWER{number}.</p></main>".encode()


def ticks():
    event = {"id": "c", "object": "chat.completion.chunk", "choices": [{"index": 0, "delta": {"content": "word "}}]}
    while True:
        time.sleep(TICK_SECONDS)
        yield f"data: {json.dumps(event)}\n\n".encode()


def serve(parent):
    pages = [page(number) for number in range(PAGES)]
    assert all(len(html) >= 1_000_000 for html in pages)

    def handle(request):
        if request.path == "/search":
            return results(*(hit(f"{server.url}/{number}") for number in range(PAGES)))
        if request.path.endswith("/chat/completions"):
            return as_stream(ticks())
        return Response(pages[int(request.path[1:])], content_type="text/html")

    server = Server(handle)
    parent.send(server.url)
    threading.Event().wait()


def chat(words, **more):
    return {"model": "m", "messages": [{"role": "user", "content": words}], **more}


def occupy_cores():
    """As much competition for the CPU as three workers bring, with no work for the proxy."""
    spin = f"import time\nend = time.time() + {CONTROL_SECONDS}\nwhile time.time() < end: pass"
    for process in [subprocess.Popen([sys.executable, "-c", spin]) for _ in range(3)]:
        process.wait()


def worst_gap(client, url, action):
    """In milliseconds, while `action` runs."""
    arrivals = []
    work = threading.Thread(target=action)
    with client.stream("POST", url, json=chat("Count.", stream=True)) as stream:
        for _ in stream.iter_raw():
            arrivals.append(time.perf_counter())
            if len(arrivals) == 1:
                work.start()
            elif not work.is_alive():
                break
    return max(later - earlier for earlier, later in itertools.pairwise(arrivals)) * 1000


def measure(base, folder, rounds):
    config = {"search": {"read_pages": PAGES, "cache_seconds": 0}, "fetch": {"allow_hosts": ["127.0.0.1"]}}
    url = f"{base}/v1/chat/completions"
    answers = []
    with Mitm(folder, base, config) as proxy, proxy.client() as listener, proxy.client() as asker:

        def search():
            reply = asker.post(url, json=chat("Perform a web search for the query: quokka limit"))
            answers.append(sum(f"ANSWER{number}" in reply.text for number in range(PAGES)))

        actions = {
            "Control, no search": lambda: time.sleep(CONTROL_SECONDS),
            "Control, three busy processes": occupy_cores,
            "Reading five pages": search,
        }
        gaps = {name: [] for name in actions}
        for _, (name, action) in itertools.product(range(rounds), actions.items()):
            gaps[name].append(worst_gap(listener, url, action))
    return gaps, answers


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.benchmarks.eval.stall", description=__doc__)
    parser.add_argument("--rounds", type=int, default=10)
    rounds = parser.parse_args().rounds
    ours, theirs = multiprocessing.Pipe()
    multiprocessing.Process(target=serve, args=(theirs,), daemon=True).start()
    theirs.close()
    with tempfile.TemporaryDirectory() as folder:
        gaps, answers = measure(ours.recv(), Path(folder), rounds)
    print(
        f"Worst gap per round in ms, with an event every {TICK_SECONDS * 1000:.0f} ms. The first round starts workers."
    )
    for name, values in gaps.items():
        print(f"{name}: median {median(values):.0f}, worst {max(values):.0f}; rounds", *(f"{v:.0f}" for v in values))
    print("Pages whose last line reached the reply, per round:", *answers)


if __name__ == "__main__":
    main()
