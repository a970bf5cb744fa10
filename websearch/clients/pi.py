"""pi, which has no web tools."""

from fnmatch import fnmatchcase

from websearch.clients.base import Client
from websearch.clients.discovery import ClientSettings, folder
from websearch.common import jsons

_OFFERED_NAMES = {"search": "web_search", "fetch": "web_fetch"}


def _read_settings(found: ClientSettings) -> None:
    home = folder("PI_CODING_AGENT_DIR", "~/.pi/agent")
    for models, path in found.files(home / "models.json"):
        for provider in map(jsons.obj, jsons.obj(models.get("providers")).values()):
            for entry in (provider, *jsons.objects(provider.get("models"))):
                found.provider_url(entry.get("baseUrl"), path)
    for settings, _ in found.files(home / "settings.json"):
        found.provider_name(settings.get("defaultProvider"))
    found.provider_name(*found.option("--provider"), *(each.split("/")[0] for each in found.option("--model")))
    for kind, name in _OFFERED_NAMES.items():
        reason = _leaves_out(found, name)
        if reason:
            found.deny([kind], reason)


def _leaves_out(found: ClientSettings, tool: str) -> str:
    """Return why pi's options would leave out an extension's tool of this name, or an empty string."""
    entries = found.listed("--tools", "-t")
    allowed = [entry for entry in entries if not entry.startswith(("+", "-"))]
    if any(fnmatchcase(tool, entry) for entry in found.listed("--exclude-tools", "-xt")) or f"-{tool}" in entries:
        return f"pi's command line excludes {tool}."
    if f"+{tool}" in entries or any(fnmatchcase(tool, entry) for entry in allowed):
        return ""
    if found.has_option("--no-tools", "-nt"):
        return "pi was started with --no-tools."
    if allowed or (found.has_option("--tools", "-t") and not entries):
        return f"pi's --tools does not list {tool}."
    return ""


PI = Client(
    title="pi",
    programs=("pi", "pi-coding-agent"),
    user_agent="pi/",
    prompt_lines=("You are a coding assistant running inside pi,",),
    ca_variables=("NODE_EXTRA_CA_CERTS",),
    read_settings=_read_settings,
    management_commands=("config", "install", "list", "remove", "uninstall", "update"),
    offers=("search", "fetch"),
)
