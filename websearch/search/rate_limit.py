"""Keeping to a search provider's rate limit, which is learnt from its refusals."""

import asyncio
import math
from collections.abc import Awaitable, Callable

from websearch.search.model import SearchError, SearchResult

GAP_SECONDS = 1.05  # Free plans allow one request a second, and two that are sent a second apart may arrive closer.
PACED_SECONDS = 600
LONGEST_HOLD_SECONDS = 60  # A quota that is said to be gone for weeks may be raised in a minute.
MAX_BLIND_RETRIES = 2
ANSWER_SECONDS = 0.5  # A wait fits if it leaves this long for the search itself.


class RateLimitError(SearchError):
    """A refusal that waiting may cure. `seconds` is None if the provider did not say how long."""

    def __init__(self, refusal: str, seconds: float | None) -> None:
        super().__init__(refusal, "too_many_requests")
        self.seconds = seconds


class RateLimiter:
    """Searches go at once until one is refused. Then they wait as told, and for a while go one at a time."""

    def __init__(self) -> None:
        self._queue = asyncio.Lock()
        self._refusal = ""
        self._held_until = self._paced_until = self._last_sent = -math.inf

    async def run(self, ask: Callable[[], Awaitable[SearchResult]], seconds: float) -> SearchResult:
        latest = _now() + seconds - ANSWER_SECONDS
        blind_retries = 0
        while True:
            await self._wait_to_send(latest)
            try:
                return await ask()
            except RateLimitError as error:
                wait = GAP_SECONDS if error.seconds is None else error.seconds
                self._refusal = str(error)
                self._held_until = max(self._held_until, _now() + min(wait, LONGEST_HOLD_SECONDS))
                self._paced_until = _now() + PACED_SECONDS
                blind_retries += error.seconds is None
                if blind_retries > MAX_BLIND_RETRIES or _now() + max(wait, GAP_SECONDS) > latest:
                    raise self._failure(error.seconds) from None

    async def _wait_to_send(self, latest: float) -> None:
        async with self._queue:
            while (wait := self._next_send(latest) - _now()) > 0:
                await asyncio.sleep(wait)
            self._last_sent = _now()

    def _next_send(self, latest: float) -> float:
        if self._held_until > max(latest, _now()):
            raise self._failure(self._held_until - _now())
        paced = self._last_sent + GAP_SECONDS if _now() < self._paced_until else -math.inf
        # The gap is only a guess, so a search that has no time left for it takes its chance.
        return max(self._held_until, min(paced, latest))

    def _failure(self, wait: float | None) -> SearchError:
        when = f"in {_duration(wait)}" if wait else "later"
        cure = f"it is rate-limited; try again {when}, raise its limit, or add another provider"
        return SearchError(f"{self._refusal}; {cure}", "too_many_requests")


def _now() -> float:
    return asyncio.get_running_loop().time()


def _duration(seconds: float) -> str:
    for unit, size in (("days", 86_400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * size:
            return f"{round(seconds / size)} {unit}"
    return f"{math.ceil(seconds)} s"
