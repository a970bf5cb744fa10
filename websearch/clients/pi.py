"""pi, which has no web tools."""

from websearch.clients.base import Client
from websearch.clients.discovery import ClientSettings, folder
from websearch.common import jsons


def _read_settings(found: ClientSettings) -> None:
    home = folder("PI_CODING_AGENT_DIR", "~/.pi/agent")
    for models, path in found.files(home / "models.json"):
        for provider in map(jsons.obj, jsons.obj(models.get("providers")).values()):
            for entry in (provider, *jsons.objects(provider.get("models"))):
                found.provider_url(entry.get("baseUrl"), path)
    for settings, _ in found.files(home / "settings.json"):
        found.provider_name(settings.get("defaultProvider"))
    found.provider_name(*found.option("--provider"), *(each.split("/")[0] for each in found.option("--model")))


PI = Client(
    title="pi",
    programs=("pi", "pi-coding-agent"),
    user_agent="pi/",
    prompt_lines=("You are a coding assistant running inside pi,",),
    ca_variables=("NODE_EXTRA_CA_CERTS",),
    read_settings=_read_settings,
    offers=("search", "fetch"),
)
