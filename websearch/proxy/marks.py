"""What the list of flows shows of a turn: a mark, a comment, and a label that ties its follow-ups to it."""

from mitmproxy import ctx, hooks, http

PARENT = "follow_up_of"
SEARCHED, FAILED, LEFT = ":mag:", ":x:", ":door:"
_COMMENT = "websearch_comment"  # Our part of the flow's comment, to tell it from the user's.


def label(flow: http.HTTPFlow) -> str:
    """The same for a turn and its follow-ups."""
    return "#" + str(flow.metadata.get(PARENT, flow.id))[:5]


def put(flow: http.HTTPFlow, mark: str, comment: str) -> None:
    """In place of our former mark and comment. The user's own stay."""
    if flow.marked in ("", SEARCHED, FAILED, LEFT):
        flow.marked = mark
    theirs = flow.comment.replace(flow.metadata.pop(_COMMENT, ""), "", 1).strip("; ")
    flow.comment = "; ".join(filter(None, (comment, theirs)))
    if comment:
        flow.metadata[_COMMENT] = comment


def tie(follow_up: http.HTTPFlow, parent: http.HTTPFlow, number: int) -> None:
    """Before a follow-up is sent."""
    follow_up.metadata[PARENT] = parent.id
    put(follow_up, "", f"{label(parent)} follow-up {number}")
    put(parent, SEARCHED, f"{label(parent)} waiting for follow-up {number}")
    ctx.master.addons.trigger(hooks.UpdateHook([parent]))


def put_cause(flow: http.HTTPFlow, cause: str, mark: str = FAILED) -> None:
    """The cause goes first, since the column shows only a comment's start."""
    put(flow, mark, "; ".join(filter(None, (cause, flow.metadata.get(_COMMENT)))))


def clear(flow: http.HTTPFlow, had_record: bool) -> None:
    if _COMMENT not in flow.metadata and (had_record or PARENT in flow.metadata):
        flow.comment = ""  # Dumps of version 1 do not tell whose it is.
    put(flow, "", "")
    flow.metadata.pop(PARENT, None)
