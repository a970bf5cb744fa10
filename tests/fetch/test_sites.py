import asyncio
import time

import httpx
import pytest

from tests.fetch.sites import CHALLENGE, TOKEN, compressed, internet, post
from tests.fetch.test_top_pages import passages
from tests.support.server import Gate, Response, as_json
from tests.support.settings import resolved
from websearch.common.outbound import Route
from websearch.fetch import sites as table
from websearch.fetch.sites import github
from websearch.search.model import Hit, Query
from websearch.search.top_pages import ReadingLimits, TopPages
from websearch.store.memory import MemoryStore

pytestmark = pytest.mark.usefixtures("no_workers")

PLAIN = Response(b"<p>The plain page, on the quokka limit.", content_type="text/html")
GITHUB, STACK_EXCHANGE = "api.github.com", "api.stackexchange.com"


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    with internet(tmp_path_factory.mktemp("authority")) as (sites, upstream, root):
        yield sites, Route(upstream=upstream, ca_file=str(root))


@pytest.fixture
def direct(world):
    return world[1]


@pytest.fixture
def sites(world):
    world[0].clear()
    return world[0]


def search(fetcher, *urls, pages=5, **filters):
    budget = ReadingLimits(pages, 16_000, 60, time.monotonic() + 60)
    return TopPages([Hit("", url) for url in urls], Query("quokka limit", **filters), fetcher, budget).run()


def each(*urls, **options):
    async def work(fetcher):
        return [await fetcher.fetch(url, **options) for url in urls]

    return work


def redirect(location):
    return Response(status=301, headers={"location": location})


@pytest.mark.parametrize(
    ("url", "reader"),
    [
        ("https://www.stackoverflow.com/questions/1", "StackExchange"),
        ("http://meta.superuser.com/q/1/22?x=y", "StackExchange"),
        ("https://math.meta.stackexchange.com/a/1", "StackExchange"),
        ("https://mathoverflow.net/questions/1/slug/2", "StackExchange"),
        ("https://stackoverflow.com/questions/tagged/rust", None),
        ("https://api.stackexchange.com/questions/1", None),
        ("https://stackoverflow.com.example.test/questions/1", None),
        ("https://notstackoverflow.com/questions/1", None),
        ("https://stackoverflow.com:8443/questions/1", None),
        ("https://GitHub.com./o/r.js/pull/1/?a=b", "GitHubIssues"),
        ("https://github.com/o/r/pull/1/files", None),
        ("https://github.com/o/r/pull/1.diff", None),
        ("https://github.com/o/r/releases/latest", "GitHubReleases"),
        ("https://github.com/o/r/tree/main/src", None),
        ("https://github.com/o/r/blob/main/%2e%2e/%2E%2E/%2e%2e/user", None),
        ("https://github.com/o/r/releases/tag/..%2f..%2fkeys", None),
    ],
)
def test_which_urls_have_a_reader(url, reader):
    readers = table.readers(resolved({}), MemoryStore())
    assert next((type(each).__name__ for each in readers if each.claims(httpx.URL(url))), None) == reader


def test_a_question_comes_with_its_answers_the_accepted_one_first(fetch, sites):
    url = sites.question(5, 3, 40, -1, accepted=0)
    fetched = fetch(url)
    assert (fetched.url, fetched.title, sites.asked("stackoverflow.com")) == (url, "Why is Vec<T> slow?", [])
    assert "Question by Jörg, 2023-11-14, score 7, 3 answers, tags: rust\n\nQuestion 5 asks" in fetched.text
    assert [line for line in fetched.text.splitlines() if line.startswith("## ")] == [
        "## Accepted answer by Jörg, 2023-11-14, score 3",
        "## Answer by Jörg, 2023-11-14, score 40",
        "## Answer by Jörg, 2023-11-14, score -1",
    ]
    assert "limit is 5.0:\n\n```\na < b\nc\n```" in fetched.text


def test_short_links_sister_sites_and_redirects_reach_the_reader(use, sites):
    sites.pages["short.example.test/x"] = redirect(sites.question(5, 1))
    urls = ("https://ru.stackoverflow.com/q/5", "https://unix.stackexchange.com/a/5000/9", "short.example.test/x")
    assert ["limit is 5.0" in fetched.text for fetched in use(each(*urls))] == [True] * 3
    assert {r.query["site"] for r in sites.asked(STACK_EXCHANGE)} == {"ru.stackoverflow", "unix", "stackoverflow"}


