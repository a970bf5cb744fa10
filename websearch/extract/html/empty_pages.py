"""A page that is not the page: a bot challenge, a sign-in form, an error message, or a shell for scripts."""

import re
from collections.abc import Iterator
from html import escape
from typing import Any

from selectolax.lexbor import LexborHTMLParser, LexborNode

from websearch.common import jsons
from websearch.common.text import one_line
from websearch.extract.html.tree import attribute, select, size
from websearch.extract.model import PageError, challenged, needs_sign_in

CHALLENGE_CHARS = 2000  # Anubis explains itself at length.
SHELL_CHARS = 300
SLOGAN_CHARS = 200  # A description that is longer than search engines show is an excerpt of the page.

# Who poses a challenge, and what its scripts hold. The second kind also watch the real pages, which have text.
_CHALLENGES = {
    "Anubis": r"anubis_challenge|/\.within\.website/x/cmd/anubis/",
    "Cloudflare": r"_cf_chl_opt|/orchestrate/(?:chl_page|jsch|managed|captcha)/",
    "DataDome": r"captcha-delivery\.com",
    "AWS WAF": r"gokuProps",
    "Sucuri": r"sucuri_cloudproxy_js",
    "go-away": r"/go-away/challenge/",
}
_WATCHERS = {
    "Fastly": r"/_fs-ch-",
    "Imperva": r"_Incapsula_Resource",
    "HUMAN": r"px-captcha|captcha\.px-cdn\.net",
    "DDoS-Guard": r"/\.well-known/ddos-guard/",
    "Akamai": r"bm-verify|/_sec/cp_challenge/",
}
_ASKS_FOR_PROOF = re.compile(
    r"(?:verify|verifying|confirm|prove|making sure|make sure)(?: that)? you(?: are|['’]re)"
    r" (?:a human|human|not a (?:ro)?bot)"
    r"|are you (?:a )?(?:human|(?:ro)?bot)\?|(?:checking|verifying) (?:your browser|if the site connection is secure)"
    r"|unusual traffic from your|complete the (?:security check|captcha) to",
    re.IGNORECASE,
)
_CHALLENGE_TITLE = re.compile(
    r"\W*(?:just a moment|one moment,? please|client challenge|attention required\W+cloudflare|robot check"
    r"|(?:human|bot) verification|(?:vercel )?security check(?:point)?|pardon our interruption)\W*",
    re.IGNORECASE,
)
NEEDS_SCRIPTS = re.compile(
    r"(?:enabl|activ|turn on|requir|need|without|support|allow)\w*\W+(?:\w+\W+){0,2}(?:javascript|js)\b"
    r"|javascript\W+(?:\w+\W+){0,3}(?:enabl|disabl|requir|activ|aktiv|turned|unavailable|not available)"
    r"|(?:启用|开启|啟用)\s*javascript|javascript\s*を有効",
    re.IGNORECASE,
)
_WAITING = re.compile(
    r"^\W*(?:loading|please wait|加载中|正在加载|読み込み中)\b[^\n]{0,40}$", re.IGNORECASE | re.MULTILINE
)
_SIGN_IN = r"(?:log|sign)[ -]?(?:in|on)"
_ASKS_TO_SIGN_IN = re.compile(
    rf"^\W*(?:(?:please|you (?:must|need to|have to)) (?:be )?(?:{_SIGN_IN}|(?:logged|signed)[ -]in)"
    rf"|{_SIGN_IN}(?: or \w+(?: up)?)? to (?:continue|view|see|read|access)|(?:{_SIGN_IN}|authentication) required)\b",
    re.IGNORECASE | re.MULTILINE,
)
_SIGN_IN_TITLE = re.compile(rf"\b{_SIGN_IN}\b|anmeld|connexion|登录|ログイン|로그인", re.IGNORECASE)
_NEEDS_COOKIES = re.compile(
    r"^\W*(?:please enable cookies|cookies (?:are|must be) (?:disabled|required|enabled))", re.IGNORECASE | re.MULTILINE
)
_ERROR_TITLE = re.compile(
    r"\W*(?:(?:error )?(?:40[134]|50[023])\W*)?(?:(?:page |file )?not found|access denied|forbidden"
    r"|service (?:temporarily )?unavailable|internal server error|bad gateway|too many requests)\W*(?:\s[-|–—·]\s.*)?",
    re.IGNORECASE,
)
_SKIP_LINK = re.compile(
    r"\b(?:skip|jump) to (?:the )?(?:main )?(?:content|navigation|search|main|footer)", re.IGNORECASE
)
_MOUNT_POINTS = "#root, #app, #__next, #__nuxt, #___gatsby, #svelte, #swagger-ui, app-root, redoc, [ng-view]"
_SUMMARIES = "meta[name=description i], meta[property='og:description']"
_LINK = re.compile(r"\[[^\[\]]*\]\([^()\s]*\)")
_PARAGRAPH = re.compile(r"</(?:p|pre|li)>")


def is_sparse(text: str) -> bool:
    return len(text) <= CHALLENGE_CHARS or len(_prose(text)) <= SHELL_CHARS


