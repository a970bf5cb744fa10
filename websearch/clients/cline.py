"""Cline, which can fetch, but searches only with its own account."""

from pathlib import Path

from websearch.clients.base import Client, Daemon
from websearch.clients.discovery import NEVER_PROXIED, ClientSettings, base_url, folder
from websearch.clients.rules import OwnTool, query_only, url_and_prompt
from websearch.common import jsons


def _data() -> Path:
    return folder("CLINE_DATA_DIR", str(folder("CLINE_DIR", "~/.cline") / "data"))


def _read_settings(found: ClientSettings) -> None:
    data = next(map(Path, found.option("--data-dir")), _data())
    for settings, path in found.files(data / "settings" / "providers.json"):
        providers = jsons.obj(settings.get("providers"))
        for provider in providers.values():
            found.provider_url(jsons.dig(provider, "settings", "baseUrl"), path)
        chosen = next(iter(found.option("-P", "--provider")), jsons.string(settings.get("lastUsedProvider")))
        found.provider_name(chosen)
        url = base_url(jsons.text_at(providers, chosen, "settings", "baseUrl"))
        if chosen == "ollama":
            found.warnings.append("Cline's ollama provider gets no search: use openai-compatible with Ollama's /v1")
        elif url and url.host in NEVER_PROXIED:
            found.warnings.append(
                f"Cline reaches {url.host} around any proxy, and so gets no search: write 0.0.0.0 for it in {path}"
            )


CLINE = Client(
    title="Cline",
    programs=("cline",),
    prompt_lines=("You are Cline,",),
    own_tools=(
        OwnTool("search", "web_search", query_only),
        OwnTool("fetch", "fetch_web_content", lambda url, given: {"requests": [url_and_prompt(url, given)]}),
    ),
    expects_tools=lambda _: ("fetch",),
    ca_variables=("NODE_EXTRA_CA_CERTS", "SSL_CERT_FILE"),
    read_settings=_read_settings,
    management_commands=("auth", "config", "doctor", "hub", "mcp", "update", "version"),
    offers=("search",),
    daemon=Daemon(
        "Cline's hub",
        lambda: [_data() / "locks" / "hub" / "production.json"],
        stop="cline hub stop",
        unless=("--data-dir",),
    ),
)
