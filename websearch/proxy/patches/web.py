"""Changes to mitmweb's server: a token on every version, and a socket that the launcher keeps open.

Whoever opens mitmweb can read conversations and replay them with their keys, and before 11.1.2 it asks for nothing.
tornado is imported only under mitmweb, which has loaded it already.
"""

import hmac
import secrets
import socket
from functools import cache
from typing import Any
from urllib.parse import parse_qs, urlsplit

from mitmproxy import ctx
from mitmproxy.utils import human

_REFUSAL = "Open the address that the proxy printed, with its token"


class WebServer:
    """mitmweb's server. Make it before that listens."""

    def __init__(self) -> None:
        self._master: Any = ctx.master
        self._own_auth: Any = ctx.master.addons.get("webauth")
        self._token = secrets.token_hex(16)
        self._server: Any = None
        self._listen_on_the_launchers_socket()
        if not self._own_auth:
            self._require_token()

    @property
    def address(self) -> str:
        """The URL to open, with the token."""
        if self._own_auth:
            return str(self._master.web_url)
        return f"http://{human.format_address((ctx.options.web_host, ctx.options.web_port))}/?token={self._token}"

    @property
    def announces_itself(self) -> bool:
        """Whether mitmweb logs its address with the token."""
        return bool(self._own_auth)

    def keep_token_of(self, former_address: str) -> None:
        """Take over the token of the process that this one replaces, so that the printed address still opens."""
        for token in parse_qs(urlsplit(former_address).query).get("token", ()):
            self._token = token
            if self._own_auth and not ctx.options.web_password:
                self._own_auth._password = token

    def stop_listening(self) -> None:
        if self._server:
            self._server.stop()

    def _listen_on_the_launchers_socket(self) -> None:
        from tornado.httpserver import HTTPServer

        usual = HTTPServer.listen

        def listen(server: Any, *arguments: Any, **named: Any) -> None:
            if server.request_callback is self._master.app and ctx.options.websearch_web_socket:
                inherited = socket.socket(fileno=ctx.options.websearch_web_socket)
                inherited.setblocking(False)
                server.add_socket(inherited)
                self._server = server
            else:
                usual(server, *arguments, **named)

        HTTPServer.listen = listen  # type: ignore[method-assign, assignment]

    def _require_token(self) -> None:
        """Accept the token as later versions do: in the query, as a bearer token, or in the cookie that either sets."""
        from mitmproxy.tools.web import webaddons
        from tornado import web

        application, server = self._master.app, self
        find_handler, open_browser = application.find_handler, webaddons.open_browser

        class Refusal(web.ErrorHandler):
            def write_error(self, status_code: int, **_: Any) -> None:
                self.finish(_REFUSAL)

        class TokenCookie(web.OutputTransform):
            def __init__(self, request: Any) -> None:
                self._is_due = server._has_token(request) and not server._has_cookie(request)

            def transform_first_chunk(self, status_code: int, headers: Any, chunk: bytes, finishing: bool) -> Any:
                if self._is_due:
                    headers.add("Set-Cookie", f"{_cookie_name()}={server._token}; Path=/; HttpOnly; SameSite=Strict")
                return status_code, headers, chunk

        def find_handler_or_refuse(request: Any, **named: Any) -> Any:
            if self._has_token(request) or self._has_cookie(request):
                return find_handler(request, **named)
            return application.get_handler_delegate(request, Refusal, {"status_code": 403})

        application.find_handler = find_handler_or_refuse
        application.add_transform(TokenCookie)
        webaddons.open_browser = lambda url: open_browser(self.address)

    def _has_token(self, request: Any) -> bool:
        bearer = request.headers.get("authorization", "").removeprefix("Bearer ")
        return any(map(self._is_token, [bearer, *parse_qs(request.query).get("token", ())]))

    def _has_cookie(self, request: Any) -> bool:
        cookie = request.cookies.get(_cookie_name())
        return cookie is not None and self._is_token(cookie.value)

    def _is_token(self, given: str) -> bool:
        return hmac.compare_digest(given.encode(errors="replace"), self._token.encode())


@cache
def web_server() -> WebServer | None:
    """Return mitmweb's server, or None under any other program. The first call must come from the `load` hook."""
    return WebServer() if "web_port" in ctx.options else None


def _cookie_name() -> str:
    """Browsers share cookies between ports, and each mitmweb has a token of its own."""
    return f"websearch-token-{ctx.options.web_port}"
