"""`websearch doctor`: a line for each check, either a pass or a cause with its cure."""

import asyncio
import dataclasses
import os
import ssl
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple
from urllib.request import proxy_bypass_environment  # type: ignore[attr-defined]

import httpx

from websearch.cli.output import show
from websearch.cli.search import searching
from websearch.clients import BASE_URL_VARIABLES, CLIENTS, discover
from websearch.clients.base import Client
from websearch.clients.discovery import base_url
from websearch.clients.hosts import needs_watching
from websearch.common.hosts import is_loopback
from websearch.common.outbound import Route
from websearch.common.text import counted, one_line
from websearch.config import Config, ConfigError, ResolvedConfig, load, resolve
from websearch.extract.model import PageError
from websearch.fetch.fetcher import Fetcher
from websearch.launcher import daemons
from websearch.launcher.asking import ask_proxy, hosts_of, listener_at
from websearch.launcher.certificates import ca_folder
from websearch.launcher.checks import in_settings, known_client, missing_from_proxy, shell_route, unknown_to_proxy
from websearch.launcher.environment import CommandEnvironment
from websearch.reports.status import ProxyDescription
from websearch.search.model import Query, SearchResult
from websearch.store import connect as store_address
from websearch.store.database import StoreError

SEARCH_SECONDS = 5
TEST_QUERY = "wikipedia"

_PAGES_TRIED = 3
_WANTS_CERTIFICATE = "wants a client certificate: for Claude Code, name it in CLAUDE_CODE_CLIENT_CERT"
_EXPORT = 'run eval "$(websearch env)"'


class Check(NamedTuple):
    passed: bool
    subject: str
    finding: str


def doctor(config_path: Path | None, cli: str | None = None) -> int:
    client = known_client(cli)
    route = shell_route()
    try:
        resolved = resolve(load(config_path), os.environ)
        config: Config = resolved
        checks = [Check(True, "config", str(config_path or "no file, so the defaults apply")), _store(resolved)]
        checks += asyncio.run(_searching(resolved, route))
    except ConfigError as error:
        config, checks = Config(), [Check(False, "config", str(error))]
    shell_check, description = _https_proxy()
    checks += _shell(config, shell_check, description)
    if client:
        checks += _client(client, config, description, route)
    for check in checks:
        show(f"{'ok' if check.passed else 'FAIL':<4}  {check.subject}: {one_line(check.finding, 2000)}")
    return 0 if all(check.passed for check in checks) else 1


def _store(config: ResolvedConfig) -> Check:
    try:
        return Check(True, "store", store_address.check(config))
    except StoreError as error:
        return Check(False, "store", str(error))


async def _searching(config: ResolvedConfig, route: Route) -> list[Check]:
    timeout = min(config.search.timeout, SEARCH_SECONDS)
    quick = dataclasses.replace(config.search, timeout=timeout, read_pages=0, blocked_domains=())
    brief = dataclasses.replace(config.fetch, timeout=min(config.fetch.timeout, SEARCH_SECONDS))
    async with searching(dataclasses.replace(config, search=quick, fetch=brief), route) as (searcher, fetcher):
        ids = [provider.id for provider in searcher.providers]
        answers = await asyncio.gather(*(searcher.search(Query(TEST_QUERY), id) for id in ids))
        checks = [Check(bool(answers), "providers", searcher.describe()), *map(_provider, ids, answers)]
        urls = list(dict.fromkeys(hit.url for found in answers for hit in found.hits))
        if urls and (config.search.read_pages or config.fetch.enabled):
            checks.append(await _pages(fetcher, urls[:_PAGES_TRIED]))
        return checks


def _provider(id: str, found: SearchResult) -> Check:
    if found.error:
        return Check(False, id, found.error)
    if not (found.hits or found.text):
        return Check(False, id, f'found nothing for "{TEST_QUERY}": check the engines or the index behind it')
    answer = counted(len(found.hits), "result") if found.hits else "text without links"
    return Check(True, id, f"{answer} in {found.milliseconds} ms")


async def _pages(fetcher: Fetcher, urls: list[str]) -> Check:
    """One page is enough: any site may refuse us."""
    pages = await asyncio.gather(*map(fetcher.read, urls))
    for url, page in zip(urls, pages, strict=True):
        if not isinstance(page, PageError):
            return Check(True, "pages", f"read {len(page.text):,} characters of {url}")
    return Check(False, "pages", f"none of {counted(len(urls), 'result')} could be read. {urls[0]}: {pages[0]}")


