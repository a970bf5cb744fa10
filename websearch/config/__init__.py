"""The settings, and reading them from `config.yaml`."""

from websearch.config.errors import ConfigError
from websearch.config.loader import describe, load, locate, shadowed, user_file
from websearch.config.resolution import ResolvedConfig, resolve
from websearch.config.settings import (
    Config,
    DeclaredTools,
    FetchSettings,
    InterceptSettings,
    Registry,
    SearchSettings,
    StoreSettings,
)

__all__ = [
    "Config",
    "ConfigError",
    "DeclaredTools",
    "FetchSettings",
    "InterceptSettings",
    "Registry",
    "ResolvedConfig",
    "SearchSettings",
    "StoreSettings",
    "describe",
    "load",
    "locate",
    "resolve",
    "shadowed",
    "user_file",
]
