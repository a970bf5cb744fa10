import asyncio
import gzip
import re

import pytest

from tests.support.certificates import Authority
from tests.support.server import CLOSE, Gate, Response, Server, eventually
from tests.support.web import Pages
from websearch import __version__
from websearch.common.outbound import Route
from websearch.fetch import download, transfer
from websearch.store.memory import MemoryStore


def redirect(location, **headers):
    return Response(status=302, headers={"location": location, **headers})


def named(url, name="site"):
    return url.replace("127.0.0.1", f"{name}.example.test")


def test_a_page_comes_back_as_markdown_and_is_then_cached(use, pages):
    url = pages.add("<title>Zig</title><h1>News</h1><p>See <a href='/notes'>the notes</a>.")

    async def work(fetcher):
        together = await asyncio.gather(fetcher.fetch(url), fetcher.fetch(url))
        return *together, await fetcher.fetch(f"{url}#news")

    first, second, later = use(work)
    assert (first.title, first.text) == ("Zig", f"# News\n\nSee [the notes]({pages.url}/notes).")
    assert first.text == second.text == later.text
    assert (first.cached, later.cached, len(pages.requests)) == (False, True, 1)


@pytest.mark.parametrize(
    ("settings", "setting"),
    [
        ({"enabled": False}, "fetch.enabled"),
        ({"allow_hosts": ()}, "fetch.allow_hosts"),
        ({"search": {"blocked_domains": ("example.test",)}}, "search.blocked_domains"),
    ],
)
def test_a_refusal_names_its_setting_and_contacts_nobody(fetch, pages, settings, setting):
    fetched = fetch(named(pages.add("text")), **settings)
    assert (fetched.code, fetched.text, pages.requests) == ("url_not_allowed", "", [])
    assert setting in fetched.error


@pytest.mark.parametrize(
    "url",
    [
        "",
        "file:///nothing",
        "ftp://a.test/",
        "http://",
        "http://[",
        "http://%31%30.0.0.1/",
        "http://a.test:99999/",
        "two words",
        "http://a.test/\ud800",
        "http://xn--.test/",
    ],
)
def test_what_is_no_web_url(fetch, url):
    assert fetch(url).code == "invalid_tool_input"


def test_url_length_and_a_missing_scheme(fetch):
    assert fetch("http://a.test/" + "a" * 8000).code == "url_too_long"
    assert download.parse_url(" a.test/b#c") == "https://a.test/b"


def test_every_redirect_meets_the_guard_and_the_filters(use, pages):
    secret = pages.add("secret")
    url = named(pages.add(redirect(named(secret, "inner"))))
    assert "inner.example.test (127.0.0.1)" in use(lambda f: f.fetch(url), allow_hosts=("site.example.test",)).error
    assert use(lambda f: f.fetch(url), search={"blocked_domains": ("inner.example.test",)}).code == "url_not_allowed"
    assert use(lambda f: f.fetch(url, allowed_domains=["site.example.test"])).code == "url_not_allowed"
    assert use(lambda f: f.fetch(pages.add(redirect("file:///nothing")))).code == "url_not_allowed"
    assert not pages.visits(secret)

    async def cached(fetcher):
        return await fetcher.fetch(url), await fetcher.fetch(url, blocked_domains=["inner.example.test"])

    free, filtered = use(cached)
    assert (free.text, free.url, filtered.code) == ("secret", named(secret, "inner"), "url_not_allowed")


def refresh(target):
    return Response(f'<meta http-equiv="refresh" content="0; url={target}">Redirecting...'.encode(), 200, "text/html")


@pytest.mark.usefixtures("no_workers")
def test_a_meta_refresh_is_a_redirect_under_the_same_guard_and_filters(use, fetch, pages):
    secret = named(pages.add("secret"), "inner")
    url = named(pages.add(refresh(secret)))
    assert "not a public address" in fetch(url, allow_hosts=("site.example.test",)).error
    assert use(lambda f: f.fetch(url, blocked_domains=["inner.example.test"])).code == "url_not_allowed"
    assert len(pages.requests) == 2
    assert ((fetched := fetch(url)).url, fetched.text) == (secret, "secret")


@pytest.mark.usefixtures("no_workers")
def test_refreshes_and_redirects_share_one_count_and_a_reload_is_neither(fetch):
    steps = {"/": refresh("/other"), "/other": redirect("/"), "/self": refresh("/self#top")}
    with Server(lambda request: steps[request.path]) as server:
        assert "more than 10 times" in fetch(server.url).error and len(server.requests) == 11
        assert fetch(f"{server.url}/self").text == "Redirecting..." and len(server.requests) == 12