def test_a_link_s_number_may_be_of_the_other_kind_or_of_none(use, sites):
    sites.question(5, 1)
    *found, gone = use(each(*(f"stackoverflow.com/{path}" for path in ("a/5", "q/5000", "questions/5000/x", "q/6"))))
    assert ["limit is 5.0" in fetched.text for fetched in found] == [True] * 3 and "no such question" in gone.error


def test_answers_are_paged_and_those_left_out_are_counted(fetch, sites):
    text = fetch(sites.question(5, *range(320))).text
    assert "320 answers of which the best 300 follow" in text and text.count("## Answer") == 300
    assert "score 20\n" in text and "score 19\n" not in text


def test_a_search_asks_in_one_batch_for_the_questions_whose_pages_were_refused(use, sites):
    urls = [sites.question(number, 1) for number in (1, 2, 3, 4)]
    sites.pages["stackoverflow.com/questions/2/why-is-vec-slow"] = PLAIN

    async def work(fetcher):
        found = await search(fetcher, *urls[:3], "https://gitlab.com/gone", urls[3], pages=4)
        return found, await fetcher.fetch(urls[0])

    found, fetched = use(work)
    assert sorted(request.path for request in sites.asked(STACK_EXCHANGE)) == [
        "/2.3/questions/1;3;4",
        "/2.3/questions/1;3;4/answers",
    ]
    texts = ["".join(own) for own in passages(found.hits)]
    assert "is 1.0" in texts[0] and "plain page" in texts[1] and "is 3.0" in texts[2] and "is 4.0" in texts[4]
    assert (found.pages_read, fetched.cached) == (4, True)


@pytest.mark.parametrize("page", [PLAIN, Response(status=404)])
def test_a_search_spends_no_quota_on_a_page_that_was_not_refused(use, sites, page):
    sites.pages["stackoverflow.com/q/1"] = page
    use(lambda fetcher: search(fetcher, "https://stackoverflow.com/q/1"))
    assert len(sites.requests) == 1


@pytest.mark.parametrize(("wrapper", "wait"), [({"backoff": 600}, "minutes"), ({"quota_remaining": 0}, "no call for")])
def test_backoff_and_the_quota_are_obeyed_even_by_the_next_fetcher(use, sites, wrapper, wait):
    sites.wrapper, store = wrapper, MemoryStore()
    assert "is 1.0" in use(each(sites.question(1, 1)), store=store)[0].text

    async def work(fetcher):
        return await fetcher.fetch(sites.question(2, 1)), await search(fetcher, sites.question(3, 1))

    fetched, found = use(work, store=store)
    for error in (fetched.error, *found.unread):
        assert "bot challenge (Cloudflare)" in error and "API failed: Its rate limit" in error and wait in error
    assert (len(found.unread), len(sites.asked(STACK_EXCHANGE))) == (1, 2)


def test_a_throttle_lasts_as_long_as_it_says(use, sites, monkeypatch):
    said = "too many requests from this IP, more requests available in 7170 seconds"
    throttle = compressed({"error_id": 502, "error_name": "throttle_violation", "error_message": said}, 400)
    sites.pages[f"{STACK_EXCHANGE}/2.3/questions/1"], store = throttle, MemoryStore()
    first, second = use(each(sites.question(1, 1), url := sites.question(2, 1)), store=store)
    assert "120 minutes" in first.error and "120 minutes" in second.error
    later = time.time() + 7172
    monkeypatch.setattr(time, "time", lambda: later)
    assert "is 2.0" in use(each(url), store=store)[0].text


def test_calls_keep_under_thirty_a_second(use, sites):
    urls = [sites.question(number, 1) for number in range(1, 7)]

    async def work(fetcher):
        started = time.monotonic()
        fetched = await asyncio.gather(*map(fetcher.fetch, urls))
        return [each.error for each in fetched], time.monotonic() - started

    errors, seconds = use(work)
    assert errors == [""] * 6 and len(sites.requests) / seconds < 30


def test_an_issue_comes_with_all_pages_of_its_comments(fetch, sites):
    comments = [post(f"Me too {number}.\r\n", 2) for number in range(230)]
    url = sites.issue(7, [*comments, post("Fixed.", 3, None, author_association="MEMBER")])
    fetched = fetch(url)
    assert (fetched.url, fetched.title, len(sites.requests)) == (url, "A hang", 4)
    assert fetched.text.startswith(
        "# A hang\n\nIssue #7 by ann, 2026-03-01, open, 231 comments, labels: bug\n\nIt hangs on `Vec<T>`.\n\n"
        "## Comment by ann, 2026-03-02\n\nMe too 0.\n\n"
    )
    assert fetched.text.endswith("Me too 229.\n\n## Comment by a deleted user (member), 2026-03-03\n\nFixed.")


