"""What the view shows in a flow's Request and Response tabs.

Why the proxy did or did not act comes from the flow's metadata alone. The bodies only tell what was said.
"""

from collections.abc import Iterator

from mitmproxy import http

from websearch import clients
from websearch.clients.base import Client
from websearch.common import jsons
from websearch.common.jsons import Json
from websearch.dialects.decoder import Decoder
from websearch.proxy import marks
from websearch.proxy.view import bodies, gemini, messages
from websearch.proxy.view.layout import MOST_CHARS, both_ends, record_sections, section, step_section
from websearch.reports import flow_metadata
from websearch.reports.reply_steps import CLIENT_CALL, PROVIDER_CALL, content_steps, stop_note
from websearch.tools.model import system_prompt
from websearch.turn.verdict import UNFINISHED, verdict_of

_RUNNING = "The turn has not ended. This is what it has done so far."
_SAVED_RUNNING = "The turn had not ended when this flow was saved or copied. This is what it had done."
_NO_RECORD = "The flow has no record of this turn: it passed unread, or an earlier release saved it."
_FOLLOWS = "If the CLI's rules allow it, the search follows as a side request, in a row of its own."
_GEMINI = "The proxy takes no calls out of Gemini's replies."


def request_tab(flow: http.HTTPFlow) -> Iterator[str]:
    request = bodies.request_in(flow)
    record = jsons.obj(flow.metadata.get(flow_metadata.KEY))
    if record and not flow.response:  # A side request has no Response tab until it is answered.
        yield from _running(flow)
        yield from record_sections(record, marks.label(flow), ())
    if request:
        yield from messages.request_sections(request)


def response_tab(flow: http.HTTPFlow, response: http.Response) -> Iterator[str]:
    request = bodies.request_in(flow)
    record = jsons.obj(flow.metadata.get(flow_metadata.KEY))
    if record:
        yield from _running(flow)
        client = _sender(flow, request)
        steps = [_with_what_follows(step, client) for step in jsons.objects(record.get("steps"))]
        yield from record_sections(record | {"steps": steps}, marks.label(flow), messages.preview(request))
    elif request or flow_metadata.PASSED_ON_KEY in flow.metadata:
        yield from _running(flow)
        yield from _reply_sections(flow, response, request)


def _reply_sections(flow: http.HTTPFlow, response: http.Response, request: bodies.SentRequest | None) -> Iterator[str]:
    """Lay out a flow in which the proxy found no web call, or a follow-up."""
    is_follow_up = marks.PARENT in flow.metadata
    passed_on = jsons.string(flow.metadata.get(flow_metadata.PASSED_ON_KEY))
    if is_follow_up:
        yield section("follow-up", f"of the turn {marks.label(flow)}", "The Request tab has the results that it gave.")
    elif passed_on:
        yield section("side request", text=passed_on)

    reply = bodies.reply_in(flow)
    steps = list(content_steps(reply, ((part, part.text) for part in reply.parts), "reply")) if reply else []
    has_ended = flow_metadata.RUNNING_KEY not in flow.metadata
    error = _error(flow, response, reply) if has_ended else ""
    if error:
        yield section("error", text=error)
    elif has_ended and not is_follow_up and not passed_on:
        yield _why_no_search(flow, _sender(flow, request), reply, steps)
    yield from (section("note", text=text) for text in jsons.strings(flow.metadata.get(flow_metadata.NOTES_KEY)))
    note = stop_note(reply) if reply else None
    if note:
        yield step_section(note)
    yield from messages.preview(request)
    for step in steps:
        if is_follow_up and step["type"] == CLIENT_CALL:
            step["type"] = "call"  # The turn's own flow tells who ran it.
        yield step_section(step | {"text": both_ends(step["text"], MOST_CHARS)})
    if has_ended and not steps and not error:
        yield _reply_without_content(response, reply)


def _running(flow: http.HTTPFlow) -> Iterator[str]:
    if flow_metadata.RUNNING_KEY in flow.metadata:
        yield section("running", text=_RUNNING if flow.live else _SAVED_RUNNING)


def _error(flow: http.HTTPFlow, response: http.Response, reply: Decoder | None) -> str:
    broken = f"The reply broke off: {flow.error.msg}" if flow.error else ""
    if not reply:
        return bodies.error_in(response) or broken
    verdict = verdict_of(reply)
    if verdict == UNFINISHED:
        return broken or "The reply broke off."
    return verdict.flaw if verdict.kind == "failed" else ""


def _reply_without_content(response: http.Response, reply: Decoder | None) -> str:
    if reply:
        return section("reply", "empty")
    text = response.get_text(strict=False) or ""
    return section("reply", "as it was sent" if text.strip() else "empty", both_ends(text, MOST_CHARS))


def _sender(flow: http.HTTPFlow, request: bodies.SentRequest | None) -> Client | None:
    conversation = request.dialect.conversation(request.body) if request else ()
    return clients.sender(flow.request.headers, lambda: system_prompt(conversation))


def _why_no_search(flow: http.HTTPFlow, client: Client | None, reply: Decoder | None, steps: list[Json]) -> str:
    metadata = flow.metadata
    called = _names(steps, CLIENT_CALL)
    title = client.title if client else "the client"
    searches = [name for name in called if client and name in client.side_request_tools]
    if searches:
        return section("search follows", text=f"The model called {title}'s own {searches[0]}. {_FOLLOWS}")

    reasons = list(jsons.strings(metadata.get(flow_metadata.NOT_RUN_KEY)))
    reasons += jsons.strings(metadata.get(flow_metadata.NO_SEARCH_KEY))
    if gemini.serves(flow.request.path):
        reasons.append(_GEMINI)
    elif flow_metadata.NOT_RUN_KEY not in metadata:
        reasons.append(_NO_RECORD)
    if called:
        reasons.append(f"The model called the client's tool {', '.join(called)}, which {title} runs.")
    run_by_provider = _names(steps, PROVIDER_CALL)
    if run_by_provider:
        reasons.append(f"The provider ran its own {', '.join(run_by_provider)}.")
    if not reasons and reply and reply.stopped_normally and flow_metadata.NO_SEARCH_KEY in metadata:
        reasons.append("The model asked for none. The request had a web tool.")
    # With the client's or the provider's call, there may well have been a search.
    heading = "no search by the proxy" if called or run_by_provider else "no search"
    return section(heading, text="\n".join(reasons) or "The proxy found no web call in the reply.")


def _with_what_follows(step: Json, client: Client | None) -> Json:
    """Add to a call that was handed over that it comes back as a side request, if it does."""
    if client and step.get("tool") in client.side_request_tools:
        return step | {"text": f"{step['text']} {_FOLLOWS}"}
    return step


def _names(steps: list[Json], step_type: str) -> list[str]:
    return list(dict.fromkeys(step["target"] for step in steps if step["type"] == step_type))
