"""Playing both ends of recorded exchanges, with a proxy between them."""

import re

import httpx

from tests.support.server import Response, Server


class Player(Server):
    def __init__(self, proxy):
        super().__init__(lambda request: self._response)
        self._client = proxy.client()

    def close(self):
        self._client.close()
        super().close()

    def change_to(self, exchange):
        """What the proxy changed, or an empty string."""
        is_stream = "event-stream" in exchange.headers.get("content-type", "") or exchange.reply.startswith(b"event:")
        body = re.split(rb"(?<=\n\n)", exchange.reply) if is_stream else exchange.reply
        self._response = Response(body, exchange.status, headers=exchange.headers)
        self.requests.clear()
        try:
            reply = self._client.request(
                exchange.method, self.url + exchange.target, headers=exchange.request_headers, content=exchange.request
            )
        except httpx.TransportError as error:
            return f"the reply broke off: {error}"
        if [request.body for request in self.requests] != [exchange.request]:
            return "the request"
        if (reply.status_code, reply.content) != (exchange.status, exchange.reply):
            return f"the reply, to a {reply.status_code} that ends in {reply.content[-160:]!r}"
        return ""
