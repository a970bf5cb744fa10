"""Ask through the official SDKs in any dialect, and get an outcome that is the same in all of them."""

import json
from contextlib import contextmanager
from dataclasses import dataclass, field

import anthropic
import openai
from openai.lib.streaming.chat import ChatCompletionStreamState

from tests.support import PATIENCE, shape
from tests.support.wire import MODEL, events

KEY = "sk-marked-7f3a9c1e5b2d4086"
QUESTION = "What is the release code?"
STOPS = {"end_turn": "end", "stop": "end", "tool_use": "tool", "tool_calls": "tool", "max_tokens": "length"}


@dataclass
class Outcome:
    dialect: str
    asked: list  # The history that was sent.
    status: int = 0
    headers: dict = field(default_factory=dict)
    version: str = ""
    raw: bytes = b""
    text: str = ""  # Of a stream: the deltas, joined.
    reasoning: str = ""
    calls: list = field(default_factory=list)  # (id, name, arguments) for the client to run.
    stop: str | None = None  # "end", "tool" or "length"
    tokens: tuple | None = None  # (input, output)
    error: str | None = None  # An HTTP error or an error event. A broken connection raises instead.
    final: dict | None = None  # The SDK's final message, completion or response.

    @property
    def parts(self):
        """Messages blocks or Responses items."""
        return self.final["content" if self.dialect == "anthropic" else "output"]

    def then(self, words="Go on."):
        """The next request's history, as a client builds it. `words` answer its calls, or are the user's."""
        identifiers = [call[0] for call in self.calls]
        if self.dialect == "anthropic":
            reply = [{"role": "assistant", "content": self.parts}]
            blocks = [{"type": "tool_result", "tool_use_id": each, "content": words} for each in identifiers]
            answers = blocks and [{"role": "user", "content": blocks}]
        elif self.dialect == "chat":
            reply = [self.final["choices"][0]["message"]]
            answers = [{"role": "tool", "tool_call_id": each, "content": words} for each in identifiers]
        else:
            reply = self.parts
            answers = [{"type": "function_call_output", "call_id": each, "output": words} for each in identifiers]
        return [*self.asked, *reply, *(answers or [{"role": "user", "content": words}])]


def key_in(request):
    """As a stand-in received it. The header depends on the SDK and its version."""
    return request.headers.get("x-api-key") or request.headers["authorization"].removeprefix("Bearer ")


def tool(dialect, name):
    """A function tool's declaration."""
    schema = {"type": "object", "properties": {}}
    if dialect == "anthropic":
        return {"name": name, "input_schema": schema}
    function = {"name": name, "parameters": schema}
    return {"type": "function"} | ({"function": function} if dialect == "chat" else function)


def ask(
    proxy,
    url,
    dialect,
    history=QUESTION,
    *,
    stream=True,
    tools=("read_file",),
    on_text=lambda text: None,
    on_bytes=lambda raw: None,
    http=None,
    indexed=True,
    **body,
):
    """One turn through `proxy` (a `Mitm`, or None) to the base URL `url`, which lacks "/v1".

    `tools` holds names or whole declarations, `http` options for the HTTP client, and `body` more request fields.
    The callbacks get all that has arrived so far. A stream must be one well-formed message.
    `indexed=False` is for a provider whose own Responses events lack the indexes that the SDK's accumulator needs.
    """
    outcome = Outcome(dialect, [{"role": "user", "content": history}] if isinstance(history, str) else history)
    if tools:
        body["tools"] = [tool(dialect, each) if isinstance(each, str) else each for each in tools]

    def show(text):
        outcome.text += text
        on_text(outcome.text)

    sdk = anthropic if dialect == "anthropic" else openai
    with _http_client(sdk, proxy, http or {}) as transport:
        transport.event_hooks = {"response": [lambda response: _tap(response, outcome, on_bytes)]}
        options = {"api_key": KEY, "http_client": transport, "max_retries": 0, "timeout": PATIENCE}
        try:
            if dialect == "anthropic":
                _messages(anthropic.Anthropic(base_url=url, **options), outcome, body, stream and show)
            elif dialect == "chat":
                _chat(openai.OpenAI(base_url=f"{url}/v1", **options), outcome, body, stream and show)
            else:
                _responses(openai.OpenAI(base_url=f"{url}/v1", **options), outcome, body, stream and show, indexed)
        except sdk.APIConnectionError:
            raise
        except sdk.APIError as error:
            outcome.error = str(error)
    if stream and outcome.status == 200:
        shape.check(dialect, events(outcome.raw))
    return outcome


