"""Files, issues, pull requests and releases on GitHub. `fetch.github_token` goes to its REST API alone."""

import re
from collections.abc import AsyncIterator, Iterable
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple
from urllib.parse import quote, unquote

import httpx

from websearch.common import hosts, jsons
from websearch.common.fences import fenced
from websearch.common.redaction import Redactor
from websearch.common.retry_after import asked_wait
from websearch.common.text import counted, one_line
from websearch.extract.model import Download, Page, PageError
from websearch.fetch.download import parse_url
from websearch.fetch.page_request import PageRequest
from websearch.fetch.sites.base import Pause, SiteReader, facts, json_in
from websearch.fetch.transfer import SiteResponse, status_of
from websearch.store import Store

NAME = "GitHub's API"
_ROOT = httpx.URL("https://api.github.com/repos/")
_JSON = "application/vnd.github+json"
_UNSTATED_PAUSE_SECONDS = 60  # What GitHub asks for when it names no time.
MAX_PAGES = 10  # Of each kind of comment.
_PER_PAGE = 100
_HUNK_LINES = 4
_MAX_REF_SEGMENTS = 5
_SECONDARY_LIMIT = re.compile("secondary rate limit|abuse detection", re.IGNORECASE)


class GitHubNotFoundError(PageError):
    """The API has no such thing, or does not show it to this token."""


class GitHubApi:
    def __init__(self, token: str, store: Store) -> None:
        self.has_token = bool(token)
        self._headers = {"X-GitHub-Api-Version": "2022-11-28"} | ({"Authorization": f"Bearer {token}"} if token else {})
        self._redactor = Redactor([token])
        self._pause = Pause(store, NAME, "" if token else "The user can raise it with fetch.github_token.", token)

    async def call(self, path: str, page_request: PageRequest, accept: str = _JSON) -> SiteResponse:
        """`path` follows `/repos/`."""
        await self._pause.check()
        response = await page_request.call(httpx.URL(f"{_ROOT}{path}"), self._headers | {"Accept": accept})
        await self._pause.begin(_asked_pause(response))
        if response.status == 200:
            return response
        await self._pause.check()
        message = jsons.text_at(json_in(response.download, page_request), "message")
        if _SECONDARY_LIMIT.search(message):  # It may come with calls left, and with no time to wait.
            await self._pause.begin(_UNSTATED_PAUSE_SECONDS)
            await self._pause.check()
        said = one_line(self._redactor.error(message), 200)
        cure = " Check fetch.github_token." if response.status == 401 and self.has_token else ""
        kind = GitHubNotFoundError if response.status == 404 else PageError
        raise kind(f"It answered {status_of(response.status)}{f' ({said})' if said else ''}.{cure}")

    async def get(self, path: str, page_request: PageRequest) -> jsons.Json:
        """An issue or a release."""
        thing = jsons.obj(json_in((await self.call(path, page_request)).download, page_request))
        address = jsons.text_at(thing, "html_url")
        if not address:
            raise PageError("Its reply is not what was expected.")
        # It may have moved to a repository that the filters rule out.
        page_request.admit(parse_url(address, base=_ROOT))
        return thing


class GitHubReader(SiteReader):
    name = NAME
    pattern: str  # For the path after the repository, which is the group `repository`.

    def __init__(self, api: GitHubApi) -> None:
        self._api = api

    def claims(self, url: httpx.URL) -> bool:
        return bool(self._match(url))

    def _match(self, url: httpx.URL) -> re.Match[str] | None:
        path = url.raw_path.decode().partition("?")[0]
        if hosts.canonical(url.host) not in ("github.com", "www.github.com") or url.port:
            return None
        # An encoded `..` would take the token to another of the API's endpoints.
        if {".", ".."} & set(re.split(r"[/\\]", unquote(path))):
            return None
        return re.fullmatch(rf"/(?P<repository>[\w.-]+/[\w.-]+)/{self.pattern}/?", path)


def byline(thing: Any, role: str = "user") -> str:
    login = one_line(jsons.text_at(thing, role, "login"), 60)
    return f"by {login or 'a deleted user'}"


def body_of(thing: Any) -> str:
    return jsons.text_at(thing, "body").strip()


