"""Getting a page's bytes: one guarded request at a time, with none of the URL's credentials."""

import asyncio
import math
import re
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field

import httpx

from websearch import __version__
from websearch.common.hosts import Address
from websearch.common.outbound import Route
from websearch.common.tasks import TimeBudget
from websearch.common.text import one_line
from websearch.config.settings import FetchSettings
from websearch.extract.model import PageError, challenged
from websearch.fetch.capacity import Capacity, Purpose
from websearch.fetch.guard import Guard
from websearch.fetch.transfer import BLOCKED_STATUSES, SiteResponse, Transfer

MAX_URL_CHARS = 8000
_FEWEST_BYTES = 200  # A site that has sent fewer when its time ends has sent nothing of use.
_SECONDS_BEFORE_NEXT_ADDRESS = 1.5
_SECONDS_FOR_REFUSAL = 0.5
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

    def __init__(
        self, seconds: float = math.inf, priority: int = 0, deadline: float = math.inf, query: str = ""
    ) -> None:
        """A search gives its `deadline` and its `query`, which decide how much of a long page is read, and what."""
        super().__init__(seconds)
        self.priority, self.deadline, self.query = priority, deadline, query
        self.extraction = TimeBudget()  # The time that a worker has for the latest download.


@dataclass
class PageSession:
    """What the requests for one page share. It ends with them, so no cookie is stored or reaches another fetch."""

    purpose: Purpose
    time: TimeBudget  # For all of the downloads together.
    cookies: httpx.Cookies = field(default_factory=httpx.Cookies)

    def cookie_header(self, url: httpx.URL) -> dict[str, str]:
        if not self.cookies:
            return {}
        request = httpx.Request("GET", url, cookies=self.cookies)
        return {"Cookie": request.headers["cookie"]} if "cookie" in request.headers else {}

    def take_cookies(self, url: httpx.URL, response: httpx.Response) -> None:
        # The jar must see the site's name, where the request that was sent has its address. Others cannot be sent back.
        headers = [("set-cookie", value) for value in response.headers.get_list("set-cookie") if value.isascii()]
        if headers:
            self.cookies.extract_cookies(httpx.Response(200, headers=headers, request=httpx.Request("GET", url)))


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
        self, url: httpx.URL, budget: PageBudget, session: PageSession, api_headers: Mapping[str, str] | None = None
    ) -> AsyncIterator[SiteResponse]:
        """Make one request. Its body counts against the limits until the block ends.

        A page that is too large or too slow comes back cut. TimeoutError means that the session's time is used up.
        """
        async with self._capacity.download(budget.priority, session.purpose):
            transfer = Transfer(url, session.purpose, self._capacity.held_bytes, self._max_bytes)
            try:
                await self._transfer_in_time(transfer, budget, session, api_headers)
                yield transfer.response()
            finally:
                transfer.release()

    async def _transfer_in_time(
        self, transfer: Transfer, budget: PageBudget, session: PageSession, api_headers: Mapping[str, str] | None
    ) -> None:
        try:
            async with session.time.spending(), budget.spending():
                await self._ask(transfer, session, api_headers)
        except TimeoutError:
            if api_headers is None and len(transfer.body) >= _FEWEST_BYTES:
                transfer.cut_by = "time"
            else:
                raise too_slow(budget) from None
        except httpx.ProxyError as error:
            raise PageError(f"The upstream proxy refused the request: {one_line(str(error))}") from error
        except (httpx.HTTPError, OSError) as error:
            raise PageError(f"The connection failed: {one_line(str(error)) or type(error).__name__}") from error

    async def _ask(self, transfer: Transfer, session: PageSession, api_headers: Mapping[str, str] | None) -> None:
        url = transfer.url
        proxy = self._route.proxy_for(url)
        addresses = await self._guard.addresses(url, proxied=proxy is not None)
        if any(address.is_loopback for address in addresses):
            proxy = None
        transfer.private = self._guard.is_exception(url, addresses)
        headers = {**self._headers, **(session.cookie_header(url) if api_headers is None else api_headers)}
        async with self._transport(proxy) as transport:
            if proxy:
                response = await transport.handle_async_request(httpx.Request("GET", url, headers=headers))
            else:
                response = await _request_at(addresses, transport, url, headers)
            _check_for_challenge(response)
            session.take_cookies(url, response)
            transfer.head = response
            if response.has_redirect_location:
                return
            if response.is_success or api_headers is not None:
                await transfer.read_body()
            elif response.status_code in BLOCKED_STATUSES and "html" in transfer.media_type:
                with suppress(PageError, httpx.HTTPError, TimeoutError):  # The status says enough without it.
                    await asyncio.wait_for(transfer.read_body(), _SECONDS_FOR_REFUSAL)

    def _transport(self, proxy: str | None) -> httpx.AsyncHTTPTransport:
        """A bare transport keeps no cookies, and a new one shares no connection between names on one address."""
        try:
            return httpx.AsyncHTTPTransport(verify=self._route.tls, proxy=self._route.through(proxy), trust_env=False)
        except (ImportError, ValueError, httpx.InvalidURL):  # Their text may hold the proxy's password.
            message = "The upstream proxy cannot be used. It must be http(s)://, or socks5:// with socksio installed."
            raise PageError(message, "unavailable") from None


def too_slow(budget: PageBudget) -> Exception:
    """Return the error for a download that ran out of time: its site's, or else that of the whole fetch."""
    if budget.spent < budget.seconds:
        return TimeoutError()
    return PageError(f"The site took more than {round(budget.seconds, 1):g} s.")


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
