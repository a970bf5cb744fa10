"""The rule that only URLs which have appeared may be fetched, so that a page cannot have the model invent one.

A URL has appeared if the user or the web supplied it. The output of any other tool needs more care, because the model
can have a command print a URL that carries the user's files.
"""

import re
from collections.abc import Iterable
from enum import Enum, auto
from urllib.parse import unquote

from websearch.common.redaction import has_opaque_token, loggable_url
from websearch.search.model import SearchResult
from websearch.tools.envelope import Stretch, stretches
from websearch.tools.model import MessageText
from websearch.tools.names import returns_web_text
from websearch.tools.result import ToolResult

_SCHEME = re.compile(r"https?://", re.IGNORECASE)
# A URL ends at a delimiter, at punctuation that ends a sentence, or where prose that needs no spaces goes on.
_DELIMITER = r"""(?:$|[\s"'`<>)\]}|\\#]|(?u:[^\w\x00-\x7f]))"""
_ENDS = rf"/?(?=[.,;:!?*_]*{_DELIMITER}|[\u3000-\u9fff\uac00-\ud7af])"
# How a search's text and its block list a result. The search provider gave these, whatever the query was.
_RESULT_LINK = re.compile(r"^(?:URL: |\d+\. \[.*\]\()\S+$", re.MULTILINE)

_FILE_READER = re.compile(r"(?:read|view|open)(?:_?(?:many_)?files?)?|grep(?:_\w+)?|glob|ls|list_dir\w*", re.IGNORECASE)
_QUOTING = re.compile(r"""["'\\]""")  # A shell joins what these set apart.
_ESCAPED_SPACE = re.compile(r"\\[nrt]")
# Cloning a repository does not put a link into its README.
_CLONE = re.compile(r'(?:(?<!\\)"|&& )git clone (?:-[\w=-]+ (?:\d+ )?)*https://[\w./-]+(?=[ "])')
_PUBLIC_ID = re.compile(r"/(?:commits?|blob|tree|raw|compare)/[0-9a-f.]{40,83}\b|/GHSA(?:-\w{4}){3}\b")


class _ResultSource(Enum):
    """Where a tool's result comes from."""

    WEB = auto()
    SERVER = auto()  # An MCP server.
    FILE = auto()
    COMMAND = auto()  # Any other tool, since it may run one.


def _source_of(tool: str) -> _ResultSource:
    if returns_web_text(tool):
        return _ResultSource.WEB
    if tool.startswith("mcp_"):
        return _ResultSource.SERVER
    return _ResultSource.FILE if _FILE_READER.fullmatch(tool) else _ResultSource.COMMAND


class SeenUrls:
    """The URLs that have appeared in a conversation, and in the results that are added to it."""

    def __init__(
        self, conversation: Iterable[MessageText] = (), listed: Iterable[str] = (), sandboxed: bool = False
    ) -> None:
        """`listed` holds the URLs of earlier search results that the conversation does not show.

        `sandboxed` says that the client runs the model's commands without a network.
        """
        self._conversation = list(conversation)
        self._listed = set(listed)
        self._sandboxed = sandboxed

    def add(self, tool_result: ToolResult) -> None:
        self._conversation.append(MessageText("tool", tool_result.for_model(), tool=f"web_{tool_result.call.kind}"))
        if isinstance(tool_result.result, SearchResult):
            self._listed.update(hit.url for hit in tool_result.result.hits)

    def __contains__(self, url: object) -> bool:
        return isinstance(url, str) and (url in self._listed or self._has_appeared(_Link(url)))

    def _has_appeared(self, link: "_Link") -> bool:
        if not link.host:
            return False
        model_wrote_it = model_named_host = command_ran = False
        for message in self._conversation:
            if message.role not in ("call", "user", "tool"):
                continue
            source = _source_of(message.tool)
            command_ran |= message.role != "user" and source is _ResultSource.COMMAND
            if message.role == "call":
                model_wrote_it = model_wrote_it or link.is_written_in(message.text)
                if source in (_ResultSource.SERVER, _ResultSource.COMMAND):
                    model_named_host = model_named_host or link.host_is_named_in(message.text)
                continue
            if not link.is_written_in(message.text):
                continue
            if message.role == "user":
                found = any(map(link.is_given_by_user, stretches(message.text)))
            elif source is _ResultSource.WEB:
                found = link.is_in_web_results(message.text, may_be_echo=model_wrote_it)
            elif self._sandboxed and command_ran and source is not _ResultSource.SERVER:
                found = False  # A file may hold a command's output too.
            elif not message.tool and any(stretch.target is not None for stretch in stretches(message.text)):
                found = link.is_in_web_results(message.text, may_be_echo=True)
            else:
                found = link.is_in(message.text) and not (model_wrote_it or model_named_host or link.carries_token)
            if found:
                return True
        return False