def _client(client: Client, config: Config, description: ProxyDescription | None, route: Route) -> Iterator[Check]:
    """`description` is of the shell's proxy. Without one, the checks are of what `websearch run` would start."""
    title, found = client.title, discover(client)
    variables = dict(os.environ) | {each.name: each.value for each in found.overrides}
    ours = None
    for each in found.overrides:  # `websearch env --json` names a running proxy in a CLI's settings.
        if each.name.lower() == "https_proxy" and (named := _ask_local_proxy(each.value)):
            ours, description = each.value, named
    environment = CommandEnvironment(config, client, found, running=hosts_of(description) if description else None)
    obstacles = list(in_settings(environment, ours))
    yield from (Check(False, title, obstacle) for obstacle in obstacles)
    if not obstacles:
        yield Check(True, title, "nothing in its settings bypasses the proxy")
    if description:
        yield from (Check(False, title, lack) for lack in missing_from_proxy(client, description))
        yield from (Check(False, title, risk) for risk in unknown_to_proxy(environment))
        unset = found.lacking
        if unset is None:
            unset = [name for name in environment.switches if name not in variables]
        if unset:
            cure = f'run eval "$(websearch env {client.programs[0]})"'
            yield Check(False, title, f"it has no search tool without {unset[0]}: {cure}")
    else:
        yield from (Check(True, title, reason) for reason in dict.fromkeys(found.denied.values()))
    daemon = daemons.running_daemon(environment, ())
    if daemon:
        yield Check(daemon.is_harmless or bool(ours), title, daemon.finding)
    if not found.base_urls:
        yield Check(True, title, "its settings name no base URL, so its provider must be in `hosts` or `extra_hosts`")
    for url in found.base_urls:
        subject = f"{url.address}, from {url.source},"
        answer = _ask(f"{url.scheme}://{url.address}/", route)
        if isinstance(answer, str) and not (answer == _WANTS_CERTIFICATE and found.client_certificate):
            yield Check(False, title, f"{subject} {answer}")
        elif environment.hosts.reads(url):
            yield Check(True, title, f"{subject} answers and is watched")
        elif not needs_watching(url, client):
            yield Check(True, title, f"{subject} answers and is left to its own search")
        elif not environment.hosts.skips(url.host, url.effective_port):
            yield Check(False, title, f"{subject} is not watched by the running proxy: add it to `extra_hosts`")
    for known_failure in client.known_failures:
        if known_failure.cure not in found.applied_cures:
            answer = _ask(known_failure.probe, route)
            works = answer == 200
            yield Check(
                works, title, f"{known_failure.probe.partition('?')[0]} answers" if works else known_failure.cure
            )


def _ask_local_proxy(value: str) -> ProxyDescription | None:
    url = base_url(value)
    return ask_proxy(value) if url and url.is_local else None


def _ask(url: str, route: Route) -> int | str:
    """Return the status of a request that carries no key and shows no certificate, or why there was none."""
    try:
        proxy = route.through(route.proxy_for(httpx.URL(url)))
        with httpx.stream("GET", url, proxy=proxy, verify=route.tls, trust_env=False, timeout=SEARCH_SECONDS) as reply:
            return reply.status_code
    except (httpx.HTTPError, httpx.InvalidURL, ImportError, ValueError) as error:
        if "CERTIFICATE_REQUIRED" in str(error):
            return _WANTS_CERTIFICATE
        is_trust = "CERTIFICATE_VERIFY_FAILED" in str(error)
        cure = "name its CA in SSL_CERT_FILE" if is_trust else "check the address, and that it is running"
        return f"cannot be reached ({str(error) or type(error).__name__}): {cure}"


def _shell(config: Config, proxy_check: Check, description: ProxyDescription | None) -> Iterator[Check]:
    ca_path = ca_folder() / "mitmproxy-ca-cert.pem"
    yield _ca_file(ca_path)
    yield proxy_check
    if description:
        if description.refused_edit:
            yield Check(False, "proxy", f"it keeps its last good settings, having refused: {description.refused_edit}")
        yield _trust(ca_path)
        yield from _bypasses(config)


