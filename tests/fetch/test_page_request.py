"""What happens between a URL and its page: cookies, sign-in pages, limits, and the wait for workers."""

import asyncio
import itertools
import time
from dataclasses import replace

import pytest

from tests.extract.test_download import pdf
from tests.fetch.test_fetcher import named, redirect, refresh
from tests.fetch.test_top_pages import ANSWER, passages, reading_of
from tests.support.server import Gate, Response, Server, eventually
from websearch.common.pool import Pool
from websearch.common.tasks import PrioritySemaphore
from websearch.extract import pdf as pdf_reader
from websearch.fetch import transfer
from websearch.search.model import Hit

PROSE = "The sorter weighs each parcel before it picks a belt. " * 20
in_process = pytest.mark.usefixtures("no_workers")


def html(text):
    return Response(text.encode(), content_type="text/html")


def setting(cookie, response):
    response.headers = {**response.headers, "set-cookie": cookie}
    return response


@in_process
@pytest.mark.parametrize(
    "way_in",
    [
        {"/page": setting("region=eu", redirect("/page"))},
        {"/page": setting("region=eu; HttpOnly; Max-Age=60", refresh("/page"))},
        {"/page": redirect("/session/start"), "/session/start": setting("region=eu; Path=/", redirect("/page"))},
        {"/page": redirect("/login?next=/page"), "/login": setting("region=eu", redirect("/page"))},
    ],
    ids=["to itself", "by a refresh", "by a session", "by a silent sign-in"],
)
def test_a_cookie_lives_for_one_fetch(use, way_in):
    def site(request):
        return html(PROSE) if request.headers.get("cookie") == "region=eu" else way_in[request.path]

    async def work(fetcher):
        return [(await fetcher.fetch(f"{server.url}/page")).text for _ in range(2)]

    with Server(site) as server:
        assert use(work, search={"cache_seconds": 0}) == [PROSE.strip()] * 2
    assert ["cookie" in request.headers for request in server.requests] == [*[False] * len(way_in), True] * 2


@in_process
@pytest.mark.parametrize(
    ("cookie", "host", "is_sent"),
    [
        ("a=b", "site", True),
        ("a=b; Domain=example.test", "inner", True),
        ("a=b", "inner", False),
        ("a=b; Domain=inner.example.test", "inner", False),
        ("a=b; Domain=test", "inner", False),
        ("a=b; Secure", "site", False),
        ("a=b; Path=/other", "site", False),
        ("a=b; Max-Age=0", "site", False),
    ],
)
def test_a_cookie_goes_only_where_a_browser_would_send_it(fetch, pages, cookie, host, is_sent):
    assert fetch(named(pages.add(setting(cookie, redirect(named(pages.add("text"), host)))))).text == "text"
    assert ("cookie" in pages.requests[1].headers) == is_sent


@in_process
@pytest.mark.parametrize(
    ("target", "page", "is_refused"),
    [
        ("/login/?dest=%2Fr%2Fpost", "<a href=#main>Skip to main content</a>", True),
        ("/users/sign_in", f"<p>{PROSE}<input type=password>", True),
        ("/oauth2/authorize?redirect_uri=x", f"<p>{PROSE}<input type=email>", True),
        ("/wp-login.php", "<div id=app></div><script src=a.js></script>", True),
        ("/index.php?title=Special:UserLogin", "<p>Welcome back.", True),
        ("/konto?weiter=/r/post", f"<p>{PROSE}<input type=password>", True),
        ("/docs/login", f"<p>{PROSE}", False),
        ("/blog/login-flows?next=2", "<p>A short post.", False),
        ("/r/moved", f"<form><input type=password></form><p>{PROSE}", False),
    ],
)
def test_a_redirect_to_a_sign_in_page_is_an_error_and_no_page_read(use, target, page, is_refused):
    async def work(fetcher):
        url = f"{server.url}/r/post"
        return await fetcher.fetch(url), await reading_of([Hit("", url)], fetcher)

    with Server(lambda request: redirect(target) if request.path == "/r/post" else html(page)) as server:
        fetched, found = use(work)
    assert ("needs a sign-in" in fetched.error, bool(fetched.text)) == (is_refused, not is_refused)
    assert found.pages_read == (0 if is_refused else 1)


@in_process
@pytest.mark.parametrize("length", [{}, {"content-length": "99000000"}])
def test_a_body_without_end_gives_what_fits_and_says_so_at_every_offset(use, pages, length):
    url = pages.add(Response(itertools.repeat(PROSE.encode()), content_type="text/plain", headers=length))

    async def work(fetcher):
        return [(await fetcher.fetch(url, offset=offset)).text for offset in (0, 9000)]

    for text in use(work, max_bytes=10_000, max_chars=2000):
        assert text.startswith("[The page is larger than 10,000 bytes (fetch.max_bytes)") and "weighs" in text
    assert len(pages.requests) == 1


@in_process
def test_an_archive_is_refused_at_its_first_bytes(fetch, pages):
    assert "application/zip" in fetch(pages.add(Response([b"PK\3\4\0\0\0\0", Gate()], 200, "application/zip"))).error


