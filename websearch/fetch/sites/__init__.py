"""Readers for sites that plain HTTP reads badly. To add one, write a `SiteReader` and list it in `readers`."""

import httpx

from websearch.config import ResolvedConfig, fetching
from websearch.config.fetching import Rewrite
from websearch.extract.model import Page
from websearch.fetch.download import parse_url
from websearch.fetch.page_request import PageRequest
from websearch.fetch.sites.base import SiteReader
from websearch.fetch.sites.github import GitHubApi, GitHubFiles, GitHubIssues, GitHubReleases
from websearch.fetch.sites.stack_exchange import StackExchange
from websearch.store import Store


class Rewriter(SiteReader):
    name = "The URL from fetch.rewrites"
    is_built_in = False

    def __init__(self, rewrite: Rewrite) -> None:
        self._rewrite = rewrite

    def claims(self, url: httpx.URL) -> bool:
        return bool(self._rewrite.applied(url))

    async def read(self, url: httpx.URL, page_request: PageRequest) -> Page:
        return await page_request.follow(parse_url(self._rewrite.applied(url)))


def readers(config: ResolvedConfig, store: Store) -> tuple[SiteReader, ...]:
    """Return the site readers in the order in which they are tried."""
    github = GitHubApi(config.github_token, store)
    return (
        *map(Rewriter, fetching.rewrites(config.fetch.rewrites)),
        GitHubFiles(github),
        GitHubIssues(github),
        GitHubReleases(github),
        StackExchange(store),
    )
