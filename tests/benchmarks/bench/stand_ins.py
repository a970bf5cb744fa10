"""What the tests' stand-ins must do differently in a benchmark.

The provider here checks nothing. The strict one parses each request, which would add its time to both sides of a ratio.
"""

import html
import re
import threading
import time
from types import SimpleNamespace

from tests.benchmarks.bench.workload import CODE, tokens
from tests.support import PATIENCE, web
from tests.support.server import Response, Server, as_json, as_stream
from tests.support.web import fact, hit, results
from tests.support.wire import Reply, Text, dialect_of, search

FIRST_TEXT = "Looking"
_ANSWER = f"{FIRST_TEXT} gave "  # The first text for a proxy that drops the words before a search.
_HELD_BACK = 0.001  # Seconds after which an event that has not reached the client counts as held.
_QUERY = re.compile(rb"zephyrine [0-9a-f]{10}")
_FACT = re.compile(rb"FACT[0-9A-F]{8}")


def answer_to(*queries):
    """What the model says only once it has read the results."""
    return _ANSWER + ",".join(sorted(map(fact, queries)))


class Provider(Server):
    def __init__(self, tls=None):
        super().__init__(self._answer_request, tls)
        self.last_body = b""
        self.delivered = threading.Event()  # The client sets it whenever bytes arrive.
        self._respond = None

    def _answer_request(self, request):
        self.requests.clear()
        self.last_body = request.body
        return self._respond(request) if dialect_of(request.path) else Response(status=404)

    def replay(self, frames, pause=0.0):
        """Sends each event once the last has arrived, so that the proxy reads them one at a time however busy."""

        def in_step():
            for frame in frames:
                self.delivered.clear()
                yield frame
                time.sleep(pause)
                self.delivered.wait(_HELD_BACK)

        self._respond = lambda _: as_stream(in_step())

    def in_turn(self, replies):
        """Answers with each list of frames once. Returns how many bytes have gone out, and when the last did."""
        replies, sent = iter(replies), SimpleNamespace(bytes=0, time=0.0)

        def counted(frames):
            for frame in frames:
                yield frame
                sent.bytes, sent.time = sent.bytes + len(frame), time.monotonic()

        self._respond = lambda _: as_stream(counted(next(replies)))
        return sent

    def search_first(self, *, words=10, pause=0.0, together=1):
        """Writes some words, searches for each query in the request, then reports the facts it was given.

        `pause` is the time per event after the first word. No reply starts until `together` requests are open.
        """
        barrier = threading.Barrier(together)
        said = Text(FIRST_TEXT, *tokens(words, " into that for you now"))

        def paced(frames):
            started = False
            for frame in frames:
                yield frame
                if pause and (started := started or FIRST_TEXT.encode() in frame):
                    time.sleep(pause)

        def respond(request):
            dialect = dialect_of(request.path)
            if facts := sorted(set(_FACT.findall(request.body))):
                reply = Reply(_ANSWER + b",".join(facts).decode())
            else:
                barrier.wait(PATIENCE)
                name = "litellm_web_search" if b"litellm_web_search" in request.body else "web_search"
                reply = Reply(said, *(search(query.decode(), name) for query in _QUERY.findall(request.body)))
            if re.search(rb'"stream": ?true', request.body):
                return as_stream(paced(reply.stream(dialect)))
            time.sleep(pause * sum(len(part.pieces) for part in reply.parts))
            return as_json(reply.whole(dialect))

        self._respond = respond


class Site(Server):
    """Has a page of 20 kB at every path."""

    def __init__(self, tls):
        super().__init__(self._page, tls)

    def _page(self, request):
        self.requests.clear()
        section = f"<h2>Notes on zephyrine</h2><p>{html.escape(CODE)}</p>"
        return Response(f"<title>{request.path}</title><main>{section * 20}</main>".encode(), content_type="text/html")


class Searxng(web.Searxng):
    """Answers with eight results after `delay` seconds."""

    def __init__(self, site="https://site.example.test"):
        super().__init__()
        self.delay, self._site = 0.0, site

    def usual_answer(self, query):
        self.requests.clear()
        time.sleep(self.delay)
        snippet = f"The release code is {fact(query)}. " + "It is described at some length here. " * 6
        return results(*(hit(f"{self._site}/{n}/{query[-10:]}", snippet, f"Notes {n}") for n in range(8)))