def test_a_pull_request_has_its_reviews_and_line_comments_in_order(fetch, sites):
    sites.issue(7, [post("Thanks.", 5)], body=None, state="closed", pull_request={"merged_at": "2026-03-06T00:00:00Z"})
    review = {"user": {"login": "bob"}, "submitted_at": "2026-03-04T00:00:00Z", "body": ""}
    sites.github["o/r/pulls/7/reviews"] = [review | {"state": "COMMENTED"}, review | {"state": "APPROVED"}]
    sites.github["o/r/pulls/7/comments"] = [post("Why?", 2, "bob", path="a.md", line=9, diff_hunk="@@\n+```sh")]
    assert fetch("https://github.com/o/r/pull/7").text.split("\n\n")[1:] == [
        "Pull request #7 by ann, 2026-03-01, merged, 1 comment, labels: bug",
        *("## Comment by bob, 2026-03-02, on a.md:9", "````diff\n@@\n+```sh\n````", "Why?"),
        "## Review by bob, 2026-03-04, approved",
        *("## Comment by ann, 2026-03-05", "Thanks."),
    ]


@pytest.mark.parametrize(
    ("calls", "pages", "max_bytes", "shown", "cause"),
    [(2, 10, 10**6, 100, "rate limit"), (60, 2, 10**6, 200, "first 200"), (60, 10, 50_000, 150, "fetch.max_bytes")],
)
def test_a_thread_that_is_not_whole_says_so(fetch, sites, monkeypatch, calls, pages, max_bytes, shown, cause):
    sites.github_calls_left = calls
    monkeypatch.setattr(github, "MAX_PAGES", pages)
    text = fetch(sites.issue(7, [post("a" * 301)] * 250), max_bytes=max_bytes, max_chars=10**6).text
    assert text.count("## Comment") == shown and cause in text.partition("[Some comments are missing.")[2][:200]


def test_a_release(use, sites):
    sites.github["o/r/releases/latest"] = sites.github["o/r/releases/tags/@a/b@1.0"] = {
        "html_url": "https://github.com/o/r/releases/tag/%40a/b%401.0",
        "name": None,
        "tag_name": "@a/b@1.0",
        "body": "* Faster",
        "author": {"login": "ann"},
        "published_at": "2026-03-01T10:00:00Z",
        "prerelease": True,
        "assets": [{"browser_download_url": "https://github.com/o/r/releases/download/1/b.zip"}],
    }
    latest, tagged = use(each("github.com/o/r/releases/latest", "github.com/o/r/releases/tag/%40a/b@1.0"))
    expected = "# @a/b@1.0\n\nRelease @a/b@1.0 by ann, 2026-03-01, pre-release\n\n* Faster\n\n## Files\n\n- https://"
    assert latest.text == tagged.text and latest.text.startswith(expected)


def test_a_file_is_its_raw_text_for_fetches_and_searches(use, sites):
    source = "<p>\n  quokka limit\n</p>"
    sites.pages["raw.githubusercontent.com/o/r/fix/x/a%20b.html"] = Response(source.encode())
    url = "https://github.com/o/r/blob/fix/x/a%20b.html?plain=1"
    assert passages(use(lambda fetcher: search(fetcher, url), github_token=TOKEN).hits) == [[source]]
    (fetched,) = use(each(url), github_token=TOKEN)
    assert (fetched.url, fetched.text) == (url, source)
    assert ["authorization" in request.headers for request in sites.requests] == [False] * 2


def test_a_private_file_takes_the_token(fetch, sites):
    sites.pages[f"{GITHUB}/repos/o/r/contents/a.json"] = Response(b'"\\u4e2d"', 200, "application/vnd.github.raw+json")
    assert "404" in fetch("https://github.com/o/r/blob/main/a.json").error and not sites.asked(GITHUB)
    assert fetch("https://github.com/o/r/blob/main/a.json", github_token=TOKEN).text == '"\\u4e2d"'
    assert sites.asked(GITHUB)[0].query == {"ref": "main"}


