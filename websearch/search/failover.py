"""Asking search providers: in which order, in turn inside one deadline, and resting those that keep failing."""

import asyncio
import struct
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Coroutine, Sequence
from dataclasses import dataclass, field
from typing import Any

from websearch.config.entries import SearchProvider
from websearch.search.model import SearchError, SearchResult
from websearch.search.rate_limit import RateLimiter

HEDGE_SECONDS = 3.5  # Just over the 3 s that SearXNG gives its engines.
FAILURES_BEFORE_COOLDOWN = 3
COOLDOWN_SECONDS = 60
# A first message may be a whole file, and the checksum runs on the event loop. Clients put the
# same preamble before every first message, so it is the end that tells conversations apart.
_KEY_CHARS = 4000
_PUNCTUATION_ORDER = " _-,;:!?.'\"()[]{}@*/"


def checksum(key: str) -> int:
    """32-bit FNV-1a over UTF-16 code units."""
    if not key:
        return 0
    value = 2166136261
    for (unit,) in struct.iter_unpack("<H", key.encode("utf-16-le", "surrogatepass")):
        value = (value ^ unit) * 16777619 & 0xFFFFFFFF
    return value


def locale_order(id: str) -> tuple[list[int], str]:
    """Sorts ASCII as JavaScript's `localeCompare` does: punctuation, digits, letters, and only then case."""
    ranks = [_PUNCTUATION_ORDER.index(char) if char in _PUNCTUATION_ORDER else ord(char) for char in id.lower()]
    return ranks, id.swapcase()


def ordered(providers: Sequence[SearchProvider], pinned: str | None, key: str) -> list[SearchProvider]:
    """The chosen provider, then the others by falling weight."""
    if len(providers) < 2:
        return list(providers)
    first = pinned or _split(providers, key)
    return sorted(providers, key=lambda provider: (provider.id != first, -provider.weight))


def _split(providers: Sequence[SearchProvider], key: str) -> str:
    """Pick a search provider by weight as opencode does, so that a session gets the same one in both."""
    point = checksum(key[-_KEY_CHARS:]) % sum(provider.weight for provider in providers)
    for provider in sorted(providers, key=lambda provider: locale_order(provider.id)):
        point -= provider.weight
        if point < 0:
            break
    return provider.id


@dataclass
class Race:
    provider: str = ""
    found: SearchResult | None = None
    failures: dict[str, SearchError] = field(default_factory=dict)


class Failover:
    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._failures: Counter[str] = Counter()
        self._cooldown_until: dict[str, float] = {}
        self._rate_limiters: defaultdict[str, RateLimiter] = defaultdict(RateLimiter)

    async def first_answer(
        self,
        providers: Sequence[SearchProvider],
        ask: Callable[[SearchProvider], Coroutine[Any, Any, SearchResult]],
        seconds: float,
    ) -> Race:
        """A resting provider is asked last, not never: it may be the only one that works."""
        now, deadline = self._clock(), time.monotonic() + seconds

        def paced(provider: SearchProvider) -> Coroutine[Any, Any, SearchResult]:
            return self._rate_limiters[provider.id].run(lambda: ask(provider), deadline - time.monotonic())

        race = Race()
        in_order = sorted(providers, key=lambda each: self._cooldown_until.get(each.id, 0) > now)
        for last_resort in (False, True):
            if not race.found:
                await _race(race, [each for each in in_order if each.last_resort == last_resort], paced, deadline)
        for id in race.failures:
            self._failures[id] += 1
            if self._failures[id] >= FAILURES_BEFORE_COOLDOWN:
                self._cooldown_until[id] = self._clock() + COOLDOWN_SECONDS
        self._failures.pop(race.provider, None)
        self._cooldown_until.pop(race.provider, None)
        return race


async def _race(
    race: Race,
    waiting: list[SearchProvider],
    ask: Callable[[SearchProvider], Coroutine[Any, Any, SearchResult]],
    deadline: float,
) -> None:
    """Starts the next provider when one fails or is slow. A slow one stays in the race."""
    running: dict[asyncio.Task[SearchResult], tuple[SearchProvider, float]] = {}
    try:
        while (waiting or running) and (patience := deadline - time.monotonic()) > 0:
            if waiting:
                provider = waiting.pop(0)
                running[asyncio.create_task(ask(provider))] = (provider, time.monotonic())
            if waiting:
                patience = min(HEDGE_SECONDS, patience / (len(waiting) + 1))
            await asyncio.wait(running, timeout=patience, return_when=asyncio.FIRST_COMPLETED)
            for task, (provider, _) in list(running.items()):
                if not task.done():
                    continue
                try:
                    race.found, race.provider = task.result(), provider.id
                except SearchError as error:
                    race.failures[provider.id] = error
                    del running[task]
                else:
                    break
            if race.found:
                break
        for provider, started in running.values():
            if provider.id == race.provider:
                break  # Those that started later were not slow.
            where = f" at {provider.address}" if provider.url.host else ""
            cure = "" if race.found else ": check it, or raise search.timeout"
            race.failures[provider.id] = SearchError(
                f"{provider.label}{where} timed out after {time.monotonic() - started:.1f} s{cure}"
            )
    finally:
        for task in running:
            task.cancel()
        await asyncio.gather(*running, return_exceptions=True)
