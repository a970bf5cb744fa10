"""A provider's errors, and telling from one whether to wait, to send less or to give up."""

import re
from collections.abc import Mapping

from websearch.common import jsons
from websearch.common.jsons import Json
from websearch.common.retry_after import retry_after
from websearch.common.text import one_line
from websearch.dialects import errors
from websearch.dialects.errors import RETRYABLE, Cause


def _any_of(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns), re.IGNORECASE)


_TOO_LONG = _any_of(
    r"context[ _-]?(?:length|size|window|limit|overflow)|input length|token limit|reduce the length|超长|过长|长度",
    r"(?<!took )(?<!takes )(?<!taking )too[ _](?:long|large|many tokens)",
    r"exceed.{0,40}(?:length|tokens)|maximum .{0,30}(?:length|tokens)|token.{0,40}exceed",
)
_THROTTLED = _any_of(r"rate.?limit|too.many.requests|throttl|please wait|(?:try again|retry) in|per (?:min|day)")
_FILTERED = _any_of(
    r"content.?(?:filter|policy|management|exists risk)|moderat(?:ion|ed)|flagged|high risk|inappropriate",
    r"data.?inspection|(?<![a-z-])(?<!case )sensitive|prohibited|unsafe|敏感|违规",
)
_UNPAID = _any_of(
    r"insufficient.?(?:quota|balance|credit|funds)|credit balance|out of credit|billing_error|arrearage",
    r"usage.?limit|exceeded_current_quota|余额不足|欠费|使用上限",
)
_OVERLOADED = _any_of(r"overload|at capacity|(?:server|service|system) (?:is )?(?:too )?busy|繁忙")
_BY_STATUS: dict[int, Cause] = {
    401: "authentication",
    402: "billing",
    403: "permission",
    404: "not_found",
    408: "server",
    409: "server",
    429: "rate_limit",
    503: "overloaded",
    529: "overloaded",
}
# For an error inside a 200, which has no status of its own.
_STATUS_BY_WORDS = {
    429: _THROTTLED,
    529: _OVERLOADED,
    401: _any_of(r"authentication|unauthori[sz]ed|api.?key"),
    403: _any_of(r"permission|forbidden"),
    404: _any_of(r"not.?found"),
    400: _any_of(r"invalid.?(?:request|param|prompt|argument)|bad.?request|validation.?error"),
}


def cause_of(status: int, said: str) -> Cause:
    """`said` is the error's words and codes. A limit on tokens a minute can be too small for a request, or used up."""
    if status == 413 or (_TOO_LONG.search(said) and ("too large" in said or not _THROTTLED.search(said))):
        return "too_long"
    if status not in (401, 429) and _FILTERED.search(said):
        return "filtered"
    if _UNPAID.search(said):
        return "billing"
    if status in _BY_STATUS:
        return _BY_STATUS[status]
    if _OVERLOADED.search(said):
        return "overloaded"
    if _THROTTLED.search(said):  # A gateway may pass a limit on under a status of its own.
        return "rate_limit"
    return "invalid" if 400 <= status < 500 else "server"


def status_of(codes: list[str], said: str) -> int:
    stated = (int(code) for code in codes if re.fullmatch("[45][0-9][0-9]", code))
    return next(stated, 0) or next((status for status, words in _STATUS_BY_WORDS.items() if words.search(said)), 502)


class ProviderError(Exception):
    """The provider refused a request or broke off. The text is for the user."""

    def __init__(
        self,
        message: str,
        status: int = 502,
        *,
        body: Json | None = None,
        headers: Mapping[str, str] | None = None,
        cause: Cause | None = None,
    ) -> None:
        super().__init__(message)
        self.status = status
        self.body = body or {}  # The provider's own error, if it was JSON.
        self.headers = headers or {}  # Of its refusal, in lower case.
        self._cause = cause

    @classmethod
    def of(cls, error_payload: Json) -> "ProviderError":
        """Return the error for a failure that the provider reports inside a 200."""
        words = errors.error_message(error_payload) or jsons.encode(error_payload)
        codes = errors.codes_of(error_payload)
        return cls(words, status_of(codes, " ".join((*codes, words[:2000]))), body=error_payload)

    @classmethod
    def of_refusal(cls, status: int, headers: Mapping[str, str], body: bytes) -> "ProviderError":
        """Return the error for a response whose status is not 200."""
        parsed = jsons.parse(body)
        words = errors.error_message(parsed) or body[:20_000].decode(errors="replace")
        return cls(
            f"HTTP {status}: {one_line(words, 20_000)}",
            status if status >= 400 else 502,
            body=parsed,
            headers={name.lower(): value for name, value in headers.items()},
        )

    def reworded(self, message: str) -> "ProviderError":
        return ProviderError(message, self.status, body=self.body, headers=self.headers, cause=self.cause)

    @property
    def cause(self) -> Cause:
        if self._cause:
            return self._cause
        if not self.body and (self.status < 400 or self.status == 502):  # The words are ours, and tell no cause.
            return "server"
        return cause_of(self.status, " ".join((*errors.codes_of(self.body), self.words[:2000])))

    @property
    def words(self) -> str:
        return errors.error_message(self.body) or str(self).removeprefix(f"HTTP {self.status}: ") or str(self)

    @property
    def summary(self) -> str:
        named = str(self).startswith("HTTP ") and not self._misleads and self.words != str(self)
        return f"HTTP {self.status}: {self.words}" if named else self.words

    @property
    def code(self) -> str:
        """The provider's name for it."""
        code = next(iter(errors.codes_of(self.body)), "")
        return code if not self._misleads or code == "insufficient_quota" else ""

    @property
    def _misleads(self) -> bool:
        """Whether naming the status would cause a useless retry, since opencode retries any 429 or 5xx."""
        return self.cause not in RETRYABLE and (self.status == 429 or self.status >= 500)

    @property
    def is_final(self) -> bool:
        """Sending the same again would not help."""
        return self.cause not in RETRYABLE or self.cause == "empty" or self.headers.get("x-should-retry") == "false"

    @property
    def retry_after(self) -> float | None:
        """The seconds that the provider asks us to wait."""
        return retry_after(self.headers)


class UnreachableError(ProviderError):
    """The connection failed, or broke off before the reply's end."""


class UnreadableError(ProviderError):
    """A reply is too large, or no reply at all. If nothing in it was changed yet, it can still pass unread."""
