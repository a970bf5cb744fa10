"""Asking providers in turn inside one deadline, and resting those that keep failing."""

import asyncio
import time
from collections import Counter
from collections.abc import Callable, Coroutine, Sequence
from dataclasses import dataclass, field
from typing import Any

from websearch.search.model import Found
from websearch.search.provider import Provider, ProviderError

HEDGE_SECONDS = 3.5  # Just over the 3 s that SearXNG gives its engines.
FAILURES_BEFORE_REST = 3
REST_SECONDS = 60


@dataclass
class Outcome:
    provider: str = ""
    found: Found | None = None
    failures: dict[str, ProviderError] = field(default_factory=dict)


class Failover:
    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._failures: Counter[str] = Counter()
        self._rests_until: dict[str, float] = {}

    async def first_answer(
        self, providers: Sequence[Provider], ask: Callable[[Provider], Coroutine[Any, Any, Found]], seconds: float
    ) -> Outcome:
        """A resting provider is asked last, not never: it may be the only one that works."""
        now = self._clock()
        outcome = await _race(sorted(providers, key=lambda each: self._rests_until.get(each.id, 0) > now), ask, seconds)
        for id in outcome.failures:
            self._failures[id] += 1
            if self._failures[id] >= FAILURES_BEFORE_REST:
                self._rests_until[id] = self._clock() + REST_SECONDS
        self._failures.pop(outcome.provider, None)
        self._rests_until.pop(outcome.provider, None)
        return outcome


async def _race(
    waiting: list[Provider], ask: Callable[[Provider], Coroutine[Any, Any, Found]], seconds: float
) -> Outcome:
    """Starts the next provider when one fails or is slow. A slow one stays in the race."""
    outcome = Outcome()
    deadline = time.monotonic() + seconds
    running: dict[asyncio.Task[Found], tuple[Provider, float]] = {}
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
                    outcome.found, outcome.provider = task.result(), provider.id
                except ProviderError as error:
                    outcome.failures[provider.id] = error
                    del running[task]
                else:
                    break
            if outcome.found:
                break
        for provider, started in running.values():
            if provider.id == outcome.provider:
                break  # Those that started later were not slow.
            where = f" at {provider.address}" if provider.url.host else ""
            cure = "" if outcome.found else ": check it, or raise search.timeout"
            outcome.failures[provider.id] = ProviderError(
                f"{provider.label}{where} timed out after {time.monotonic() - started:.1f} s{cure}"
            )
        return outcome
    finally:
        for task in running:
            task.cancel()
        await asyncio.gather(*running, return_exceptions=True)
