"""A loopback SearXNG and the pages that it lists, in a process of their own so that their CPU is not counted."""

import json
import multiprocessing
from contextlib import contextmanager
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit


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


def _serve(folder, queries, parent):
    results = {_key(query["query"]): query["results"] for query in queries}

    class Handler(SimpleHTTPRequestHandler):
        def __init__(self, *arguments):
            super().__init__(*arguments, directory=folder)

        def do_GET(self):
            url = urlsplit(self.path)
            if url.path != "/search":
                return super().do_GET()
            if "q" not in parse_qs(url.query):  # A proxy's check at its start.
                return self.send_error(400, "No query")
            found = [
                {"title": result["title"], "url": f"{base}/{result['path']}", "content": result["snippet"]}
                for result in results[_key(parse_qs(url.query)["q"][0])]
            ]
            body = json.dumps({"results": found, "unresponsive_engines": []}).encode()
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            return self.wfile.write(body)

        def log_message(self, *_):
            pass

    ThreadingHTTPServer.request_queue_size = 64
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    base = f"http://127.0.0.1:{server.server_port}"
    parent.send(base)
    server.serve_forever()


def _key(query):
    return query.replace('"', "")  # The client quotes what SearXNG would read as a command.
