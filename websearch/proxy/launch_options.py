"""The mitmproxy options in which the launcher says what it knows of its command."""

from collections.abc import Sequence

from mitmproxy import addonmanager, ctx

from websearch.clients.rules import LaunchRules


def add_to(loader: addonmanager.Loader) -> None:
    loader.add_option("websearch_offer", Sequence[str], [], "Tools to add to requests that lack them: search, fetch.")
    loader.add_option("websearch_client", str, "", "The title of the CLI that the launcher started.")
    loader.add_option("websearch_switched_on", Sequence[str], [], "Tools that a switch gives that CLI: search, fetch.")
    loader.add_option("websearch_denied", Sequence[str], [], "Tools that are denied to that CLI, each as KIND:REASON.")
    loader.add_option("websearch_sandboxed", bool, False, "Whether that CLI runs its commands in a sandbox.")
    loader.add_option("websearch_local_ports", Sequence[str], [], "The only ports of this machine to read turns at.")


def current_rules() -> LaunchRules:
    options = ctx.options
    denials = (each.partition(":") for each in options.websearch_denied)
    return LaunchRules(
        offered=tuple(options.websearch_offer),
        client=options.websearch_client,
        switched_on=tuple(options.websearch_switched_on),
        denied={kind: reason for kind, _, reason in denials},
        sandboxed=options.websearch_sandboxed,
        local_ports=tuple(int(port) for port in options.websearch_local_ports if port.isdecimal()),
    )
