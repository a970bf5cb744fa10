"""Stand-ins for SearXNG and for web pages."""

import json
import uuid
import zlib
from urllib.parse import parse_qsl

from tests.support import DATA
from tests.support.server import Response, Server, as_json


def unique(words="zephyrine"):
    """A query that no other test asks and no cache holds."""
    return f"{words} {uuid.uuid4().hex[:10]}"


def fact(query):
    """What only a search for `query` reveals."""
    return f"FACT{zlib.crc32(query.encode()):08X}"


def hit(url, content="A snippet.", title="A page"):
    return {"url": url, "title": title, "content": content, "publishedDate": None}


def results(*hits, **more):
    empty = ("answers", "corrections", "infoboxes", "suggestions", "unresponsive_engines")
    return as_json({"query": "", "results": hits} | {key: [] for key in empty}, **more)


def recording(name):
    """A reply recorded from a real SearXNG."""
    recorded = json.loads((DATA / "searxng" / f"{name}.json").read_text())
    body = recorded["body"] if isinstance(recorded["body"], str) else json.dumps(recorded["body"])
    return Response(body.encode(), recorded["status"], headers=recorded["headers"])


class Pages(Server):
    def __init__(self, tls=None):
        super().__init__(lambda request: self._pages.get(request.path, Response(b"No such page.", 404)), tls)
        self._pages = {}

    def add(self, page, content_type="text/html"):
        """Serve text, bytes or a `Response` at a new URL, and return the URL."""
        path = f"/{uuid.uuid4().hex[:10]}"
        page = page.encode() if isinstance(page, str) else page
        self._pages[path] = Response(page, content_type=content_type) if isinstance(page, bytes) else page
        return self.url + path

    def visits(self, url):
        return [request for request in self.requests if self.url + request.target == url]


class Searxng(Server):
    """Answers any query with one result, on this server, whose snippet holds `fact(query)`."""

    def __init__(self, tls=None):
        super().__init__(self._search, tls)
        self.queries = []
        self._answers = {}

    def answer(self, response, query=None):
        """Give `response` to any query that holds `query` (a new one by default), and return that."""
        query = query or unique()
        self._answers[query] = response
        return query

    def hold(self, gate):
        """A new query whose usual answer waits at `gate`."""
        query = unique()
        return self.answer(results(self._hit(query), before=(gate,)), query)

    def asked(self, query):
        return [asked for asked in self.queries if query in asked]

    def link(self, query):
        return f"{self.url}/notes/{zlib.crc32(query.encode())}"

    def usual_answer(self, query):
        return results(self._hit(query))

    def _hit(self, query):
        return hit(self.link(query), f"The release code is {fact(query)}.", "Release notes")

    def _search(self, request):
        if not request.path.endswith("/search"):
            return Response(b"No such page.", 404)
        if not (query := (request.query | dict(parse_qsl(request.body.decode()))).get("q")):
            return as_json({"error": "No query"}, 400)
        self.queries.append(query)
        scripted = (response for part, response in list(self._answers.items()) if part in query)
        return next(scripted, None) or self.usual_answer(query)
