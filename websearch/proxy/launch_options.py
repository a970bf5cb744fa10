"""The mitmproxy options in which the launcher says what it knows of its command."""

from collections.abc import Sequence

from mitmproxy import addonmanager, ctx

from websearch.clients.rules import LaunchRules


def add_to(loader: addonmanager.Loader) -> None:
    loader.add_option("websearch_offer", Sequence[str], [], "Tools to add to requests that lack them: search, fetch.")


def current_rules() -> LaunchRules:
    return LaunchRules(offered=tuple(ctx.options.websearch_offer))
