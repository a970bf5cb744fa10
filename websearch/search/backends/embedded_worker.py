"""One search by the engines of `ddgs`. It runs in a worker, so it stands apart from the backends and their imports.

The library's own search is not used. It counts an encyclopedia's title completion as a result, waits for stalled
engines two at a time, and does not say which engine failed.
"""

import importlib
import queue
import random
import threading
import time
from typing import Any

ENGINE_SECONDS = 4
STAGGER_SECONDS = 0.4  # Asking all at once would use up every engine's patience with this address.

_ENCYCLOPEDIAS = ("wikipedia", "grokipedia")
_WITHOUT_DATES = ("mojeek",)

Link = tuple[str, str, str]  # Title, URL and snippet.
_Answer = tuple[str, list[Link], str]  # The engine, its links, and why it has none.


def ask_engines(search: dict[str, Any], client: dict[str, Any]) -> tuple[list[Link], list[str]]:
    """The links of the first engine that has any, or else what each did. The next starts when one fails or is slow."""
    waiting = _web_engines(dated=bool(search["timelimit"]))
    causes = {engine.name: "timed out" for engine in waiting}
    answers: queue.SimpleQueue[_Answer] = queue.SimpleQueue()
    running, deadline = 0, 0.0
    while waiting or running:
        if waiting:
            threading.Thread(target=_ask, args=(waiting.pop(), search, client, answers), daemon=True).start()
            running, deadline = running + 1, time.monotonic() + ENGINE_SECONDS
        try:
            name, links, cause = answers.get(
                timeout=STAGGER_SECONDS if waiting else max(0, deadline - time.monotonic())
            )
        except queue.Empty:
            if time.monotonic() >= deadline:
                break
            continue
        if links:
            return links, []
        causes[name], running = cause, running - 1
    return [], [f"{name} {cause}" for name, cause in sorted(causes.items())]


def _web_engines(dated: bool) -> list[Any]:
    # Its clean-up unquotes URLs, and strips `<T>` from text that its parser has already freed of tags.
    importlib.import_module("ddgs.results").BaseResult._normalizers = {}
    unfit = _ENCYCLOPEDIAS + (_WITHOUT_DATES if dated else ())
    known = importlib.import_module("ddgs.engines").ENGINES["text"]
    engines = [engine for name, engine in known.items() if name not in unfit]
    return random.sample(engines, len(engines))


def _ask(engine: Any, search: dict[str, Any], client: dict[str, Any], answers: queue.SimpleQueue[_Answer]) -> None:
    try:
        results = engine(timeout=ENGINE_SECONDS, **client).search(**search)
        links = [(each.title, each.href, each.body) for each in results or () if each.href.startswith("http")]
        answers.put((engine.name, links, "refused" if results is None else "listed nothing"))
    except Exception as error:  # Its text may hold the query, or the proxy's password.
        kind = type(error.__cause__ or error).__name__
        answers.put((engine.name, [], "timed out" if "Timeout" in kind else f"failed with {kind}"))