@pytest.mark.parametrize(("written", "ref"), [("a/b", "a/b"), ("a/b/c%2Bd", "a/b/c+d"), ("refs/heads/a/b", "a/b")])
def test_a_private_file_on_a_ref_with_slashes(fetch, sites, written, ref):
    sites.files[f"/repos/o/r/contents/src/f.py@{ref}"] = b"pass"
    assert fetch(f"https://github.com/o/r/blob/{written}/src/f.py", github_token=TOKEN).text == "pass"
    sites.requests.clear()
    assert "404" in fetch("https://github.com/o/r/blob/1/2/3/4/5/6/7/8.py", github_token=TOKEN).error
    assert len(sites.asked(GITHUB)) == 5


@pytest.mark.parametrize(
    ("message", "calls"),
    [("You have exceeded a secondary rate limit. Please wait.", 1), ("Resource not accessible", 2)],
)
def test_a_secondary_limit_pauses_calls_although_quota_is_left(use, sites, message, calls):
    refusal = as_json({"message": message}, 403, headers={"x-ratelimit-remaining": "4000"})
    sites.pages |= {f"{GITHUB}/repos/o/r/issues/7": refusal, "github.com/o/r/issues/7": PLAIN}
    _, second = use(each(*["https://github.com/o/r/issues/7"] * 2))
    assert (len(sites.asked(GITHUB)), "allows no call" in second.text) == (calls, calls == 1)


def test_a_link_to_a_comment_or_an_answer_has_its_anchor(use, sites):
    comments = [post(f"Body {number}.", html_url=f"https://github.com/x#issuecomment-{number}") for number in range(3)]
    thread, question = sites.issue(7, comments), sites.question(1, 5, 3)

    async def work(fetcher):
        await each(thread, question)(fetcher)
        return await fetcher.read(thread), await fetcher.read(question)

    thread, question = use(work)
    assert thread.text[thread.anchors["issuecomment-1"] :].split("\n\n")[1] == "Body 1."
    assert question.text[question.anchors["1001"] :].split("\n\n")[1] == "The quokka limit is 1.1:"


def test_a_thread_is_as_new_as_its_last_comment_and_is_cleaned_like_any_page(fetch, sites):
    fetched = fetch(sites.issue(7, [post(f"See&#xE0041; ![](data:image/png;base64,{'AAAB' * 99})", day=9)]))
    assert fetched.date == "2026-03-09" and fetched.text.endswith(
        "See ![](data:image/png;base64,[encoded data left out])"
    )


def test_a_search_never_asks_github_s_api_and_a_fetch_is_not_given_its_plain_page(use, sites):
    url = sites.issue(7, [post("The cure.")])
    sites.pages["github.com/o/r/issues/7"] = PLAIN

    async def work(fetcher):
        assert (await search(fetcher, url)).pages_read == 1 and not sites.asked(GITHUB)
        return await each(url, url)(fetcher)

    assert [("The cure." in each.text, each.cached) for each in use(work)] == [(True, False), (True, True)]


def test_a_token_is_used_only_if_named_and_goes_to_github_s_api_alone(use, sites, monkeypatch):
    monkeypatch.setenv("GITHUB_TOKEN", TOKEN)
    use(each(url := sites.issue(7)))
    assert "authorization" not in sites.requests.pop().headers
    sites.pages[f"{GITHUB}/repos/old/r/issues/7"] = redirect("/repos/o/r/issues/7")
    sites.pages[f"{GITHUB}/repos/o/r/issues/8"] = redirect("https://short.example.test/")
    urls = ("github.com/old/r/issues/7", "github.com/o/r/issues/8", f"{GITHUB}/user", sites.question(1))
    moved, away, *_ = use(each(*urls), github_token="{env:GITHUB_TOKEN}")
    assert "It hangs" in moved.text and "redirects to another address" in away.error
    assert [request.headers["host"] + request.path for request in sites.requests if TOKEN in str(request)] == [
        f"{GITHUB}/repos/{path}" for path in ("old/r/issues/7", "o/r/issues/7", "o/r/issues/8")
    ]
    (refused,) = use(each(url), github_token="ghp_wrong0123456789")
    assert "401" in refused.error and "fetch.github_token" in refused.error and "ghp_wrong" not in refused.error