@contextmanager
def _http_client(sdk, proxy, options):
    """A client with a connection from an earlier turn, as a CLI has, if the proxy keeps `idle_clients`."""
    route = {"proxy": proxy.url, "verify": proxy.tls} if proxy else {"verify": False}
    if options or not hasattr(proxy, "idle_clients"):
        with sdk.DefaultHttpxClient(**route | options, trust_env=False) as client:
            yield client
        return
    try:
        client = proxy.idle_clients[sdk].pop()
    except IndexError:
        client = sdk.DefaultHttpxClient(**route, trust_env=False)
    yield client
    proxy.idle_clients[sdk].append(client)


def _tap(response, outcome, on_bytes):
    outcome.status, outcome.headers, outcome.version = response.status_code, response.headers, response.http_version
    chunks = response.iter_bytes

    def recorded(*arguments):
        for chunk in chunks(*arguments):
            outcome.raw += chunk
            on_bytes(outcome.raw)
            yield chunk

    response.iter_bytes = recorded


def _plain(value):
    """An SDK object as JSON, without what the SDK's helpers added."""
    if hasattr(value, "model_dump"):
        value = value.model_dump(mode="json", exclude_none=True, warnings=False)
    if isinstance(value, dict):
        return {key: _plain(inner) for key, inner in value.items() if not key.startswith("parsed")}
    return [_plain(inner) for inner in value] if isinstance(value, list) else value


def _settle(outcome, streamed, text):
    assert not streamed or text == outcome.text, f"the deltas say {outcome.text!r}, the final message {text!r}"
    outcome.text = text


def _messages(client, outcome, body, show):
    request = {"model": MODEL, "max_tokens": 1000, "messages": outcome.asked, "extra_body": body}
    if show:
        with client.messages.stream(**request) as stream:
            for text in stream.text_stream:
                show(text)
            message = stream.get_final_message()
    else:
        message = client.messages.create(**request)
    outcome.final = _plain(message)
    _settle(outcome, show, "".join(block["text"] for block in outcome.parts if block["type"] == "text"))
    outcome.reasoning = "".join(block.get("thinking", "") for block in outcome.parts)
    outcome.calls = [(b["id"], b["name"], b["input"]) for b in outcome.parts if b["type"] == "tool_use"]
    outcome.stop = STOPS.get(message.stop_reason, message.stop_reason)
    outcome.tokens = (message.usage.input_tokens, message.usage.output_tokens)


def _chat(client, outcome, body, show):
    request = {"model": MODEL, "messages": outcome.asked, "extra_body": body}
    if show:
        state = ChatCompletionStreamState()
        for chunk in client.chat.completions.create(**request, stream=True, stream_options={"include_usage": True}):
            for choice in chunk.choices:
                if isinstance(parts := choice.delta.content, list):  # Mistral's form, which the SDK cannot add up.
                    choice.delta.content = "".join(part.get("text", "") for part in parts)
            for event in state.handle_chunk(chunk):
                if event.type == "content.delta":
                    show(event.delta)
        completion = state.current_completion_snapshot
    else:
        completion = client.chat.completions.create(**request)
    outcome.final = _plain(completion)
    (choice,) = outcome.final["choices"]
    message = choice["message"]
    assert message["role"] == "assistant"
    _settle(outcome, show, message.get("content", ""))
    outcome.reasoning = message.get("reasoning_content", "")
    for call in message.get("tool_calls", []):
        outcome.calls.append((call["id"], call["function"]["name"], json.loads(call["function"]["arguments"])))
    outcome.stop = STOPS.get(choice["finish_reason"], choice["finish_reason"])
    outcome.tokens = completion.usage and (completion.usage.prompt_tokens, completion.usage.completion_tokens)


def _responses(client, outcome, body, show, indexed):
    request = {"model": MODEL, "input": outcome.asked, "extra_body": body}
    if show:
        with (
            client.responses.stream(**request) if indexed else client.responses.create(**request, stream=True) as stream
        ):
            for event in stream:
                if event.type == "response.output_text.delta":
                    show(event.delta)
        assert event.type in shape.RESPONSE_ENDS, f"the stream ends with {event.type}"
        response = event.response
    else:
        response = client.responses.create(**request)
    outcome.final = _plain(response)
    if response.status == "failed":
        outcome.error = response.error.message
        return
    parts = [part for item in outcome.parts for key in ("summary", "content") for part in item.get(key, [])]
    _settle(outcome, show, "".join(part["text"] for part in parts if part["type"] == "output_text"))
    outcome.reasoning = "".join(part["text"] for part in parts if part["type"] != "output_text")
    calls = [item for item in outcome.parts if item["type"] == "function_call"]
    outcome.calls = [(call["call_id"], call["name"], json.loads(call["arguments"])) for call in calls]
    outcome.stop = "length" if response.status == "incomplete" else "tool" if calls else "end"
    outcome.tokens = response.usage and (response.usage.input_tokens, response.usage.output_tokens)