def _asked_pause(response: SiteResponse) -> float:
    seconds = asked_wait(response.headers)
    if seconds is not None:
        return max(seconds, 1)
    is_spent = response.status == 429 or response.headers.get("x-ratelimit-remaining") == "0"
    return _UNSTATED_PAUSE_SECONDS if is_spent else 0


class GitHubFiles(GitHubReader):
    name = "GitHub's raw file"
    pattern = r"blob/(?P<ref>[^/]+)/(?P<path>.*[^/])"

    async def read(self, url: httpx.URL, page_request: PageRequest) -> Page:
        file = self._match(url)
        assert file
        repository, ref, path = file.groups()
        try:
            page = await page_request.follow(httpx.URL(f"https://raw.githubusercontent.com/{repository}/{ref}/{path}"))
        except PageError:
            if page_request.searching or not self._api.has_token:
                raise
            response = await self._private_file(repository, f"{ref}/{path}", page_request)
            page = await page_request.extract(replace(response.download, media_type="text/plain"))
        return replace(page, title=one_line(f"{repository}: {unquote(path)}", 200))

    async def _private_file(self, repository: str, ref_and_path: str, page_request: PageRequest) -> SiteResponse:
        """The URL does not show where a ref with slashes ends, and the API must be told, so longer ones are tried."""
        segments = re.sub("^refs/(?:heads|tags)/(?=[^/]+/)", "", ref_and_path).split("/")

        async def ask(ref_segments: int) -> SiteResponse:
            ref, path = "/".join(segments[:ref_segments]), "/".join(segments[ref_segments:])
            contents = f"{repository}/contents/{path}?{httpx.QueryParams(ref=unquote(ref))}"
            return await self._api.call(contents, page_request, "application/vnd.github.raw+json")

        longest = min(len(segments) - 1, _MAX_REF_SEGMENTS)
        for ref_segments in range(1, longest):
            with suppress(GitHubNotFoundError):
                return await ask(ref_segments)
        return await ask(longest)


class ThreadComment(NamedTuple):
    time: str
    text: str  # Its first line is a heading.
    anchor: str  # Such as `issuecomment-1`.


class GitHubIssues(GitHubReader):
    in_search = "never"
    pattern = r"(?:issues|pull)/(?P<number>\d{1,12})"

    async def read(self, url: httpx.URL, page_request: PageRequest) -> Page:
        thread = self._match(url)
        assert thread
        repository, number = thread.groups()
        issue = await self._api.get(f"{repository}/issues/{number}", page_request)
        lists = [f"issues/{number}/comments"] if issue.get("comments") else []
        if "pull_request" in issue:
            lists += [f"pulls/{number}/reviews", f"pulls/{number}/comments"]
        comments: list[ThreadComment] = []
        room, notice = page_request.config.fetch.max_bytes, ""
        try:
            for each in lists:
                async for comment in self._listed(f"{repository}/{each}", page_request):
                    text = _comment(comment)
                    room -= len(text)
                    if room < 0:
                        raise PageError("The thread is larger than fetch.max_bytes.")
                    anchor = jsons.text_at(comment, "html_url").partition("#")[2]
                    comments.append(ThreadComment(_time(comment), text, anchor))
        except PageError as error:
            notice = f"[Some comments are missing. {error}]"
        title = one_line(jsons.text_at(issue, "title"), 200)
        parts = [f"# {title}", _summary(issue), notice, body_of(issue)]
        comments.sort(key=lambda comment: comment.time)
        parts += [comment.text for comment in comments]
        date = max([_time(issue), *(comment.time for comment in comments)])[:10]
        page = await _page(url, parts, title, date, page_request)
        return replace(page, anchors=_anchors(page.text, comments))

    async def _listed(self, path: str, page_request: PageRequest) -> AsyncIterator[jsons.Json]:
        """One page after another, as GitHub asks."""
        for page in range(1, MAX_PAGES + 1):
            response = await self._api.call(f"{path}?per_page={_PER_PAGE}&page={page}", page_request)
            if not isinstance(listed := json_in(response.download, page_request), list):
                raise PageError("The API's reply is not what was expected.")
            for comment in jsons.objects(listed):
                yield comment
            if 'rel="next"' not in response.headers.get("link", ""):
                return
        raise PageError(f"Only the first {MAX_PAGES * _PER_PAGE:,} are read.")