def test_only_what_anybody_may_read_is_stored_for_others(use, sites, pages):
    class Watched(MemoryStore):
        async def put(self, shelf, key, value, seconds, private=False, hide=str):
            kept.append(private)

    kept = []
    sites.pages["gitlab.com/a"] = PLAIN
    use(each(sites.issue(7), "gitlab.com/a", "gitlab.com/a?token=1", pages.add("local")), store=Watched())
    use(each("gitlab.com/a?sig=x", "gitlab.com/a?code=x"), store=Watched())
    use(each(sites.issue(7), "gitlab.com/a"), store=Watched(), github_token=TOKEN)
    assert kept == [False, False, True, True, True, True, True, False]


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (as_json({"message": "Gone"}, 410), "HTTP 410 Gone (Gone)"),
        (as_json({"message": "Slow down"}, 403, headers={"retry-after": "590"}), "10 minutes. The user can raise it"),
        (Response(b"<p>Log in</p>", content_type="text/html"), "not what was expected"),
        (as_json({"html_url": "http://["}), "redirects to something"),
        (Response(b"junk", headers={"content-encoding": "gzip"}), "could not be decompressed"),
        (Response(b"a" * 20_000), "fetch.max_bytes"),
        (CHALLENGE, "bot challenge"),
    ],
)
def test_when_a_reader_fails_the_plain_page_says_why(fetch, sites, caplog, reply, cause):
    sites.pages |= {f"{GITHUB}/repos/o/r/issues/7": reply, "github.com/o/r/issues/7": PLAIN}
    notice, text = fetch("https://github.com/o/r/issues/7", max_bytes=10_000).text.split("\n\n")
    assert cause in notice and cause in caplog.text and text == "The plain page, on the quokka limit."


def test_a_stalled_reader_leaves_time_for_the_plain_page(fetch, sites):
    sites.pages |= {f"{GITHUB}/repos/o/r/issues/7": Response([Gate()]), "github.com/o/r/issues/7": PLAIN}
    assert "took more than 1 s.]\n\nThe plain page" in fetch("https://github.com/o/r/issues/7", timeout=2).text


def test_github_s_limit_is_not_tried_again_until_it_ends(use, sites):
    sites.github_calls_left = 0
    assert ["30 minutes" in fetched.error for fetched in use(each(sites.issue(7), sites.issue(8)))] == [True] * 2
    assert len(sites.asked(GITHUB)) == 1


def test_readers_are_behind_the_guard_and_the_filters(use, sites, dns):
    question, issue = sites.question(1, 1), sites.issue(7)
    assert "search.blocked_domains" in use(each(question), search={"blocked_domains": (STACK_EXCHANGE,)})[0].error
    assert "domain filters" in use(each(issue, blocked_domains=[GITHUB]))[0].error
    assert "domain filters" in use(lambda f: search(f, question, blocked_domains=(STACK_EXCHANGE,))).unread[0]
    assert use(each(issue, allowed_domains=["github.com/other"]))[0].code == "url_not_allowed"
    dns[GITHUB] = ["127.0.0.1"]
    assert "not a public address" in use(each(issue), allow_hosts=())[0].error
    assert sites.asked(GITHUB) == sites.asked(STACK_EXCHANGE) == []


def test_an_allowed_page_may_come_from_its_api_unless_it_has_moved(use, sites):
    found = use(lambda fetcher: search(fetcher, sites.question(1, 1), allowed_domains=("stackoverflow.com",)))
    assert found.pages_read == 1
    moved = sites.issue(7, html_url="https://github.com/other/r/issues/1")

    async def work(fetcher):
        return await fetcher.fetch(moved), await fetcher.fetch(moved, allowed_domains=["github.com/o"])

    free, filtered = use(work)
    assert "It hangs" in free.text and "domain filters" in filtered.error


def test_a_rewrite_is_read_in_place_of_the_page_under_all_filters(use, sites):
    url, rewrites = "https://gitlab.com/g/p/-/blob/main/a.py", {"gitlab.com/*/-/blob/*": "short.example.test/*/raw/*"}
    sites.pages |= {"short.example.test/g/p/raw/main/a.py": Response(b"raw"), url.removeprefix("https://"): PLAIN}

    async def work(fetcher):
        return await fetcher.fetch(url), await fetcher.fetch(url, allowed_domains=["gitlab.com"])

    raw, plain = use(work, rewrites=rewrites)
    assert (raw.url, raw.text, len(sites.asked("short.example.test"))) == (url, "raw", 1)
    assert "fetch.rewrites failed: short.example.test is ruled out" in plain.text and "quokka" in plain.text
