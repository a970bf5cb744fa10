"""The rule that only URLs which have appeared may be fetched, so that a page cannot have the model invent one."""

import re
from collections.abc import Iterable
from urllib.parse import unquote

from websearch.search.model import SearchResult
from websearch.tools.envelope import stretches
from websearch.tools.model import MessageText
from websearch.tools.result import ToolResult

_SCHEME = re.compile(r"https?://", re.IGNORECASE)
# A URL ends at a delimiter, at punctuation that ends a sentence, or where prose that needs no spaces goes on.
_DELIMITER = r"""(?:$|[\s"'`<>)\]}|\\#]|(?u:[^\w\x00-\x7f]))"""
_ENDS = rf"/?(?=[.,;:!?*_]*{_DELIMITER}|[\u3000-\u9fff\uac00-\ud7af])"


# How a search's text and its block list a result. The search provider gave these, whatever the query was.
_RESULT_LINK = re.compile(r"^(?:URL: |\d+\. \[.*\]\()\S+$", re.MULTILINE)


class SeenUrls:
    """The URLs that have appeared in a conversation, and in the results that are added to it."""

    def __init__(
        self, conversation: Iterable[MessageText] = (), listed: Iterable[str] = (), sandboxed: bool = False
    ) -> None:
        """`listed` holds the URLs of earlier search results that the conversation does not show.

        `sandboxed` says that the client runs the model's commands without a network.
        """
        self._sandboxed = sandboxed
        self._conversation = list(conversation)
        self._listed = set(listed)

    def add(self, tool_result: ToolResult) -> None:
        self._conversation.append(MessageText("tool", tool_result.for_model()))
        if isinstance(tool_result.result, SearchResult):
            self._listed.update(hit.url for hit in tool_result.result.hits)

    def __contains__(self, url: object) -> bool:
        return isinstance(url, str) and (url in self._listed or _has_appeared(url, self._conversation))


def _plain(text: str) -> str:
    """The same URL is spelt differently in JSON, HTML and Markdown."""
    return unquote(text.replace("\\/", "/").replace("\\u0026", "&").replace("&amp;", "&"))


def _has_appeared(url: str, conversation: Iterable[MessageText]) -> bool:
    """In a user's message, or in a tool's result that does not merely echo what the model wrote."""
    match = _SCHEME.match(url)
    host, slash, path = _plain(url[match.end() if match else 0 :].partition("#")[0]).removesuffix("/").partition("/")
    if not host:
        return False
    address = f"(?i:{re.escape(host)}){re.escape(slash + path)}"
    written = re.compile(address)
    linked = re.compile(f"(?i:https?)://{address}{_ENDS}")
    typed = re.compile(rf"(?:(?i:https?)://|(?<![\w@./=-])){address}{_ENDS}", re.ASCII)  # People leave the scheme out.
    model_wrote_it = False
    for role, text in conversation:
        if role == "call":
            model_wrote_it = model_wrote_it or bool(written.search(_plain(text)))
        elif role in ("user", "tool") and written.search(_plain(text)):
            for stretch in stretches(text):
                if stretch.target is not None:
                    may_echo = written.search(_plain(stretch.target))
                    counted = "\n".join(_RESULT_LINK.findall(stretch.text)) if may_echo else stretch.text
                    if (
                        not stretch.failed
                        and (stretch.kind == "search" or not may_echo)
                        and linked.search(_plain(counted))
                    ):
                        return True
                elif (typed if role == "user" else linked).search(_plain(stretch.text)) and (
                    role == "user" or not model_wrote_it
                ):
                    return True
    return False
