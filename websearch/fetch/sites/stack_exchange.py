"""A question on Stack Overflow or its sister sites with its answers. Their pages refuse plain clients."""

import asyncio
import html
import re
import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import httpx

from websearch.common import hosts, jsons
from websearch.common.text import counted, one_line
from websearch.extract.model import Download, Page, PageError
from websearch.fetch.page_request import PageRequest
from websearch.fetch.sites.base import Pause, SiteReader, facts, json_in
from websearch.fetch.transfer import status_of
from websearch.store import Store

MAX_PAGES = 3  # Of 100 answers, for all questions of a batch together.
_GAP_SECONDS = 0.05  # The API bans an address that makes over 30 calls a second.
_DAY = 86_400
_THROTTLED = 502
_UNSTATED_PAUSE_SECONDS = 60
_HOST = re.compile(
    r"(?:www\.)?(?!(?:api|chat|data|area51|blog)\.)"
    r"(?:((?:\w+\.){0,2}(?:stackoverflow|superuser|serverfault|askubuntu|stackapps))\.com"
    r"|((?:\w+\.)?\w+)\.stackexchange\.com|((?:meta\.)?mathoverflow\.net))"
)
_PATH = re.compile(r"/(questions|q|a)/([1-9]\d{0,8})(?:/.*)?")


class StackExchange(SiteReader):
    name = "Stack Exchange's API"
    in_search = "if refused"

    def __init__(self, store: Store) -> None:
        self._pause = Pause(store, self.name)
        self._next_call = 0.0

    def claims(self, url: httpx.URL) -> bool:
        return bool(_site(url) and _PATH.fullmatch(url.path))

    async def read(self, url: httpx.URL, page_request: PageRequest) -> Page:
        pages = await self.read_all([url], page_request)
        if not pages:
            raise PageError("It has no such question.")
        return pages[url]

    async def read_all(self, urls: Sequence[httpx.URL], page_request: PageRequest) -> dict[httpx.URL, Page]:
        """Either kind of link may hold either kind of number. The usual kind is tried first."""
        site, posts = _site(urls[0]), {url: post for url in urls if (post := _PATH.fullmatch(url.path))}
        answers = {url: post[2] for url, post in posts.items() if post[1] == "a"}
        numbers = {url: post[2] for url, post in posts.items()} | await self._parents(answers, site, page_request)
        pages = await self._questions(numbers, site, page_request)
        missing = {url: number for url, number in numbers.items() if url not in pages and url not in answers}
        try:
            return pages | await self._questions(await self._parents(missing, site, page_request), site, page_request)
        except PageError:
            if not pages:
                raise
            return pages

    async def _parents(
        self, numbers: Mapping[httpx.URL, str], site: str, page_request: PageRequest
    ) -> dict[httpx.URL, str]:
        """The question's number, for each that is an answer's."""
        answers = await self._items(f"answers/{_joined(numbers.values())}", site, page_request) if numbers else []
        parents = {jsons.identifier(each.get("answer_id")): jsons.integer(each.get("question_id")) for each in answers}
        return {url: str(parent) for url, number in numbers.items() if (parent := parents.get(number))}

    async def _questions(
        self, numbers: Mapping[httpx.URL, str], site: str, page_request: PageRequest
    ) -> dict[httpx.URL, Page]:
        if not numbers:
            return {}
        path = f"questions/{_joined(numbers.values())}"
        both = self._items(path, site, page_request), self._items(f"{path}/answers", site, page_request)
        questions, answers = await asyncio.gather(*both, return_exceptions=True)
        if isinstance(questions, BaseException):
            raise questions
        if isinstance(answers, BaseException):
            raise answers
        by_number = {jsons.identifier(question.get("question_id")): question for question in questions}
        return {
            url: await _page(url, by_number[n], answers, page_request) for url, n in numbers.items() if n in by_number
        }

    async def _items(self, path: str, site: str, page_request: PageRequest) -> list[jsons.Json]:
        """Best first. If a later page fails, those so far: each question says how many answers it lacks."""
        items: list[jsons.Json] = []
        for page in range(1, MAX_PAGES + 1):
            query = {"site": site, "filter": "withbody", "sort": "votes", "order": "desc", "pagesize": "100"}
            url = httpx.URL(f"https://api.stackexchange.com/2.3/{path}", params=query | {"page": str(page)})
            try:
                reply = await self._call(url, page_request)
            except PageError:
                if not items:
                    raise
                break
            items += jsons.objects(reply["items"])
            if not reply.get("has_more"):
                break
        return items

    async def _call(self, url: httpx.URL, page_request: PageRequest) -> jsons.Json:
        await self._pause.check()
        now = time.monotonic()
        self._next_call = max(now, self._next_call) + _GAP_SECONDS
        # Two calls may go together, so that the first's `backoff` does not cost a question its answers.
        wait = self._next_call - now - 2 * _GAP_SECONDS
        if wait > 0.001:
            await asyncio.sleep(wait)
            await self._pause.check()
        response = await page_request.call(url, {"Accept": "application/json"})
        reply = jsons.obj(json_in(response.download, page_request))
        await self._pause.begin(_asked_pause(reply, response.status))
        if response.status == 200 and isinstance(reply.get("items"), list):
            return reply
        await self._pause.check()
        said = one_line(jsons.text_at(reply, "error_message"), 200) or "not what was expected"
        raise PageError(f"It answered {status_of(response.status)} ({said}).")


