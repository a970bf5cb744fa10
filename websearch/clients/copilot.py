"""Copilot CLI, which can fetch but not search."""

from itertools import takewhile

from websearch.clients.base import Client
from websearch.clients.discovery import ClientSettings
from websearch.clients.rules import OwnTool, positive, query_only
from websearch.common.jsons import Json


def _tools_after(found: ClientSettings, option: str) -> list[str]:
    """Return the names that an option lists. It takes every word up to the next option, and commas too."""
    words = found.option(option)
    for at, word in enumerate(found.command):
        if word == option:
            words += takewhile(lambda each: not each.startswith("-"), found.command[at + 1 :])
    return [name.strip() for word in words for name in word.split(",")]


def _read_settings(found: ClientSettings) -> None:
    """Note the options that deny search. A request itself shows whether the fetch tool is there."""
    if found.has_option("--available-tools") and "web_search" not in _tools_after(found, "--available-tools"):
        found.deny(["search"], "Copilot CLI's --available-tools does not list web_search.")
    for option, name in (("--excluded-tools", "web_search"), ("--deny-tool", "web_search"), ("--deny-tool", "url")):
        if name in _tools_after(found, option):
            found.deny(["search"], f"Copilot CLI was started with {option} {name}.")


def _fetch_arguments(url: str, given: Json) -> Json:
    return {"url": url} | positive(given, "offset", "start_index")


COPILOT_CLI = Client(
    title="Copilot CLI",
    programs=("copilot",),
    prompt_lines=("You are the GitHub Copilot CLI",),
    own_tools=(OwnTool("search", "web_search", query_only), OwnTool("fetch", "web_fetch", _fetch_arguments)),
    expects_tools=lambda _: ("fetch",),
    ca_variables=("NODE_EXTRA_CA_CERTS", "SSL_CERT_FILE"),
    base_url_variables=("COPILOT_PROVIDER_BASE_URL",),
    read_settings=_read_settings,
    management_commands=("login", "mcp", "plugin", "update", "version"),
    offers=("search",),
)
