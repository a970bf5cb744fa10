"""HTTP to one provider: kept-alive connections, bounded replies, and failures in plain words."""

import importlib
import os
import ssl
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from functools import cached_property
from typing import Any

import httpx

from websearch import __version__
from websearch.common import jsons
from websearch.common.outbound import Route
from websearch.common.redaction import basic_credentials
from websearch.common.retry_after import asked_wait
from websearch.config.entries import SearchProvider
from websearch.search.model import SearchError
from websearch.search.rate_limit import RateLimitError

# httpx imports these at its first request, which would stall every stream for tens of milliseconds.
for _module in ("httpcore", "anyio._backends._asyncio"):
    with suppress(ImportError):
        importlib.import_module(_module)

MAX_REPLY_BYTES = 4_000_000
MAX_IDLE_CONNECTIONS = 16

_ONE_CONNECTION = httpx.Limits(max_connections=1, keepalive_expiry=60)
_HEADERS = {"User-Agent": f"mitmproxy-websearch/{__version__}", "Accept": "application/json", "Accept-Encoding": "gzip"}


class Endpoint:
    """Redirects are never followed: they could carry a key or a query elsewhere."""

    def __init__(self, provider: SearchProvider, route: Route) -> None:
        self._provider = provider
        self._route = route
        self._headers = httpx.Headers(_HEADERS)
        if provider.url.userinfo:
            self._headers["Authorization"] = f"Basic {basic_credentials(provider.url)}"
        self._headers.update(provider.headers)
        # One transport for each connection: httpx's own pool takes quadratic time when it is crowded.
        self._idle: list[httpx.AsyncHTTPTransport] = []
        self._closed = False

    def failure(self, what: str, status: int = 0) -> SearchError:
        message = f"{self._provider.label} at {self._provider.address} {what}"
        return SearchError(message, "too_many_requests" if status == 429 else "unavailable")

    def refusal(self, response: httpx.Response, detail: str = "") -> SearchError:
        """Explains an unexpected reply by its status."""
        status = response.status_code
        if 300 <= status < 400:
            target = response.headers.get("location", "").partition("?")[0]
            cure = f"it redirects to {target}; check its url"
        elif status in (401, 403):
            cure = "check its key, and whether a proxy or login page is in front of it"
        else:
            cure = {
                200: "the reply is not what was expected; check its url, and whether a login page is in front of it",
                404: "check its url",
                421: "it refuses this host name; use localhost in its url, or allow the name on the server",
            }.get(status, "")
        reasons = "; ".join(filter(None, (detail.rstrip("."), cure)))
        failure = self.failure(f"answered HTTP {status}{': ' if reasons else ''}{reasons}")
        return RateLimitError(str(failure), asked_wait(response.headers)) if status == 429 else failure

    async def fetch_json(self, method: str, url: httpx.URL, body: Any = None) -> tuple[httpx.Response, Any]:
        async with self.open(method, url, body) as response:
            return response, jsons.loads(await self.read(response))

    @asynccontextmanager
    async def open(
        self, method: str, url: httpx.URL, body: Any = None, headers: Mapping[str, str] | None = None
    ) -> AsyncIterator[httpx.Response]:
        if self._route.is_self(url):
            raise self.failure("is this proxy's own address: correct the url, or move one of the two to another port")
        request = httpx.Request(method, url, headers=self._headers, json=body)
        request.headers.update(headers)
        reused = bool(self._idle)
        transport = self._idle.pop() if reused else self._connection()
        reusable = False
        try:
            try:
                response = await transport.handle_async_request(request)
            except (httpx.RemoteProtocolError, httpx.ReadError, httpx.WriteError):
                if not reused:
                    raise
                response = await transport.handle_async_request(request)  # The server had just closed it.
            try:
                if not self._proxy and response.is_error and response.headers.get("server", "").startswith("mitmproxy"):
                    raise self.failure("is a mitmproxy, probably this proxy itself: correct the url or its port")
                yield response
            finally:
                await response.aclose()
            reusable = True
        except httpx.HTTPError as error:
            raise self.failure(self._explain(error)) from None
        finally:
            if reusable and not self._closed and len(self._idle) < MAX_IDLE_CONNECTIONS:
                self._idle.append(transport)
            else:
                await transport.aclose()

    async def chunks(self, response: httpx.Response) -> AsyncIterator[bytes]:
        size = 0
        async for chunk in response.aiter_bytes():
            size += len(chunk)
            if size > MAX_REPLY_BYTES:
                raise self.failure(f"sent a reply larger than {MAX_REPLY_BYTES} bytes")
            yield chunk

    async def read(self, response: httpx.Response) -> bytes:
        return b"".join([chunk async for chunk in self.chunks(response)])

    async def aclose(self) -> None:
        self._closed = True
        while self._idle:
            await self._idle.pop().aclose()

    @cached_property
    def _proxy(self) -> str | None:
        return self._route.proxy_for(self._provider.url)

    def _connection(self) -> httpx.AsyncHTTPTransport:
        try:
            proxy = self._route.through(self._proxy)
            return httpx.AsyncHTTPTransport(self._route.tls, trust_env=False, limits=_ONE_CONNECTION, proxy=proxy)
        except (ImportError, ValueError):
            raise self.failure("cannot be reached by this kind of proxy: use an http:// one, or NO_PROXY") from None

    def _explain(self, error: httpx.HTTPError) -> str:
        cause: BaseException = error
        while not isinstance(cause, ssl.SSLError) and (deeper := cause.__cause__ or cause.__context__):
            cause = deeper.exceptions[0] if isinstance(deeper, BaseExceptionGroup) else deeper
        if isinstance(cause, ssl.SSLCertVerificationError):
            return f"has a certificate that is not trusted ({cause.verify_message}): name its CA in SSL_CERT_FILE"
        if isinstance(cause, ssl.SSLError):
            return f"failed the TLS handshake ({cause.reason}): check whether its url should start with http://"
        if isinstance(cause, ConnectionError) and cause.errno:
            reason = os.strerror(cause.errno)
        else:
            reason = str(error) or type(error).__name__
        if not isinstance(error, httpx.ConnectError | httpx.ProxyError):
            return f"broke off its reply ({reason}): check its url and its log"
        if self._proxy:
            return f"is not reachable through the proxy {httpx.URL(self._proxy).netloc.decode()} ({reason})"
        return f"is not reachable ({reason}): check that it is running and that its url is right"