@pytest.mark.parametrize(
    ("status", "headers", "product"),
    [
        (403, {"cf-mitigated": "challenge"}, "Cloudflare"),
        (202, {"x-amzn-waf-action": "challenge"}, "AWS WAF"),
        (405, {"x-amzn-waf-action": "captcha"}, "AWS WAF"),
        (429, {"x-vercel-mitigated": "challenge"}, "Vercel"),
        (403, {"x-datadome": "protected"}, "DataDome"),
        (200, {"set-cookie": "techaro.lol-anubis-cookie-verification=0199; Path=/"}, "Anubis"),
        (307, {"location": "/.within.website/?redir=/"}, "Anubis"),
        (302, {"location": "/_fs-ch-1T1wmsGaOgGaSxcX/"}, "Fastly"),
    ],
)
@pytest.mark.usefixtures("no_workers")
def test_a_challenge_is_an_error_that_is_neither_attempted_nor_cached(use, pages, status, headers, product):
    page = Response(b"Checking your browser.", status, headers=headers)

    async def work(fetcher):
        first = await fetcher.fetch(url := pages.add(page))
        page.status, page.body = 200, b"text"
        page.headers = {"x-datadome": "protected", "set-cookie": "techaro.lol-anubis-cookie-verification=; Max-Age=0"}
        return first, await fetcher.fetch(url)

    first, later = use(work)
    assert f"bot challenge ({product})" in first.error and first.code == "url_not_accessible"
    assert (later.text, len(pages.requests)) == ("text", 2)


@pytest.mark.parametrize("status", [200, 403, 503])
@pytest.mark.usefixtures("no_workers")
def test_a_challenge_that_shows_only_in_the_body_is_named_and_not_cached(use, pages, status):
    page = Response(b"<title>Just a moment...</title><script>window._cf_chl_opt={}</script>", status, "text/html")

    async def work(fetcher):
        first = await fetcher.fetch(url := pages.add(page))
        page.status, page.body = 200, b"<p>The page."
        return first.error, (await fetcher.fetch(url)).text

    error, later = use(work)
    assert "bot challenge (Cloudflare)" in error and later == "The page."


@pytest.mark.usefixtures("no_workers")
def test_markdown_is_asked_for_first_under_an_honest_name(fetch, pages):
    url = pages.add("# A `Vec<T>`", "text/markdown")
    assert fetch(url).text == fetch(url, user_agent="mine/1 (me@example.test)").text == "# A `Vec<T>`"
    usual, changed = (request.headers for request in pages.requests)
    assert usual["accept"].startswith("text/markdown, text/html;q=")
    assert (usual["user-agent"], changed["user-agent"]) == (
        f"mitmproxy-websearch/{__version__}",
        "mine/1 (me@example.test)",
    )


def test_redirects_end(fetch):
    with Server(lambda _: redirect("/again")) as server:
        assert "more than 10 times" in fetch(server.url).error
        assert len(server.requests) == 11


def test_the_address_that_was_checked_is_the_one_connected_to(fetch, pages, dns):
    answers = iter([["127.0.0.1"], ["127.0.0.2"]])
    dns["site.example.test"] = lambda: next(answers)
    assert fetch(named(pages.add("text"))).text == "text"
    assert next(answers) == ["127.0.0.2"], "the name was looked up twice"
    assert pages.requests[0].headers["host"] == f"site.example.test:{pages.port}"


def test_the_next_address_is_tried(fetch, pages, dns):
    dns["site.example.test"] = ["127.0.0.2", "127.0.0.1"]
    assert fetch(named(pages.add("text")), allow_hosts=("127.0.0.0/8",)).text == "text"


def test_the_certificate_must_fit_the_name_not_the_address(fetch, dns, tmp_path):
    authority = Authority(tmp_path)
    route = Route(ca_file=str(authority.path))
    dns["other.test"] = ["127.0.0.1"]
    with Pages(authority.server()) as pages:
        url = pages.add("text")
        assert fetch(named(url), route=route).text == "text"
        assert "CERTIFICATE_VERIFY_FAILED" in fetch(url.replace("127.0.0.1", "other.test"), route=route).error


def test_no_credentials_or_referer_are_carried(fetch, pages):
    url = pages.add(redirect(pages.add("text").replace("//", "//a:hunter2@")))
    fetched = fetch(url.replace("//", "//a:hunter2@"))
    assert fetched.text == "text" and "hunter2" not in fetched.url
    assert [set(request.headers) for request in pages.requests] == [
        {"host", "user-agent", "accept", "accept-encoding"}
    ] * 2


def test_through_an_upstream_proxy(use, pages):
    async def work(fetcher):
        return [
            await fetcher.fetch(url) for url in ("http://far.test/a", named(pages.add("near")), "https://far.test/")
        ]

    with Server(lambda request: Response(b"far", 407 if request.method == "CONNECT" else 200)) as proxy:
        far, near, refused = use(work, route=Route(upstream=proxy.url.replace("//", "//me:hunter2@")))
    assert (far.text, near.text) == ("far", "near")
    assert [request.target for request in proxy.requests] == ["http://far.test/a", "far.test:443"]
    assert "proxy-authorization" in proxy.requests[0].headers
    assert "upstream proxy refused" in refused.error and "hunter2" not in refused.error


