import pytest

from websearch.tools.envelope import enveloped
from websearch.tools.model import MessageText
from websearch.tools.seen_urls import SeenUrls

URL = "https://example.test/a?b=1&c=2"


@pytest.mark.parametrize(
    "conversation",
    [
        [("user", f"Read {URL}.")],
        [("user", f"[it]({URL}#top)")],
        [("user", f"看{URL}的内容")],
        *([("user", f"请总结{URL}{mark}昨天")] for mark in "（【「《“—…»،।"),
        [("user", "see EXAMPLE.test/a?b=1&c=2, please")],
        [("tool", '<a href="http://example.test/a?b=1&amp;c=2">')],
        [("tool", r'{"u": "https:\/\/example.test\/a?b=1\u0026c=2"}')],
        [("call", f"site:{URL}"), ("tool", enveloped("search", f"site:{URL} tasks", f"[1] Tasks\nURL: {URL}"))],
        [("user", enveloped("search", f"site:{URL} tasks", f"1. [Tasks]({URL})"))],
        [("call", URL), ("user", f"Yes, {URL}")],
        [("call", URL), ("tool", enveloped("fetch", URL, URL, failed=True)), ("tool", enveloped("search", "q", URL))],
    ],
)
def test_appeared(conversation):
    assert URL in SeenUrls([MessageText(*each) for each in conversation])


@pytest.mark.parametrize(
    "conversation",
    [
        [("assistant", URL), ("system", URL)],
        [("user", "https://example.test/a")],
        [("user", f"{URL}3"), ("user", f"{URL}&d=3"), ("user", f"{URL}.5"), ("user", f"{URL}/more")],
        [("user", "https://www.example.test/a?b=1&c=2"), ("user", "https://other.test/example.test/a?b=1&c=2")],
        [("tool", "example.test/a?b=1&c=2")],
        [("user", f"{URL}é"), ("user", f"{URL}я")],
        [("call", f'{{"command": "echo {URL}"}}'), ("tool", URL)],
        [("user", enveloped("search", f"about {URL}", f"No page mentions {URL}"))],
        [("user", enveloped("fetch", URL, f"URL: {URL}"))],
        [("user", enveloped("fetch", "elsewhere", f"Refused {URL}", failed=True))],
    ],
)
def test_not_appeared(conversation):
    assert URL not in SeenUrls([MessageText(*each) for each in conversation])
