"""A loopback SearXNG and the pages that it lists, in a process of their own so that their CPU is not counted."""

import mimetypes
import multiprocessing
import signal
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import unquote

from tests.support.server import Response
from tests.support.web import Searxng, hit, results


@contextmanager
def serve(folder, queries):
    """Yields the base URL."""
    ours, theirs = multiprocessing.Pipe()
    process = multiprocessing.get_context("fork").Process(target=_serve, args=(folder, queries, theirs), daemon=True)
    process.start()
    theirs.close()
    try:
        yield ours.recv()
    finally:
        process.kill()
        process.join()


class Corpus(Searxng):
    """Lists each query's recorded results, and serves the files that they name."""

    def __init__(self, folder, queries):
        super().__init__()
        self._folder = Path(folder)
        self._results = {_key(query["query"]): query["results"] for query in queries}

    def usual_answer(self, query):
        listed = self._results[_key(query)]
        return results(*(hit(f"{self.url}/{each['path']}", each["snippet"], each["title"]) for each in listed))

    def _search(self, request):
        self.requests.clear()
        file = self._folder / unquote(request.path).lstrip("/")
        if not file.is_file():
            return super()._search(request)
        return Response(file.read_bytes(), content_type=mimetypes.guess_type(file)[0] or "application/octet-stream")


def _serve(folder, queries, parent):
    with Corpus(folder, queries) as corpus:
        parent.send(corpus.url)
        signal.pause()


def _key(query):
    return query.replace('"', "")  # The client quotes what SearXNG would read as a command.