class SparsePage:
    """A page with so little text that its scripts and its head may say more about it."""

    def __init__(self, document: LexborHTMLParser) -> None:
        assert document.root
        self._root = document.root
        self._scripts = select(self._root, "script, iframe[src], [data-preloaded], [data-page]")

    def refuse_challenge(self, title: str, text: str) -> None:
        if len(text) > CHALLENGE_CHARS or "```" in text:
            return
        is_bare = len(_prose(text)) < SHELL_CHARS
        # A page about challenges may have their names in its data, too.
        code = (node for node in self._scripts if is_bare or node.id == "anubis_challenge" or not _data_of(node))
        source = "\n".join(node.html or "" for node in code)
        for name, sign in (_CHALLENGES | (_WATCHERS if is_bare else {})).items():
            if re.search(sign, source):
                raise challenged(name)
        if (source or is_bare) and _CHALLENGE_TITLE.fullmatch(title[:200]):
            raise challenged()
        if is_bare and _ASKS_FOR_PROOF.search(f"{title}\n{text}"):
            raise challenged()

    def carried_html(self, text: str) -> str:
        """Return the article or posts in the JSON of a page that shows next to nothing."""
        if len(_prose(text)) > SHELL_CHARS:
            return ""
        parts: list[str] = []
        for node in self._scripts:
            parts += _articles_in(jsons.loads(_data_of(node), strict=False), "ld+json" in attribute(node, "type"))
        return "".join(f"<div>{part}</div>" for part in dict.fromkeys(parts))

    def refuse_placeholder(self, title: str, text: str, has_password_field: bool) -> None:
        """Raise PageError if all that the page says is why the real one is not shown."""
        if not _says_little(text):
            return
        prose = _prose(text)
        if has_password_field and (_SIGN_IN_TITLE.search(title) or not _has_sentence(prose)):
            raise needs_sign_in()
        if _ASKS_TO_SIGN_IN.search(prose) and not _has_sentence(_without_lines(prose, _ASKS_TO_SIGN_IN)):
            raise needs_sign_in()
        if _NEEDS_COOKIES.search(prose) and not _has_sentence(_without_lines(prose, _NEEDS_COOKIES)):
            raise PageError("The page needs cookies that only a browser would have. Use another source.")
        if _ERROR_TITLE.fullmatch(title[:200]):
            raise PageError(f'The site sent an error message in place of the page: "{one_line(title, 80)}".')

    def text_or_summary(self, text: str) -> str:
        """`text`, unless it only stands in for the page. Then the excerpt in its head, or an error."""
        if not _says_little(text):
            return text
        if not re.search(r"\w", _SKIP_LINK.sub("", text)) and _SKIP_LINK.search(text):
            text = ""
        prose = _prose(text)
        lines = [line for line in prose.split("\n") if re.search(r"\w", line)]
        own = [line for line in lines if not (line[0] == "#" or _WAITING.match(line) or NEEDS_SCRIPTS.search(line))]
        if _has_sentence("\n".join(own)):
            return text
        awaits_scripts = self._awaits_scripts(text)
        summary = max((attribute(node, "content").strip() for node in self._root.css(_SUMMARIES)), key=len, default="")
        if len(summary) > SLOGAN_CHARS and (awaits_scripts or not lines):
            return f"{summary}\n\n[This is only the page's own summary. The rest needs JavaScript, which is not run.]"
        if awaits_scripts:
            raise PageError("The page is a shell that JavaScript fills, and scripts are not run. Use another source.")
        return text

    def _awaits_scripts(self, text: str) -> bool:
        if not self._root.css_first("script"):
            return False
        notices = [_prose(text), *(node.text()[:500] for node in self._root.css("noscript"))]
        says_so = _WAITING.search(notices[0]) or any(map(NEEDS_SCRIPTS.search, notices))
        return bool(not text.strip() or says_so or any(size(node) < 30 for node in select(self._root, _MOUNT_POINTS)))


def _data_of(node: LexborNode) -> str:
    if "json" in attribute(node, "type"):
        return node.text()
    return attribute(node, "data-preloaded") or attribute(node, "data-page")


def _says_little(text: str) -> bool:
    return len(text) <= CHALLENGE_CHARS and "```" not in text and len(_prose(text)) <= SHELL_CHARS


def _has_sentence(prose: str) -> bool:
    return any(len(line) > 60 or line.rstrip().endswith((".", "。")) for line in prose.split("\n"))


def _without_lines(prose: str, pattern: re.Pattern[str]) -> str:
    return "\n".join(line for line in prose.split("\n") if not pattern.search(line))


def _prose(text: str) -> str:
    return _LINK.sub("", text[: 10 * CHALLENGE_CHARS]).strip()


def _articles_in(data: Any, described: bool) -> Iterator[str]:
    """Strings of HTML at any depth, also in JSON within strings, and the bodies that JSON-LD `described`."""
    stack = [("", data)]
    while stack:
        key, value = stack.pop()
        if isinstance(value, dict):
            stack += reversed(value.items())
        elif isinstance(value, list):
            stack += ((key, item) for item in reversed(value))
        elif not isinstance(value, str):
            continue
        elif value.startswith(("{", "[")) and (inner := jsons.loads(value)):
            stack.append((key, inner))
        elif _PARAGRAPH.search(value):
            yield value
        elif key == "articleBody" or (described and key == "text"):
            yield "".join(f"<p>{escape(line)}</p>" for line in value.split("\n"))