@in_process
def test_a_site_that_stalls_gives_what_it_had_sent(use, pages):
    def stalled(start):
        return pages.add(Response([start.encode(), Gate()], content_type="text/html"))

    async def work(fetcher):
        hits = [Hit("", stalled(f"<p>{ANSWER} {PROSE}")), Hit("", stalled(f"<p>Hello<script>{PROSE}"))]
        return await asyncio.gather(fetcher.fetch(hits[0].url), reading_of(hits, fetcher, site_seconds=0.4))

    fetched, found = use(work, timeout=0.8)
    assert fetched.text.startswith("[The site was too slow to send the whole page") and ANSWER in fetched.text
    assert ANSWER in passages(found.hits)[0][0] and "too slow" in found.hits[0].notice
    assert found.hits[1].unread == "The site took more than 0.4 s."


@in_process
def test_the_part_that_one_search_got_is_given_to_no_other_and_to_no_fetch(use, pages, monkeypatch):
    monkeypatch.setattr(pdf_reader, "MAX_PAGES", 4)
    url = pages.add(pdf("1", "2", "3", "Fourth", "A wombat.", ANSWER), "application/pdf")

    async def work(fetcher):
        searches = [reading_of([Hit("", url)], fetcher, query=query) for query in ("wombat", "quokka")]
        together = await asyncio.gather(*searches)
        return *together, await fetcher.fetch(url), await reading_of([Hit("", url)], fetcher)

    wombat, quokka, fetched, later = use(work)
    assert "wombat" in str(passages(wombat.hits)) and "Fourth" in fetched.text
    assert ANSWER in str(passages(quokka.hits)) and ANSWER in str(passages(later.hits))


@pytest.mark.parametrize("kind", ["text", "pdf"])
def test_a_fetch_s_time_starts_with_its_turn_and_a_search_does_not_wait_for_it(use, pages, monkeypatch, kind):
    async def call_here(_, job):
        function, arguments, _alarm = job
        return function(*arguments)

    monkeypatch.setattr(Pool, "_call", call_here)
    url = pages.add(pdf(ANSWER), "application/pdf") if kind == "pdf" else pages.add(ANSWER)

    async def work(fetcher):
        workers = fetcher.capacity.extraction_workers("fetch", kind == "pdf")
        workers._slots = PrioritySemaphore(0)  # As if slow fetches held them all.
        waiting = asyncio.create_task(fetcher.fetch(url))
        await asyncio.to_thread(eventually, lambda: workers.waiting)
        fetcher._settings = replace(fetcher._settings, timeout=60)
        found = await reading_of([Hit("", url)], fetcher)
        await asyncio.sleep(0.6)
        workers._slots.release()
        return found, await waiting

    found, fetched = use(work, timeout=0.5)
    assert found.pages_read == 1 and ANSWER in fetched.text


@in_process
def test_stalled_fetches_leave_a_search_its_sockets_and_its_memory(use, pages, monkeypatch):
    monkeypatch.setattr("websearch.fetch.capacity.MAX_DOWNLOADS", 4)
    monkeypatch.setattr(transfer, "MAX_HELD_BYTES", 0)
    gate = Gate()

    async def work(fetcher):
        fetches = [asyncio.create_task(fetcher.fetch(pages.add(Response([b"a" * 500, gate])))) for _ in range(4)]
        await asyncio.to_thread(eventually, lambda: fetcher.capacity.held_bytes["fetch"] == 1000)
        found = await reading_of([Hit("", pages.add(ANSWER))], fetcher)
        gate.open()
        return found.pages_read, [fetched.error for fetched in await asyncio.gather(*fetches)]

    assert use(work, max_bytes=1000) == (1, [""] * 4)


@in_process
def test_a_search_waits_for_a_long_page_that_a_worker_is_busy_with(use, pages, monkeypatch):
    run = Pool.run

    async def slowly(pool, function, *arguments, budget=None, **turn):
        if budget and b"Long" in arguments[0].body:
            budget.spent = 1
            await asyncio.sleep(started + 1.2 - time.monotonic())
        return await run(pool, function, *arguments)

    monkeypatch.setattr(Pool, "run", slowly)
    hits = [Hit("", pages.add(ANSWER)), Hit("", pages.add(f"Long. {ANSWER}"))]
    started = time.monotonic()
    assert use(lambda fetcher: reading_of(hits, fetcher, seconds=2, site_seconds=0.5)).pages_read == 2


@in_process
@pytest.mark.parametrize(
    ("engines", "shown"),
    [("", "2024-03-04"), ("2019-01-01", "2024-03-04"), ("3 years ago", "2024-03-04"), ("2025-01-01", "2025-01-01")],
)
def test_a_search_and_a_fetch_give_the_latest_date(use, pages, engines, shown):
    url = pages.add(f"""<script type="application/ld+json">{{"dateModified": "2024-03-04"}}</script>{ANSWER}""")

    async def work(fetcher):
        return await reading_of([Hit("", url, date=engines)], fetcher), await fetcher.fetch(url)

    found, fetched = use(work)
    assert (found.hits[0].date, fetched.date, fetched.cached) == (shown, "2024-03-04", True)
