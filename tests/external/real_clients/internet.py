"""All that the CLIs can reach: a provider without search, under its real names, and one web page."""

import itertools
import json
import re

from tests.extract.test_download import pdf
from tests.support.provider import Provider, encode, failure
from tests.support.server import Response, as_json, as_stream
from tests.support.web import fact
from tests.support.wire import Reply, dialect_of
from websearch.clients import HOUSEKEEPING

UNLISTED = "llm.example.test"  # A provider that is watched only if the launcher finds it.
HOSTS = (
    UNLISTED,
    "api.z.ai",
    "openrouter.ai",
    "generativelanguage.googleapis.com",
    "api.anthropic.com",
    "mcp.exa.ai",
    "search.parallel.ai",
    "dashscope.aliyuncs.com",
    "docs.example.test",
)
PROMPT = "Look up the code of the next Zephyrine release."
QUERY = "zephyrine next release"
PAGE = "https://docs.example.test/zephyrine"
MANUAL = "https://docs.example.test/manual"  # A long page, whose fact is near its end.
PAPER = "https://docs.example.test/paper.pdf"


def answer(subject):
    """What the model says once it has read the result for a query, or the page."""
    return f"ANSWER-{fact(subject)}"


def model(move):
    """Makes `move` until a fact has reached it, then says what it read. `move` may be a function of the request."""
    attempts = itertools.count()

    def reply(request):
        if not dialect_of(request.path) or not request.body:
            return failure(404, "No such path")
        if facts := re.findall(r"FACT[0-9A-F]{8}", request.body.decode()):
            return Reply("I read ", f"ANSWER-{facts[-1]}")
        if not request.json.get("tools") and b"additional_tools" not in request.body:  # As in Codex's Lite turns.
            return Reply("A title")
        if next(attempts) >= 8:  # Or a failing test would keep its CLI busy until the time is up.
            return Reply("I give up.")
        return move(request) if callable(move) else move

    return reply


def once(move):
    """Makes `move` in its first turn, whatever tools it is given, and after that only says that it is done."""
    moves = iter([move])

    def reply(request):
        if not dialect_of(request.path) or not request.body:
            return failure(404, "No such path")
        if any(opening.encode() in request.body for opening in HOUSEKEEPING):
            return Reply("A title")
        return next(moves, Reply("Done."))

    return reply


class Internet(Provider):
    def _route(self, request):
        match request.headers["host"].removesuffix(":443"):
            case "docs.example.test" if request.path == "/manual":
                parts = "".join(f"<h2>Part {n}</h2><p>{f'Filler number {n}. ' * 30}</p>" for n in range(200))
                return Response(
                    f"{parts}<h2>Quokka</h2><p>The quokka is {fact(MANUAL)}.</p>".encode(), 200, "text/html"
                )
            case "docs.example.test" if request.path == "/paper.pdf":
                return Response(pdf(f"The code is {fact(PAPER)}."), 200, "application/pdf")
            case "docs.example.test":
                return Response(f"<h1>Zephyrine</h1><p>The code is {fact(PAGE)}.</p>".encode(), 200, "text/html")
            case "api.anthropic.com" if request.path == "/api/web/domain_info":
                return as_json({"domain": request.query["domain"], "can_fetch": True})
            case "generativelanguage.googleapis.com" if request.path.endswith(":streamGenerateContent"):
                return _gemini(request)
        if b"You are a title generator" in request.body:  # opencode's own has two user messages in a row.
            return encode(Reply("A title"), request)
        return super()._route(request)


def _gemini(request):
    knows = fact(QUERY).encode() in request.body
    part = (
        {"text": answer(QUERY)} if knows else {"functionCall": {"name": "google_web_search", "args": {"query": QUERY}}}
    )
    if b"functionResponse" in request.body and not knows:
        part = {"text": request.json["contents"][-1]["parts"][0]["functionResponse"]["response"].get("error", "")}
    candidate = {"index": 0, "content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}
    return as_stream([f"data: {json.dumps({'candidates': [candidate]})}\n\n".encode()])
