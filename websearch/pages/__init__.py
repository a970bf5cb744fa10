"""Reading web pages: the address guard, downloads, extraction and passages."""

from typing import TYPE_CHECKING, Any

from websearch.pages.model import Fetched

if TYPE_CHECKING:
    from websearch.pages.fetcher import Fetcher

__all__ = ["Fetched", "Fetcher"]


def __getattr__(name: str) -> Any:
    # Worker processes import this package too, and should not pay for asyncio and httpx.
    if name != "Fetcher":
        raise AttributeError(name)
    from websearch.pages.fetcher import Fetcher

    return Fetcher
