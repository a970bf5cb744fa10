"""The record that holds what is known of one CLI."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from websearch.clients.discovery import ClientSettings
from websearch.clients.rules import OwnTool
from websearch.common.jsons import Json


@dataclass(frozen=True)
class Daemon:
    """A background process that takes over a CLI's turns, with the variables that it started with."""

    title: str
    pid_files: Callable[[], Sequence[Path]]  # JSON with a `pid`.
    stop: str  # The command that ends it.
    unless: tuple[str, ...] = ()  # With any of these on its command line, the CLI does without it.
    is_used_by: Callable[[Sequence[str]], bool] = lambda _: True  # Given a command line, where versions differ.


@dataclass(frozen=True)
class KnownFailure:
    """A failure inside the CLI, which the proxy sees only in the next turn's request."""

    words: bytes  # Looked for first, since that is much faster than the pattern.
    pattern: bytes  # What follows them.
    cure: str
    probe: str  # A URL that the CLI needs, for `websearch doctor`.


@dataclass(frozen=True)
class Client:
    title: str
    programs: tuple[str, ...]  # Its command, and its package if that is named otherwise.

    # For the launcher:
    ca_variables: tuple[str, ...]  # Any one of these makes it trust a CA. The first is the one to advise.
    base_url_variables: tuple[str, ...] = ()
    certificate_variables: tuple[str, ...] = ()  # They name its client certificate, the key and the key's passphrase.
    read_settings: Callable[[ClientSettings], None] = lambda _: None
    offers: tuple[str, ...] = ()  # The kinds of web tool that it lacks.
    hidden_variables: tuple[str, ...] = ()  # With these it would search around us.
    daemon: Daemon | None = None
    switches: Mapping[str, str] = field(default_factory=dict)  # Variables for its search tool. The first turns it on.
    search_hosts: tuple[str, ...] = ()  # What that tool then calls.
    flags: Callable[[Sequence[str]], Sequence[str]] = lambda _: ()  # To add, given its command line.
    management_commands: tuple[str, ...] = ()  # Its subcommands that ask no model, such as `login`.

    # For the proxy, to tell that a request is this CLI's:
    user_agent: str = ""  # In lower case, how a word of its User-Agent starts.
    prompt_lines: tuple[str, ...] = ()  # How a line of its system prompt starts, which a router passes on.

    # For the proxy, about a request of this CLI's:
    own_tools: tuple[OwnTool, ...] = ()
    tool_loader: str = ""  # The tool that it declares when its web tools are only listed, as deferred.
    side_request_tools: tuple[str, ...] = ()  # Its tools whose searches come back to the proxy as side requests.
    hosted_tools: tuple[str, ...] = ()  # Its names for a web tool that the provider would run.
    # Given a turn's headers: the kinds of tool that it shows unless they are denied, and those to be offered to it.
    expects_tools: Callable[[Mapping[str, str]], Sequence[str]] = lambda _: ()
    wants_tools: Callable[[Mapping[str, str]], Sequence[str]] = lambda _: ()
    is_sandboxed: Callable[[Mapping[str, str]], bool] = lambda _: False  # Whether its commands run in a sandbox.
    # Given a request's headers and the text of a user message in it: whether a model wrote that message.
    model_wrote: Callable[[Mapping[str, str], str], bool] = lambda _, __: False

    # For the proxy, which applies these of all CLIs to every request:
    session_headers: tuple[str, ...] = ()
    session_in_body: Callable[[Json], str] = lambda _: ""
    housekeeping: tuple[str, ...] = ()  # How its prompts for titles, summaries and the like open.

    known_failures: tuple[KnownFailure, ...] = ()
    turn_path: str = ""  # In the path of its turns, if they are in no dialect of ours.
    opens_websocket: Callable[[Mapping[str, str]], bool] = lambda _: False  # Given an upgrade's headers.