class _Link:
    """A URL that the model wants to fetch, and the ways in which a text may hold it."""

    def __init__(self, url: str) -> None:
        scheme = _SCHEME.match(url)
        without_scheme = url[scheme.end() :] if scheme else url
        self._address = _plain(without_scheme.partition("#")[0]).removesuffix("/")
        self.host, slash, path = self._address.partition("/")
        address = f"(?i:{re.escape(self.host)}){re.escape(slash + path)}"
        self._written = re.compile(address)
        self._linked = re.compile(f"(?i:https?)://{address}{_ENDS}")
        # People leave the scheme out.
        self._typed = re.compile(rf"(?:(?i:https?)://|(?<![\w@./=-])){address}{_ENDS}", re.ASCII)
        # The last two labels, since data also fits in a subdomain.
        name = re.sub(r":\d*$", "", self.host.partition("?")[0].rpartition("@")[2]).rstrip(".").lower()
        self._domain = name if name[-1:].isdigit() else ".".join(name.split(".")[-2:])

    @property
    def carries_token(self) -> bool:
        """Return whether opening it may sign someone in or unsubscribe them."""
        url = f"https://{self._address}"
        return loggable_url(url) != url or has_opaque_token(_PUBLIC_ID.sub("", url))

    def is_written_in(self, text: str) -> bool:
        """Return whether the text holds it at all, even as the start of a longer URL."""
        return bool(self._written.search(_plain(text)))

    def is_in(self, text: str) -> bool:
        return bool(self._linked.search(_plain(text)))

    def host_is_named_in(self, arguments: str) -> bool:
        words = _QUOTING.sub("", _ESCAPED_SPACE.sub(" ", _plain(_CLONE.sub("", arguments)))).lower()
        return bool(re.search(rf"(?<![a-z\d-]){re.escape(self._domain)}(?![a-z\d-])", words))

    def is_given_by_user(self, stretch: Stretch) -> bool:
        """A user's message also carries the results of the calls that the model leaked."""
        if stretch.target is None:
            return bool(self._typed.search(_plain(stretch.text)))
        return self._is_in_envelope(stretch)

    def is_in_web_results(self, text: str, *, may_be_echo: bool) -> bool:
        """Outside an envelope, nothing tells a result from the model's own words that a tool repeats."""
        for stretch in stretches(text):
            if self._is_in_envelope(stretch) or (
                stretch.target is None and not may_be_echo and self.is_in(stretch.text)
            ):
                return True
        return False

    def _is_in_envelope(self, stretch: Stretch) -> bool:
        if stretch.target is None or stretch.failed:
            return False
        if not self.is_written_in(stretch.target):
            return self.is_in(stretch.text)
        # The model wrote it in this very call, so only a search's list of results counts.
        return stretch.kind == "search" and self.is_in("\n".join(_RESULT_LINK.findall(stretch.text)))


def _plain(text: str) -> str:
    """The same URL is spelt differently in JSON, HTML and Markdown."""
    return unquote(text.replace("\\/", "/").replace("\\u0026", "&").replace("&amp;", "&"))