def test_an_unusable_proxy_is_named_without_its_password(fetch):
    error = fetch("http://far.test/", route=Route(upstream="gopher://me:hunter2@127.0.0.1")).error
    assert "upstream proxy" in error and "hunter2" not in error


@pytest.mark.parametrize(
    ("response", "code", "cause"),
    [
        (Response(status=404), "url_not_accessible", "HTTP 404 Not Found"),
        (Response(status=401), "url_not_accessible", "HTTP 401 Unauthorized. The page needs a sign-in."),
        (Response(status=429), "too_many_requests", "HTTP 429"),
        (Response(b"<p>Members only.", 403, "text/html"), "url_not_accessible", "HTTP 403"),
        (Response([b"<p>", Gate()], 503, "text/html"), "url_not_accessible", "HTTP 503"),
        (Response([b"half", CLOSE]), "url_not_accessible", "connection failed"),
        (Response([Gate()], content_type="video/mp4"), "unsupported_content_type", "video/mp4"),
        (Response(gzip.compress(b"a" * 10**6), headers={"content-encoding": "gzip"}), "url_not_accessible", "100,000"),
    ],
)
def test_failures_name_their_cause(fetch, pages, response, code, cause):
    fetched = fetch(pages.add(response), max_bytes=100_000)
    assert fetched.code == code and cause in fetched.error


def test_a_stall_times_out(fetch, pages):
    assert "0.2 s (fetch.timeout)" in fetch(pages.add(Response([b"a", Gate()])), timeout=0.2).error


def test_a_download_ends_only_when_its_last_caller_leaves(use, pages):
    shared, left = Gate(), Gate()

    async def work(fetcher):
        urls = [pages.add(Response([b"te", gate, b"xt"])) for gate in (shared, left)]
        staying, *leaving = [asyncio.create_task(fetcher.fetch(url)) for url in (urls[0], *urls)]
        await asyncio.to_thread(eventually, lambda: shared.reached.is_set() and left.reached.is_set())
        for task in leaving:
            task.cancel()
        await asyncio.to_thread(eventually, left.abandoned.is_set)
        shared.open()
        return await staying, len(asyncio.all_tasks())

    fetched, tasks = use(work)
    assert (fetched.text, tasks) == ("text", 1)


def test_bodies_held_at_once_are_bounded(use, pages, monkeypatch):
    monkeypatch.setattr(transfer, "MAX_HELD_BYTES", 0)
    gate = Gate()

    async def work(fetcher):
        both = [asyncio.create_task(fetcher.fetch(pages.add(Response([b"a" * 600, gate])))) for _ in range(2)]
        await asyncio.wait(both, return_when=asyncio.FIRST_COMPLETED)
        gate.open()
        codes = sorted(fetched.code for fetched in await asyncio.gather(*both))
        return codes, await fetcher.fetch(pages.add("b" * 1000))

    codes, later = use(work, max_bytes=1000)
    assert (codes, later.text) == (["", "too_many_requests"], "b" * 1000)


LONG = "\n\n".join(f"Paragraph {number} tells of nothing much, at some length." for number in range(400))
LONG = LONG.replace("Paragraph 300 tells of nothing much", "The quokka limit is 42")


def test_a_long_page_can_be_read_whole_by_offset(use, pages):
    url = pages.add(LONG, "text/plain")

    async def work(fetcher):
        text, offset = "", 0
        while True:
            part = (await fetcher.fetch(url, offset=offset)).text
            assert len(part) <= 2000
            if not (notice := re.search(r"\n\[Cut at .*offset=(\d+)\.\]$", part)):
                return text + part, await fetcher.fetch(url, offset=len(LONG))
            text, offset = text + part[: notice.start()], int(notice[1])

    text, past = use(work, max_chars=2000)
    assert (text, past.code, len(pages.requests)) == (LONG, "invalid_tool_input", 1)


def test_a_long_page_gives_its_start_and_what_the_prompt_asks(use, pages):
    url = pages.add(LONG, "text/plain")

    async def work(fetcher):
        matched = (await fetcher.fetch(url, "quokka limit?")).text
        offset = int(re.findall(r"\[offset (\d+)\]", matched.partition("limit is 42")[0])[-1])
        return matched, (await fetcher.fetch(url, "quokka", offset)).text, (await fetcher.fetch(url, "summarise")).text

    matched, onward, unmatched = use(work, max_chars=2000)
    assert matched.startswith("Paragraph 0 ") and "[Cut" in matched and len(matched) <= 2000
    assert "limit is 42" in matched and "limit is 42" in onward and "Paragraph 0 " not in onward
    assert unmatched.startswith(LONG[:1500]) and "offset=" in unmatched


def test_a_lower_cache_time_reaches_the_pages_that_are_cached(fetch, pages):
    url, store = pages.add("Hello", "text/plain"), MemoryStore()
    cached = [fetch(url, store=store, search={"cache_seconds": seconds}).cached for seconds in (600, 600, 5)]
    assert cached == [False, True, False]
