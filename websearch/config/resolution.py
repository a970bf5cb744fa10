"""What the settings mean under a given set of environment variables."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, fields
from pathlib import Path

from websearch.config import fetching
from websearch.config.document import place_of
from websearch.config.loader import user_file
from websearch.config.registry import Enabled, enabled_providers
from websearch.config.settings import Config
from websearch.config.store_url import Address, ValkeyAddress, address_of

# Lists, as NAME=VALUE, the variables that we set to give a CLI its search tool.
OUR_SWITCHES = "WEBSEARCH_SWITCHES"


@dataclass(frozen=True, kw_only=True)
class ResolvedConfig(Config):
    """The settings, with all that depends on the environment filled in and checked."""

    search_providers: Enabled
    store_address: Address
    github_token: str = field(repr=False)

    @property
    def secrets(self) -> frozenset[str]:
        """Every key and password that the settings hold."""
        found = {secret for provider in self.search_providers.providers for secret in provider.secrets}
        found.add(self.github_token)
        if isinstance(self.store_address, ValkeyAddress):
            found.add(self.store_address.password)
        return frozenset(found - {""})


def resolve(config: Config, environment: Mapping[str, str]) -> ResolvedConfig:
    """Fill in the settings from `environment`. Raises ConfigError for every mistake that reading the file did not."""
    variables = users_variables(environment)
    if not variables.get("SEARXNG_URL", "").strip():
        variables["SEARXNG_URL"] = _own_searxng_url(environment)
    token_place = place_of(config.document.get("fetch") or {}, "github_token")
    return ResolvedConfig(
        **{each.name: getattr(config, each.name) for each in fields(Config)},
        search_providers=enabled_providers(config.websearch, variables),
        store_address=address_of(config.store, variables),
        github_token=fetching.github_token(config.fetch.github_token, variables, token_place),
    )


def users_variables(environment: Mapping[str, str]) -> dict[str, str]:
    """Return `environment` without our own switches, which would otherwise read as a choice of search provider."""
    ours = environment.get(OUR_SWITCHES, "").split()
    return {name: value for name, value in environment.items() if f"{name}={value}" not in ours}


def own_searxng_file(environment: Mapping[str, str]) -> Path:
    """Return the file in which `websearch searxng` leaves the URL of the SearXNG that it started."""
    return user_file(environment).with_name("searxng-url")


def _own_searxng_url(environment: Mapping[str, str]) -> str:
    with suppress(FileNotFoundError, NotADirectoryError, RuntimeError):  # The last: there is no home folder.
        return own_searxng_file(environment).read_text().strip()
    return ""
