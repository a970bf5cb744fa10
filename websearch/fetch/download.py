"""Getting a page's bytes: one guarded request at a time, with no cookies and none of the URL's credentials."""

import asyncio
import math
import re
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass

import httpx

from websearch import __version__
from websearch.common.hosts import Address
from websearch.common.outbound import Route
from websearch.common.tasks import TimeBudget
from websearch.common.text import one_line
from websearch.config.settings import FetchSettings
from websearch.extract.model import BlockedError, Download, PageError, challenged, too_large
from websearch.fetch.capacity import Capacity
from websearch.fetch.guard import Guard

MAX_URL_CHARS = 8000
MAX_HELD_BYTES = 48_000_000
_SECONDS_BEFORE_NEXT_ADDRESS = 1.5
_SECONDS_FOR_REFUSAL = 0.5
_BLOCKED_STATUSES = (401, 403, 429, 503)
_HEADERS = {
    # Without `Mozilla`: filters such as Anubis challenge what claims to be a browser.
    "User-Agent": f"mitmproxy-websearch/{__version__}",
    "Accept": "text/markdown, text/html;q=0.9, text/plain;q=0.8, */*;q=0.5",
    "Accept-Encoding": "gzip",
}
_CHALLENGE_HEADERS = (
    ("cf-mitigated", re.compile("challenge"), "Cloudflare"),
    ("x-amzn-waf-action", re.compile("challenge|captcha"), "AWS WAF"),
    ("x-vercel-mitigated", re.compile("challenge"), "Vercel"),
    # It also sends this cookie empty, to clear it.
    ("set-cookie", re.compile(r"[\w.-]{0,80}anubis-cookie-verification[\w-]*=\w"), "Anubis"),
)
_CHALLENGE_PATHS = {"/.within.website/": "Anubis", "/_fs-ch-": "Fastly", "/cdn-cgi/challenge-platform/": "Cloudflare"}


class PageBudget(TimeBudget):
    """A page's place in the queues, and its site's time. Waiting for a turn spends none of that."""

    def __init__(self, seconds: float = math.inf, priority: int = 0) -> None:
        super().__init__(seconds)
        self.priority = priority


@dataclass(frozen=True)
class SiteResponse:
    status: int
    headers: httpx.Headers
    download: Download
    location: str  # Set for a redirect, whose body is not read.
    private: bool

    def refusal(self) -> PageError | None:
        if self.location or httpx.codes.is_success(self.status):
            return None
        kind = BlockedError if self.status in _BLOCKED_STATUSES else PageError
        code = "too_many_requests" if self.status == 429 else "url_not_accessible"
        return kind(f"The site answered {status_of(self.status)}.", code)


def status_of(status: int) -> str:
    return f"HTTP {status} {httpx.codes.get_reason_phrase(status)}".strip()


def parse_url(text: str, base: httpx.URL | None = None) -> httpx.URL:
    """An http(s) URL without credentials or fragment."""
    if len(text) > MAX_URL_CHARS:
        raise PageError(f"The URL is longer than {MAX_URL_CHARS:,} characters.", "url_too_long")
    text = text.strip()
    if base is None and re.match(r"[\w-]+(\.[\w-]+)+(:\d+)?(/|\?|$)", text):
        text = f"https://{text}"
    try:
        url = base.join(text) if base else httpx.URL(text)
        plain_host = url.host and re.fullmatch(rb"[\w.:-]+", url.raw_host)  # A proxy might decode `%31%30.0.0.1`.
        if url.scheme in ("http", "https") and plain_host and 0 < (80 if url.port is None else url.port) < 65536:
            return url.copy_with(userinfo=b"", fragment=None) if url.userinfo or "#" in str(url) else url
    except (httpx.InvalidURL, ValueError):
        pass
    if base:
        raise PageError("The page redirects to something that is no http or https URL.", "url_not_allowed")
    raise PageError("That is not a valid http or https URL.", "invalid_tool_input")


