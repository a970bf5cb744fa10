"""Stand-ins for GitHub and Stack Exchange under their own names, as strict as their documentation."""

import contextlib
import gzip
import json
import re
import time
from unittest import mock
from urllib.parse import unquote

from tests.support import certificates
from tests.support.relay import Relay
from tests.support.server import Response, Server, as_json

HOSTS = (
    *("github.com", "api.github.com", "raw.githubusercontent.com", "gitlab.com", "short.example.test"),
    *("stackoverflow.com", "ru.stackoverflow.com", "unix.stackexchange.com", "api.stackexchange.com"),
)
TOKEN = "ghp_madeUp0123456789madeUp0123456789"
CHALLENGE = Response(b"Just a moment...", 403, "text/html", {"cf-mitigated": "challenge"})


@contextlib.contextmanager
def internet(folder):
    """The server, the upstream proxy through which the names lead to it, and its root certificate."""
    with mock.patch.object(certificates, "NAMES", HOSTS):
        authority = certificates.Authority(folder)
    with Sites(authority.server()) as sites, Relay({f"{host}:443": sites.port for host in HOSTS}) as relay:
        yield sites, relay.url, authority.path


class Sites(Server):
    def __init__(self, tls):
        super().__init__(self._route, tls)
        self.clear()

    def clear(self):
        self.requests.clear()
        self.pages = {}  # By host and path. They outrank the APIs.
        self.github = {}  # By the path after /repos/.
        self.files = {}  # Private ones, by the path in the API, `@` and the ref.
        self.github_calls_left = 60
        self.questions, self.answers = [], []
        self.wrapper = {}  # Added to each of Stack Exchange's replies.

    def asked(self, host):
        return [request for request in self.requests if request.headers["host"] == host]

    def issue(self, number, comments=(), **more):
        self.github[f"o/r/issues/{number}/comments"] = list(comments)
        self.github[f"o/r/issues/{number}"] = post("It hangs on `Vec<T>`.") | {
            "number": number,
            "title": "A hang",
            "state": "open",
            "labels": [{"name": "bug"}],
            "comments": len(comments),
            "html_url": f"https://github.com/o/r/issues/{number}",
            **more,
        }
        return f"https://github.com/o/r/issues/{number}"

    def question(self, number, *scores, accepted=None):
        """Each answer's number is the question's times 1,000, plus its place."""
        common = {"question_id": number, "creation_date": 1_700_000_000, "owner": {"display_name": "J&#246;rg"}}
        body = f"<p>Question {number} asks of quokkas.</p>"
        title = "Why is Vec&lt;T&gt; slow?"
        self.questions += [common | {"title": title, "body": body, "score": 7, "tags": ["rust"]}]
        self.questions[-1]["answer_count"] = len(scores)
        for place, score in enumerate(scores):
            body = f"<p>The quokka limit is {number}.{place}:</p><pre><code>a &lt; b\nc\n</code></pre>"
            own = {"answer_id": number * 1000 + place, "is_accepted": place == accepted, "score": score, "body": body}
            self.answers.append(common | own)
        return f"https://stackoverflow.com/questions/{number}/why-is-vec-slow"

    def _route(self, request):
        host = request.headers["host"]
        if page := self.pages.get(host + request.path):
            return page
        if host == "api.github.com":
            return self._github(request)
        if host == "api.stackexchange.com":
            return self._stack_exchange(request)
        return CHALLENGE if "stack" in host else Response(b"No such page.", 404)

    def _github(self, request):
        if request.headers.get("authorization") not in (None, f"Bearer {TOKEN}"):
            return as_json({"message": f"Bad credentials: {request.headers['authorization']}"}, 401)
        if not request.headers["accept"].startswith("application/vnd.github"):
            return as_json({"message": "Unsupported 'Accept' header"}, 415)
        self.github_calls_left -= 1
        headers = {
            "x-ratelimit-remaining": str(max(self.github_calls_left, 0)),
            "x-ratelimit-reset": str(int(time.time()) + 1799),
        }
        if self.github_calls_left < 0:
            return as_json({"message": "API rate limit exceeded"}, 403, headers=headers)
        file = self.files.get(f"{request.path}@{request.query.get('ref')}")
        if file and "authorization" in request.headers:
            return Response(file, 200, "application/vnd.github.raw+json", headers)
        if (thing := self.github.get(unquote(request.path).removeprefix("/repos/"))) is None:
            return as_json({"message": "Not Found"}, 404, headers=headers)
        if isinstance(thing, list):
            thing, more = _page(thing, request.query.get("page"), request.query.get("per_page"))
            headers |= {"link": '<https://api.github.com/repositories/1/issues?page=2>; rel="next"'} if more else {}
        return as_json(thing, headers=headers)

    def _stack_exchange(self, request):
        query, asked = request.query, re.fullmatch(r"/2\.3/(questions|answers)/([\d;]+)(/answers)?", request.path)
        if not asked or query.get("site") not in ("stackoverflow", "ru.stackoverflow", "unix"):
            return compressed({"error_id": 400, "error_name": "bad_parameter", "error_message": "site"}, 400)
        numbers, key = set(map(int, asked[2].split(";"))), f"{asked[1][:-1]}_id"
        items = self.answers if asked[3] or asked[1] == "answers" else self.questions
        items = [item for item in items if item[key] in numbers]
        if query.get("sort") == "votes":
            items.sort(key=lambda item: item["score"], reverse=query.get("order") != "asc")
        if query.get("filter") != "withbody":
            items = [{name: value for name, value in item.items() if name != "body"} for item in items]
        items, more = _page(items, query.get("page"), query.get("pagesize"))
        return compressed({"items": items, "has_more": more, "quota_max": 300, "quota_remaining": 299} | self.wrapper)


def post(body, day=1, login="ann", **more):
    return {"body": body, "user": login and {"login": login}, "created_at": f"2026-03-{day:02}T10:00:00Z", **more}


def compressed(reply, status=200):
    """Stack Exchange compresses every reply."""
    body = gzip.compress(json.dumps(reply).encode())
    return Response(body, status, "application/json; charset=utf-8", {"content-encoding": "gzip"})


def _page(items, page, size):
    size = min(int(size or 30), 100)
    end = int(page or 1) * size
    return items[end - size : end], end < len(items)
