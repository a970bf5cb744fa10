"""The proxy's part in an upgrade. The launcher starts a successor on the same socket, and then retires this process."""

import asyncio
import logging
import socket

from mitmproxy import ctx, http

from websearch.launcher.proxy import RETIRE, SERVING
from websearch.proxy.patches.drain import drain
from websearch.proxy.patches.web import web_server

logger = logging.getLogger(__name__)


async def wait_for_successor(descriptor: int) -> None:
    """Tell the launcher that this process serves, and return when it says that another one does."""
    reader, writer = await asyncio.open_connection(sock=socket.socket(fileno=descriptor))
    writer.write(SERVING)
    if await reader.read(len(RETIRE)) != RETIRE:
        await asyncio.Event().wait()  # The launcher has gone, which ends this process in another way.
    writer.close()


async def retire() -> None:
    """Finish what is under way, and exit."""
    logger.info("websearch: the new code serves from now on, and the former process ends after its last reply")
    ctx.master.addons.add(_LastReplies())
    web = web_server()
    if web:
        web.stop_listening()
    await drain()
    ctx.master.shutdown()


class _LastReplies:
    """Has each HTTP/1 client open a new connection for its next request, which reaches the successor."""

    name = "websearch-last-replies"

    def responseheaders(self, flow: http.HTTPFlow) -> None:
        response = flow.response
        if response and flow.request.is_http11 and response.status_code != 101 and not flow.is_replay:
            response.headers["connection"] = "close"