class Downloader:
    def __init__(self, settings: FetchSettings, route: Route, capacity: Capacity) -> None:
        self._max_bytes = settings.max_bytes
        self._headers = _HEADERS | ({"User-Agent": settings.user_agent} if settings.user_agent else {})
        self._route, self._capacity = route, capacity
        self._guard = Guard(settings.allow_hosts, route, capacity.resolver)

    @asynccontextmanager
    async def get(
        self, url: httpx.URL, budget: PageBudget, api_headers: Mapping[str, str] | None = None
    ) -> AsyncIterator[SiteResponse]:
        """The body counts against the limits until the block ends."""
        async with self._capacity.download(budget.priority), AsyncExitStack() as held:
            try:
                async with budget.spending():
                    response = await self._ask(url, api_headers, held)
            except TimeoutError:
                raise PageError(f"The site took more than {round(budget.seconds, 1):g} s.") from None
            except httpx.ProxyError as error:
                raise PageError(f"The upstream proxy refused the request: {one_line(str(error))}") from error
            except (httpx.HTTPError, OSError) as error:
                raise PageError(f"The connection failed: {one_line(str(error)) or type(error).__name__}") from error
            yield response

    async def _ask(self, url: httpx.URL, api_headers: Mapping[str, str] | None, held: AsyncExitStack) -> SiteResponse:
        proxy = self._route.proxy_for(url)
        addresses = await self._guard.addresses(url, proxied=proxy is not None)
        if any(address.is_loopback for address in addresses):
            proxy = None
        headers = {**self._headers, **(api_headers or {})}
        async with self._transport(proxy) as transport:
            if proxy:
                response = await transport.handle_async_request(httpx.Request("GET", url, headers=headers))
            else:
                response = await _request_at(addresses, transport, url, headers)
            _check_for_challenge(response)
            location = response.headers["location"] if response.has_redirect_location else ""
            download = Download(str(url), b"")
            if not location and (response.is_success or api_headers is not None):
                download = await self._read(url, response, held)
            elif (
                response.status_code in _BLOCKED_STATUSES and "html" in response.headers.get("content-type", "").lower()
            ):
                with suppress(PageError, httpx.HTTPError, TimeoutError):  # The status says enough without it.
                    download = await asyncio.wait_for(self._read(url, response, held), _SECONDS_FOR_REFUSAL)
        private = self._guard.is_exception(url, addresses)
        return SiteResponse(response.status_code, response.headers, download, location, private)

    def _transport(self, proxy: str | None) -> httpx.AsyncHTTPTransport:
        """A bare transport keeps no cookies, and a new one shares no connection between names on one address."""
        try:
            return httpx.AsyncHTTPTransport(verify=self._route.tls, proxy=self._route.through(proxy), trust_env=False)
        except (ImportError, ValueError, httpx.InvalidURL):  # Their text may hold the proxy's password.
            message = "The upstream proxy cannot be used. It must be http(s)://, or socks5:// with socksio installed."
            raise PageError(message, "unavailable") from None

    async def _read(self, url: httpx.URL, response: httpx.Response, held: AsyncExitStack) -> Download:
        media_type = response.headers.get("content-type", "").partition(";")[0].strip().lower()
        if media_type.startswith(("image/", "audio/", "video/", "font/")) and not media_type.endswith("+xml"):
            raise PageError(f"The page is {one_line(media_type, 80)}, which has no text.", "unsupported_content_type")
        if int(response.headers.get("content-length", 0)) > self._max_bytes:
            raise too_large(self._max_bytes)
        body = bytearray()
        try:
            async for chunk in response.aiter_raw():
                body += chunk
                self._capacity.held_bytes += len(chunk)
                if len(body) > self._max_bytes:
                    raise too_large(self._max_bytes)
                if self._capacity.held_bytes > max(MAX_HELD_BYTES, self._max_bytes):
                    raise PageError("Too many large pages are being read at once. Try again.", "too_many_requests")
        finally:
            held.callback(self._release, len(body))
        compression = response.headers.get("content-encoding", "").strip().lower()
        return Download(str(url), bytes(body), media_type, response.charset_encoding or "", compression)

    def _release(self, size: int) -> None:
        self._capacity.held_bytes -= size


async def _request_at(
    addresses: Sequence[Address], transport: httpx.AsyncHTTPTransport, url: httpx.URL, headers: Mapping[str, str]
) -> httpx.Response:
    """Connecting to an address that was checked leaves no second look-up that could answer differently."""
    headers = {"Host": url.netloc.decode(), **headers}

    async def send(address: Address, patience: float | None) -> httpx.Response:
        extensions = {"sni_hostname": url.raw_host.decode().rstrip("."), "timeout": {"connect": patience}}
        request = httpx.Request("GET", url.copy_with(host=str(address)), headers=headers, extensions=extensions)
        return await transport.handle_async_request(request)

    for address in addresses[:-1]:
        with suppress(httpx.ConnectError, httpx.ConnectTimeout):
            return await send(address, _SECONDS_BEFORE_NEXT_ADDRESS)
    return await send(addresses[-1], None)


def _check_for_challenge(response: httpx.Response) -> None:
    for name, pattern, product in _CHALLENGE_HEADERS:
        if any(pattern.match(value.lower()) for value in response.headers.get_list(name)):
            raise challenged(product)
    if response.status_code == 403 and "x-datadome" in response.headers:  # Its pages that pass have the header too.
        raise challenged("DataDome")


def check_redirect(url: httpx.URL) -> None:
    for part, product in _CHALLENGE_PATHS.items():
        if part in url.path:
            raise challenged(product)
