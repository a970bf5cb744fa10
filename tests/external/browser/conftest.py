"""One mitmweb and one browser for all tests, which clear the list of flows between them."""

import os

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.e2e.conftest import dialect, launch, pages, searxng, stream  # noqa: F401
from tests.external.browser.window import Window
from tests.external.real_clients.conftest import authority  # noqa: F401
from tests.support import PATIENCE
from tests.support.account import Account
from tests.support.mitmweb import start_mitmweb
from tests.support.provider import Provider
from tests.support.sdk import KEY

SETTINGS = {
    "search": {"timeout": PATIENCE, "read_pages": 5},
    "fetch": {"timeout": PATIENCE, "allow_hosts": ["127.0.0.1", "docs.example.test"]},
    "intercept": {"max_rounds": 2, "native_hosts": ["api.deepseek.com"]},
}
VIEWPORT = {"width": 1280, "height": 800}

expect.set_options(timeout=PATIENCE * 500)


@pytest.fixture(scope="session")
def provider(authority):  # noqa: F811
    """On the real port, so that the launcher's proxy reaches it too."""
    with Provider(authority.server(http2=True), port=443) as server:
        yield server


@pytest.fixture(scope="session")
def proxy(launch):  # noqa: F811
    with start_mitmweb(launch, SETTINGS, hosts={"docs.example.test:443": 443}) as proxy:
        yield proxy
    assert "Traceback" not in proxy.log and KEY not in proxy.log, proxy.log


@pytest.fixture
def account(tmp_path, searxng):  # noqa: F811
    """Not the real CLIs' fixture, which ends every process left over and so would end the browser."""
    account = Account(tmp_path, searxng.url)
    yield account
    assert "Traceback" not in account.log, account.log


@pytest.fixture(scope="session")
def browser(authority):  # noqa: F811
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=os.environ["CHROMIUM"])


@pytest.fixture
def visit(browser):
    """Opens an address in a window of 1280 px."""
    with browser.new_context(viewport=VIEWPORT) as context:
        yield lambda address: Window(context.new_page(), address)


@pytest.fixture(scope="session")
def shared_window(proxy, browser):
    """Loading mitmweb's page costs more than most tests do."""
    with browser.new_context(viewport=VIEWPORT) as context:
        yield Window(context.new_page(), proxy.status["web"])


@pytest.fixture
def window(shared_window, request):
    shared_window.clear()
    yield shared_window
    shared_window.picture(request.node.name)
