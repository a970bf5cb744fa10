"""What a running proxy tells the commands: its counts, in a file, and its description, when it is asked.

The launcher reads both at every start, so this imports nothing slow.
"""

from dataclasses import dataclass, field, fields
from typing import Any

from websearch.common import jsons

# `.invalid` never resolves, so a proxy of any other kind cannot pass the question on.
DESCRIPTION_HOST = "websearch.invalid"


@dataclass
class Counts:
    """The contents of the status file. `port` is 0 until the proxy serves."""

    port: int = 0
    turns: int = 0
    searches: int = 0
    fetches: int = 0
    failed_searches: int = 0
    failed_fetches: int = 0
    pages_read: int = 0
    pages_unread: int = 0
    first_failure: str = ""  # Of a search or a fetch, with its cure.
    first_unread: str = ""
    calls_handed_over: int = 0  # To the CLI's own tools.
    calls_denied: int = 0  # By the user's rules.
    last_denial: str = ""  # Why, as a sentence.
    turns_with_cuts: int = 0  # In these the model got only part of some results, since its provider refused more.
    follow_up_input_tokens: int = 0
    follow_up_output_tokens: int = 0
    watched: list[str] = field(default_factory=list)  # Beyond the hosts in the settings.
    rejected: list[str] = field(default_factory=list)
    tunnelled: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)  # Failures that the start found.
    cures: list[str] = field(default_factory=list)  # For failures inside a CLI.
    refused_edit: str = ""
    web: str = ""

    @classmethod
    def from_json(cls, data: bytes) -> "Counts":
        return cls(**_known_fields(cls, data))

    @property
    def came_through(self) -> bool:
        """Whether any model request or search has reached the proxy."""
        return bool(self.turns or self.searches or self.fetches)

    def since(self, before: "Counts") -> "Counts":
        """Return what has been counted after `before` was read."""
        later = Counts(cures=[cure for cure in self.cures if cure not in before.cures])
        for name, value in vars(self).items():
            if isinstance(value, int):
                setattr(later, name, value - getattr(before, name))
        if later.failed_searches or later.failed_fetches:
            later.first_failure = self.first_failure
        if later.pages_unread:
            later.first_unread = self.first_unread
        if later.calls_denied:
            later.last_denial = self.last_denial
        return later


@dataclass(frozen=True)
class ProxyDescription:
    """What a proxy says of itself. It holds no key and no query."""

    version: str = ""
    settings_file: str = ""  # Empty if the defaults apply.
    refused_edit: str = ""  # Why the file as it stands is not in force.
    watched_hosts: list[str] = field(default_factory=list)
    skipped_hosts: list[str] = field(default_factory=list)
    local_ports: list[int] = field(default_factory=list)  # If any are given, its machine's other ports pass unread.
    search_providers: list[str] = field(default_factory=list)
    offered_tools: list[str] = field(default_factory=list)  # The kinds that are added to any request that lacks them.
    upstream: str = ""  # The proxy that it chains to, with any login masked.

    @classmethod
    def from_json(cls, data: bytes) -> "ProxyDescription | None":
        """Return None if `data` is some other program's answer."""
        description = cls(**_known_fields(cls, data))
        return description if description.version else None


def _known_fields(kind: Any, data: bytes) -> dict[str, Any]:
    """Return the fields of `data` that `kind` has too. Another release may have written it."""
    written, blank = jsons.parse(data) or {}, kind()
    names = (each.name for each in fields(kind))
    return {name: written[name] for name in names if type(written.get(name)) is type(getattr(blank, name))}
