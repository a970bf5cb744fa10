"""One entry of the registry, checked and with its variables filled in."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import httpx


class ProviderError(Exception):
    """A failed search. The text gives cause and cure, and may hold a key until it is redacted."""

    def __init__(self, message: str, code: str = "unavailable") -> None:
        super().__init__(message)
        self.code = code


@dataclass(frozen=True)
class Provider:
    id: str
    type: str
    label: str
    url: httpx.URL = field(default_factory=httpx.URL, repr=False)
    tool: str = ""
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    params: Mapping[str, Any] = field(default_factory=dict, repr=False)
    args: Mapping[str, Any] = field(default_factory=dict, repr=False)  # Placeholders are filled for each search.
    variables: Mapping[str, str] = field(default_factory=dict, repr=False)  # By placeholder: `env:NAME`.
    fills_defaults: bool = False  # Whether `args` gets defaults for the parameters that the model left out.
    weight: int = 1  # 0 keeps a provider for failover only.
    secrets: frozenset[str] = field(default=frozenset(), repr=False)

    @property
    def address(self) -> str:
        """The URL without the parts that may hold a key."""
        path = self.url.path.rstrip("/") if self.type == "searxng" else ""
        return f"{self.url.scheme}://{self.url.netloc.decode()}{path}"
