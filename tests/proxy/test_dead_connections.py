"""An HTTP/2 connection to a provider that dies in silence, played event by event."""

import time
from types import SimpleNamespace

import h2.config
import h2.connection
import pytest
from mitmproxy import connection, http, options
from mitmproxy.addons.proxyserver import Proxyserver
from mitmproxy.proxy import commands, events
from mitmproxy.proxy.context import Context
from mitmproxy.proxy.layers import http as core

from websearch.proxy.patches import goaway
from websearch.proxy.patches.errors import CANCEL


class Link:
    """Our side of a connection, and a server that hears it only when `answer` is called."""

    def __init__(self, monkeypatch):
        self.now, self._unsent, self.wakeups, self.errors, self.is_closed = time.time(), b"", [], [], False
        monkeypatch.setattr(goaway, "time", SimpleNamespace(time=lambda: self.now))
        settings = options.Options()
        Proxyserver().load(settings)
        settings.http2_ping_keepalive = 0
        context = Context(connection.Client(peername=("127.0.0.1", 1), sockname=("127.0.0.1", 2)), settings)
        self.server = context.server
        self.server.state = connection.ConnectionState.OPEN
        self._layer = goaway.DrainingHttp2Client(context)
        self._peer = h2.connection.H2Connection(h2.config.H2Configuration(client_side=False))
        self._peer.initiate_connection()
        self.feed(events.Start())
        self.answer()

    def feed(self, event):
        for command in self._layer.handle_event(event):
            if isinstance(command, commands.SendData):
                self._unsent += command.data
            elif isinstance(command, commands.RequestWakeup):
                self.wakeups.append(command)
            elif isinstance(command, commands.CloseConnection):
                self.is_closed = True
            elif isinstance(command, core.ReceiveHttp) and isinstance(command.event, core.ResponseProtocolError):
                self.errors.append(command.event.message)

    def request(self, number):
        self.feed(core.RequestHeaders(number, http.Request.make("GET", "https://a.test/", headers={"host": "a"}), True))

    def give_up(self, number):
        self.feed(core.RequestProtocolError(number, "cancelled", CANCEL))

    def answer(self):
        unsent, self._unsent = self._unsent, b""
        self._peer.receive_data(unsent)
        self.feed(events.DataReceived(self.server, self._peer.data_to_send()))

    def time_out(self):
        self.feed(events.Wakeup(self.wakeups.pop(0)))


@pytest.fixture
def link(monkeypatch):
    return Link(monkeypatch)


def test_after_a_stall_the_connection_is_not_used_again_but_its_other_replies_go_on(link):
    link.request(1), link.request(3)
    link.now += 300
    link.give_up(1)
    assert not link.server.connected and not link.is_closed and not link.errors
    link.give_up(3)
    assert link.is_closed


def test_a_reply_that_is_given_up_while_it_flows_leaves_the_connection_in_use(link):
    link.request(1)
    link.give_up(1)
    assert link.server.connected and not link.is_closed and not link.wakeups


@pytest.mark.parametrize("leap", [8 * 3600, -3600])
def test_the_first_request_after_a_suspend_fails_soon_if_nothing_answers(link, leap):
    link.now += leap
    link.request(1)
    link.time_out()
    assert link.is_closed and "did not answer a PING" in link.errors[0]


def test_a_slow_model_behind_a_live_connection_is_waited_for(link):
    link.now += 3600
    link.request(1)
    link.answer()
    link.now += 3600
    link.time_out()
    assert link.server.connected and not link.is_closed and not link.errors
