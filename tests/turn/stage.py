"""Plays a turn in process, where a stream can be cut at every byte."""

import asyncio
import json
import re
import struct
from dataclasses import dataclass, field
from functools import cached_property

import anthropic
import openai
from anthropic.lib.streaming._messages import accumulate_event
from openai.lib.streaming.chat import ChatCompletionStreamState
from openai.lib.streaming.responses import ResponseStreamState
from openai.types.chat import ChatCompletionChunk
from openai.types.responses import ResponseStreamEvent

from tests.support import shape, strict, wire
from tests.support.sdk import tool
from websearch import clients
from websearch.common import limits
from websearch.config import Config
from websearch.dialects import DIALECTS
from websearch.extract.model import PageError
from websearch.fetch.domains import permits
from websearch.fetch.model import FetchResult
from websearch.relay.relay import Relay
from websearch.search.model import Hit, SearchResult
from websearch.store.memory import MemoryStore
from websearch.tools.toolbox import Toolbox
from websearch.turn import retries
from websearch.turn.loop import Turn
from websearch.turn.request import ModelRequest, Origin

ANSWER = "It is Amber Heron."
FACT = "The code name is Amber Heron."
REAL_WAITS, retries.WAITS = retries.WAITS, (0,) * len(retries.WAITS)


@dataclass
class Web:
    """Stands in for the searcher and the fetcher."""

    text: str = FACT
    queries: list = field(default_factory=list)
    urls: list = field(default_factory=list)

    async def search(self, query):
        self.queries.append(query.text)
        return SearchResult((Hit(self.text, "https://example.test/notes", self.text),), provider="stand-in")

    async def fetch(self, url, prompt="", offset=0, **filters):
        self.urls.append(url)
        return FetchResult(url, self.text, self.text)

    def objection(self, url, allowed_domains=(), blocked_domains=()):
        return None if permits(url, allowed_domains, blocked_domains) else PageError("Not allowed.", "url_not_allowed")


@dataclass
class Played:
    dialect: str
    raw: bytes
    web: Web
    follow_ups: list
    steps: list = field(default_factory=list)

    @cached_property
    def events(self):
        return wire.events(self.raw)

    @property
    def comparable(self):
        """The bytes, less the ids that are drawn at random."""
        return re.sub(rb"_[0-9a-f]{16,24}\b", b"_ID", self.raw)

    def accumulated(self):
        """The final message as the official SDK builds it, after a check of the stream's shape."""
        shape.check(self.dialect, self.events)
        events = [event for event in self.events if event != "[DONE]" and event.get("type") != "ping"]
        final = {"anthropic": _message, "chat": _completion, "responses": _response}[self.dialect](events)
        return final.model_dump(mode="json", exclude_none=True, warnings=False)

    @cached_property
    def whole(self):
        return DIALECTS[self.dialect].as_whole(self.raw)

    @cached_property
    def shown(self):
        """Text and reasoning, deltas joined."""
        pieces = []
        for event in self.events:
            if event != "[DONE]":
                delta = (event.get("choices") or [event])[0].get("delta") or {}
                values = [delta] if isinstance(delta, str) else [delta.get(key) for key in _TEXT_KEYS]
                pieces += [value if isinstance(value, str) else json.dumps(value) for value in values if value]
        return "".join(pieces)


_TEXT_KEYS = ("reasoning_content", "thinking", "content", "text")


def _message(events):
    message, extra = None, {"json_bufs": {}} if "json_bufs" in accumulate_event.__code__.co_varnames else {}
    for event in events:
        event = anthropic._models.construct_type(type_=anthropic.types.RawMessageStreamEvent, value=event)
        message = accumulate_event(event=event, current_snapshot=message, **extra)
    return message


def _completion(events):
    state = ChatCompletionStreamState()
    for event in events:
        state.handle_chunk(openai._models.construct_type(type_=ChatCompletionChunk, value=event))
    return state.current_completion_snapshot


def _response(events):
    state = ResponseStreamState(input_tools=openai.omit, text_format=openai.omit)
    for event in events:
        handled = state.handle_event(openai._models.construct_type(type_=ResponseStreamEvent, value=event))
    return handled[-1].response


def request_body(dialect, history="What is the code name?", tools=("read_file",), **fields):
    history = [{"role": "user", "content": history}] if isinstance(history, str) else history
    declared = [tool(dialect, each) if isinstance(each, str) else each for each in tools]
    key = DIALECTS[dialect].conversation_key
    return {"model": wire.MODEL, "stream": True, key: history, "tools": declared, **fields}


async def prepare_async(dialect, body, config=None, store=None, **origin):
    origin = Origin(housekeeping=clients.HOUSEKEEPING, **origin)
    request = ModelRequest(
        DIALECTS[dialect], json.dumps(body).encode(), config or Config(), store or MemoryStore(), origin
    )
    changed = await request.prepare()
    return request, json.loads(changed) if changed else body


def prepare(*arguments, **options):
    return asyncio.run(prepare_async(*arguments, **options))


def stream(dialect, *parts, **options):
    return b"".join(wire.Reply(*parts, **options).stream(dialect))


async def play_async(dialect, chunks, later=None, body=None, config=None, web=None, store=None, checked=True, **origin):
    """`chunks` is the first reply, and `later` the streams that follow-ups get; the last repeats.

    In place of a stream there may be an error to raise, or a function of the follow-up's body that gives one.
    """
    web, follow_ups = web or Web(), []
    later = later or [stream(dialect, ANSWER)]
    request, _ = await prepare_async(dialect, body or request_body(dialect), config, store, **origin)

    async def ask(follow_up):
        follow_ups.append(json.loads(follow_up))
        reply = later[min(len(follow_ups), len(later)) - 1]
        if isinstance(reply, Exception):
            raise reply
        yield reply(follow_ups[-1]) if callable(reply) else reply

    turn = Turn(request, lambda: Toolbox(request.config, web, web), ask)
    relay = Relay(turn)
    for chunk in [chunks] if isinstance(chunks, bytes) else chunks:
        if (passed := relay.lets_through(chunk)) is not None:
            relay.tape.outbox.append(passed)
        else:
            relay.feed(chunk)
        if relay.at_work:  # Otherwise no task waits for its turn.
            await asyncio.sleep(0)
    relay.end()
    while not relay.finished:
        await relay.changed.wait()
        relay.changed.clear()
    raw = b"".join(relay.tape.outbox)
    assert raw[: limits.REPLY_BYTES] == relay.tape.delivered[: limits.REPLY_BYTES]
    for follow_up in follow_ups if checked else ():
        strict.check(dialect, follow_up)
    return Played(dialect, raw, web, follow_ups, turn.steps)


def play(*arguments, **options):
    return asyncio.run(play_async(*arguments, **options))


def bytewise(data):
    return struct.unpack(f"{len(data)}c", data)


def eventwise(data):
    return re.split(rb"(?<=\n\n)", data)[:-1]


def cut_at_random(random, data, most=12):
    cuts = sorted(random.sample(range(len(data) + 1), min(random.randint(0, most), len(data))))
    return [data[start:end] for start, end in zip([0, *cuts], [*cuts, len(data)], strict=True) if end > start]