def _site(url: httpx.URL) -> str:
    """The API's name for the host, such as `stackoverflow`, `ru.stackoverflow` or `unix`."""
    host = None if url.port else _HOST.fullmatch(hosts.canonical(url.host))
    return "".join(host.groups("")) if host else ""


def _joined(numbers: Iterable[str]) -> str:
    return ";".join(dict.fromkeys(numbers))


def _asked_pause(reply: jsons.Json, status: int) -> float:
    if reply.get("error_id") == _THROTTLED or status == 429:
        stated = re.search(r"(\d{1,9}) seconds", jsons.text_at(reply, "error_message"))
        return int(stated[1]) if stated else _UNSTATED_PAUSE_SECONDS
    if reply.get("quota_remaining") == 0:
        return _DAY - time.time() % _DAY  # If its day is not UTC's, the next refusal says how long is left.
    return jsons.integer(reply.get("backoff")) or 0


async def _page(url: httpx.URL, question: jsons.Json, answers: Sequence[jsons.Json], page_request: PageRequest) -> Page:
    own = [answer for answer in answers if answer.get("question_id") == question["question_id"]]
    own.sort(key=lambda answer: not answer.get("is_accepted"))
    title = one_line(html.unescape(jsons.text_at(question, "title")), 200)
    total = max(jsons.integer(question.get("answer_count")) or 0, len(own))
    count = counted(total, "answer") + (f" of which the best {len(own)} follow" if len(own) < total else "")
    closed, tags = jsons.text_at(question, "closed_reason"), "; ".join(jsons.strings(question.get("tags")))
    summary = facts(f"Question {_standing(question)}", closed and f"closed ({closed})", count, tags and f"tags: {tags}")
    parts = [f"<h1>{html.escape(title)}</h1><p>{html.escape(summary)}</p>{jsons.text_at(question, 'body')}"]
    for answer in own:
        heading = f"{'Accepted answer' if answer.get('is_accepted') else 'Answer'} {_standing(answer)}"
        number = jsons.integer(answer.get("answer_id"))  # Links to an answer end in `#NUMBER` or `#answer-NUMBER`.
        parts.append(f"<h2 id='{number} answer-{number}'>{html.escape(heading)}</h2>{jsons.text_at(answer, 'body')}")
    document = f"<main>{''.join(parts)}</main>".encode(errors="replace")
    page = await page_request.extract(Download(str(url), document, "text/html", "utf-8"))
    dates = (_date(post, key) for post in (question, *own) for key in ("creation_date", "last_edit_date"))
    return replace(page, title=title, date=max(dates))


def _standing(post: jsons.Json) -> str:
    author = one_line(html.unescape(jsons.text_at(post, "owner", "display_name")), 60) or "a deleted user"
    return facts(f"by {author}", _date(post), f"score {jsons.integer(post.get('score')) or 0}")


def _date(post: jsons.Json, key: str = "creation_date") -> str:
    seconds = jsons.integer(post.get(key)) or 0
    return time.strftime("%Y-%m-%d", time.gmtime(seconds)) if 0 < seconds < 10**10 else ""