def _certificates(path: str | Path) -> list[Any]:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    try:
        context.load_verify_locations(path)
    except OSError:
        return []
    return context.get_ca_certs()


def _ca_file(path: Path) -> Check:
    renew = f"delete {path.parent / 'mitmproxy-ca*'}, and the next start makes a new CA"
    if not path.exists():
        return Check(True, "CA", f"{path} will be made at the first start")
    certificates = _certificates(path)
    if not certificates:
        return Check(False, "CA", f"{path} holds no readable certificate: {renew}")
    if ssl.cert_time_to_seconds(certificates[0]["notAfter"]) < time.time():
        return Check(False, "CA", f"{path} has expired: {renew}")
    return Check(True, "CA", str(path))


def _https_proxy() -> tuple[Check, ProxyDescription | None]:
    """Check the shell's proxy, and return its description too if it is this product."""
    urls = {base_url(value) for value in map(os.getenv, ("HTTPS_PROXY", "https_proxy")) if value}
    if len(urls) > 1:
        return Check(False, "HTTPS_PROXY", f"differs from https_proxy, and CLIs may read either: {_EXPORT}"), None
    if not urls:
        return Check(True, "HTTPS_PROXY", f"not set; `websearch run` sets it, or for this shell {_EXPORT}"), None
    url = urls.pop()
    if not url:
        return Check(False, "HTTPS_PROXY", f"is not a URL such as http://127.0.0.1:8080: {_EXPORT}"), None
    address = url.address
    listener = listener_at(url.host, url.port or 80) if is_loopback(url.host) else "other"
    if listener == "nothing":
        return Check(False, "HTTPS_PROXY", f"nothing listens on {address}: start the proxy, or unset this"), None
    if listener == "other":
        return Check(True, "HTTPS_PROXY", f"{address} is not a local mitmproxy; start CLIs with `websearch run`"), None
    description = ask_proxy("http://" + (os.getenv("HTTPS_PROXY") or os.environ["https_proxy"]).rpartition("://")[2])
    if url.scheme != "http":
        return Check(False, "HTTPS_PROXY", f"must start with http://, as in http://{address}"), description
    if not description:
        cure = "it lacks the addon, wants a login or is of an older version. Start it again with `websearch serve`"
        return Check(False, "HTTPS_PROXY", f"the mitmproxy on {address} does not answer as websearch: {cure}"), None
    providers = ", ".join(description.search_providers) or "no provider"
    finding = f"websearch {description.version} listens on {address}, and searches with {providers}"
    return Check(True, "HTTPS_PROXY", finding), description


def _trust(ca_path: Path) -> Check:
    ours = _certificates(ca_path)
    clients: list[str] = []
    for name in dict.fromkeys(name for client in CLIENTS for name in client.ca_variables):
        path = os.getenv(name)
        if not path:
            continue
        certificates = _certificates(path)
        if not certificates:
            return Check(False, "trust", f"{name} names {path}, which is missing or holds no certificate: {_EXPORT}")
        # Without the usual file, the proxy has a folder of its own, and the CA's name is all there is to go by.
        if any(each in ours if ours else "mitmproxy" in str(each["subject"]) for each in certificates):
            clients += [client.title for client in CLIENTS if name in client.ca_variables]
    if not clients:
        return Check(False, "trust", f"neither NODE_EXTRA_CA_CERTS nor SSL_CERT_FILE holds {ca_path}: {_EXPORT}")
    return Check(True, "trust", f"the CA is set for {', '.join(dict.fromkeys(clients))}")


def _bypasses(config: Config) -> Iterator[Check]:
    base_urls = [url for name in BASE_URL_VARIABLES if (url := base_url(os.getenv(name, "")))]
    hosts = (*(url.address for url in base_urls), *config.extra_hosts, *config.hosts)
    bypassed = next(filter(proxy_bypass_environment, hosts), None)
    if bypassed:
        yield Check(False, "NO_PROXY", f"keeps {bypassed} away from the proxy: {_EXPORT}")
    if any(url.scheme == "http" for url in base_urls) and not (os.getenv("HTTP_PROXY") or os.getenv("http_proxy")):
        yield Check(
            False, "HTTP_PROXY", f"not set, so opencode and Codex reach an http:// provider directly: {_EXPORT}"
        )
