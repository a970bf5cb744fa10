"""The launcher's last line."""

from collections.abc import Sequence

from websearch.common.text import counted, one_line
from websearch.reports.status import Counts


def summary(counts: Counts, watches_loopback: bool = True, may_yet: bool = False) -> str:
    """`may_yet` says that the command has left a process running, which may still ask."""
    if not counts.came_through:
        if may_yet:
            return f"no model request has come through yet. If none does: {_advice(counts, watches_loopback)}"
        return f"no model request came through: {_advice(counts, watches_loopback)}"
    parts = [counted(counts.turns, "turn"), _calls(counts.searches, counts.failed_searches, "search")]
    if counts.fetches:
        parts.append(_calls(counts.fetches, counts.failed_fetches, "fetch"))
    if counts.pages_unread:
        parts.append(f"{counts.pages_unread} of {counted(counts.pages_unread + counts.pages_read, 'page')} unread")
    if counts.calls_handed_over:
        parts.append(f"{counted(counts.calls_handed_over, 'web call')} handed to the CLI's own tools")
    sentences = [", ".join(parts)]
    sent, received = counts.follow_up_input_tokens, counts.follow_up_output_tokens
    if sent or received:
        sentences.append(f"Follow-ups used {sent:,} input and {received:,} output tokens")
    if counts.calls_denied:
        sentences.append(f"{counted(counts.calls_denied, 'web call')} not run: {counts.last_denial}")
    if counts.turns_with_cuts:
        turns = counted(counts.turns_with_cuts, "turn")
        sentences.append(f"Results were cut in {turns}, since the provider refused more")
    if counts.first_failure:
        sentences.append(f"First failure: {counts.first_failure}")
    elif counts.first_unread:
        sentences.append(f"First unread page: {counts.first_unread}")
    return ". ".join(each.rstrip(".") for each in (*sentences, *counts.cures))


def _calls(number: int, failed: int, noun: str) -> str:
    return f"{counted(number, noun)} ({failed} failed)" if failed else counted(number, noun)


def _advice(counts: Counts, watches_loopback: bool) -> str:
    if counts.rejected:
        return (
            f"the client refused our certificate for {_listed(counts.rejected)}. Make it trust the file"
            " that SSL_CERT_FILE names, and check that its own settings do not replace NODE_EXTRA_CA_CERTS"
        )
    if counts.tunnelled:
        advice = f"if your provider is among {_listed(counts.tunnelled)}, watch it with --host HOST"
    else:
        advice = "check that the command obeys HTTPS_PROXY, and that its own settings name no other proxy"
    return advice if watches_loopback else f"{advice}; if it runs on this machine, add --host localhost"


def _listed(hosts: Sequence[str]) -> str:
    return one_line(", ".join(hosts))
