"""Copilot CLI, which can fetch but not search."""

from websearch.clients.base import Client
from websearch.clients.rules import OwnTool, positive, query_only
from websearch.common.jsons import Json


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
    offers=("search",),
)