async def _page(url: httpx.URL, parts: Iterable[str], title: str, date: str, page_request: PageRequest) -> Page:
    """Join the parts, and have a worker clean their text as it does any page's."""
    text = "\n\n".join(filter(None, parts)).encode(errors="ignore").replace(b"\0", b"")
    page = await page_request.extract(Download(str(url), text, "text/plain", "utf-8"))
    return replace(page, title=title, date=date)


def _anchors(text: str, comments: Iterable[ThreadComment]) -> dict[str, int]:
    """Find each comment's heading in the thread's text, in which they stand in this order."""
    anchors, offset = {}, 0
    for comment in comments:
        heading = comment.text.partition("\n")[0]
        found = text.find(f"\n\n{heading}", offset) if heading else -1
        if found >= 0:
            offset = found + 2
            if comment.anchor:
                anchors[comment.anchor] = offset
    return anchors


def _summary(issue: jsons.Json) -> str:
    kind = "Pull request" if "pull_request" in issue else "Issue"
    state = "merged" if jsons.dig(issue, "pull_request", "merged_at") else jsons.text_at(issue, "state")
    reason = jsons.text_at(issue, "state_reason")
    if reason:
        state += f" ({reason.replace('_', ' ')})"
    labels = "; ".join(jsons.text_at(label, "name") for label in jsons.list_at(issue, "labels"))
    opening = f"{kind} #{jsons.identifier(issue.get('number'))} {byline(issue)}"
    count = counted(jsons.integer(issue.get("comments")) or 0, "comment")
    return one_line(facts(opening, _time(issue)[:10], state, count, labels and f"labels: {labels}"), 1000)


def _comment(comment: jsons.Json) -> str:
    """Return a comment or a review as Markdown. A review that only holds comments on lines gives nothing."""
    verdict = jsons.text_at(comment, "state").lower().replace("_", " ")
    if not body_of(comment) and verdict in ("", "commented", "pending"):
        return ""
    role = jsons.text_at(comment, "author_association").lower()
    author = byline(comment) + (f" ({role})" if role in ("owner", "member", "collaborator") else "")
    line = jsons.identifier(comment.get("line") or comment.get("original_line"))
    place = ":".join(filter(None, (jsons.text_at(comment, "path"), line)))
    kind = "Review" if verdict else "Comment"
    heading = one_line(facts(f"## {kind} {author}", _time(comment)[:10], verdict, place and f"on {place}"), 400)
    return "\n\n".join(filter(None, (heading, _hunk(comment), body_of(comment))))


def _hunk(comment: jsons.Json) -> str:
    """The line that was commented on is the hunk's last."""
    lines = "\n".join(jsons.text_at(comment, "diff_hunk").splitlines()[-_HUNK_LINES:])
    return fenced(lines, "diff") if lines and not comment.get("in_reply_to_id") else ""


def _time(thing: jsons.Json) -> str:
    return one_line(jsons.text_at(thing, "created_at") or jsons.text_at(thing, "submitted_at"), 30)


class GitHubReleases(GitHubReader):
    in_search = "never"
    pattern = r"releases/(?:latest|tag/(?P<tag>.*[^/]))"

    async def read(self, url: httpx.URL, page_request: PageRequest) -> Page:
        asked = self._match(url)
        assert asked
        which = f"tags/{quote(unquote(asked['tag']), safe='')}" if asked["tag"] else "latest"
        release = await self._api.get(f"{asked['repository']}/releases/{which}", page_request)
        tag, date = jsons.text_at(release, "tag_name"), one_line(jsons.text_at(release, "published_at")[:10])
        title = one_line(jsons.text_at(release, "name") or tag, 200)
        stage = "pre-release" if release.get("prerelease") else ""
        summary = facts(f"Release {tag} {byline(release, 'author')}", date, stage)
        links = [jsons.text_at(asset, "browser_download_url") for asset in jsons.list_at(release, "assets")]
        files = "".join(f"\n- {one_line(link, 2000)}" for link in links if link)
        parts = (f"# {title}", one_line(summary), body_of(release), files and f"## Files\n{files}")
        return await _page(url, parts, title, date, page_request)
