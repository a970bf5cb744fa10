"""What a CLI's user has allowed or denied it on the web."""

from dataclasses import dataclass


@dataclass(frozen=True)
class LaunchRules:
    """What the launcher knows of its command that no request shows."""

    offered: tuple[str, ...] = ()  # The kinds of tool to add to requests that lack them.
