"""What the list of flows shows of a turn: a mark, a comment, and a label that ties its follow-ups to it."""

import re
import secrets

from mitmproxy import ctx, hooks, http

PARENT = "follow_up_of"
SEARCHED, FAILED, LEFT, DENIED = ":mag:", ":x:", ":door:", ":no_entry_sign:"
_COMMENT = "websearch_comment"  # Our part of the flow's comment, to tell it from the user's.
_LABEL = "websearch_label"  # A flow's id will not do: a replay keeps it, and a copy gets another.
_LABEL_DIGITS = 5
_LABEL_IN_COMMENT = re.compile(r"(?:^|; )(#[0-9a-f]{5}) ")


def label(flow: http.HTTPFlow) -> str:
    """Return the label of a flow's turn, which is the same for its follow-ups."""
    if _LABEL in flow.metadata:
        return str(flow.metadata[_LABEL])
    saved_by_earlier_release = _LABEL_IN_COMMENT.search(own_comment(flow))
    if saved_by_earlier_release:
        return saved_by_earlier_release[1]
    return "#" + str(flow.metadata.get(PARENT, flow.id))[:_LABEL_DIGITS]


def assign_label(flow: http.HTTPFlow) -> str:
    """Return a flow's label, and keep it in the flow so that a copy has it too."""
    flow.metadata[_LABEL] = label(flow)
    return label(flow)


def own_comment(flow: http.HTTPFlow) -> str:
    """Return the proxy's part of a flow's comment."""
    return str(flow.metadata.get(_COMMENT, ""))


def put(flow: http.HTTPFlow, mark: str, comment: str) -> None:
    """Replace the proxy's mark and comment. The user's own stay."""
    if flow.marked in ("", SEARCHED, FAILED, LEFT, DENIED):
        flow.marked = mark
    theirs = flow.comment.replace(flow.metadata.pop(_COMMENT, ""), "", 1).strip("; ")
    flow.comment = joined(comment, theirs)
    if comment:
        flow.metadata[_COMMENT] = comment


def joined(*comments: str) -> str:
    """Join the parts of a comment. The column shows only its start, so a cause should come first."""
    return "; ".join(filter(None, comments))


def tie(follow_up: http.HTTPFlow, parent: http.HTTPFlow, number: int) -> None:
    """Mark a follow-up that is about to be sent as its turn's, and the turn as waiting for it."""
    turn_label = assign_label(parent)
    follow_up.metadata |= {PARENT: parent.id, _LABEL: turn_label}
    put(follow_up, "", f"{turn_label} follow-up {number}")
    put(parent, SEARCHED, f"{turn_label} waiting for follow-up {number}")
    ctx.master.addons.trigger(hooks.UpdateHook([parent]))


def start_new_turn(flow: http.HTTPFlow, had_record: bool) -> None:
    """Take the proxy's mark and comment off a flow that is replayed, and give it a label of its own."""
    if _COMMENT not in flow.metadata and (had_record or PARENT in flow.metadata):
        flow.comment = ""  # Dumps of version 1 do not tell whose it is.
    put(flow, "", "")
    flow.metadata.pop(PARENT, None)
    flow.metadata[_LABEL] = "#" + secrets.token_hex()[:_LABEL_DIGITS]
