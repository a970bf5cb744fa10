"""The addon's life: options, start-up and shut-down. Its two children handle the traffic."""

import asyncio
import io
import logging
import sys
from collections.abc import Coroutine, Sequence
from pathlib import Path

from mitmproxy import addonmanager, ctx
from mitmproxy.utils import human

from websearch.config import ConfigError
from websearch.proxy import listening, seam, view
from websearch.proxy.connections import Connections
from websearch.proxy.requests import Requests
from websearch.proxy.services import Services
from websearch.proxy.status import Status
from websearch.turn.outcome import Outcome

logger = logging.getLogger(__name__)

_SETTINGS_OPTIONS = {"websearch_config", "websearch_hosts"}


class WebSearch:
    name = "websearch"

    def __init__(self, folder: Path) -> None:
        self._status = Status()
        self._services = Services(folder, self._count)
        self._requests = Requests(self._services, self._status)
        self.addons = [Connections(self._services, self._status), self._requests]
        self._started = False
        self._tasks: set[asyncio.Task[None]] = set()
        view.register()

    def load(self, loader: addonmanager.Loader) -> None:
        loader.add_option("websearch_config", str, "", "The settings file. Default: config.yaml beside the script.")
        loader.add_option("websearch_hosts", Sequence[str], [], "More hosts to watch, as in `extra_hosts`.")
        loader.add_option("websearch_direct", Sequence[str], [], "Hosts that skip the upstream proxy, as in NO_PROXY.")
        loader.add_option("websearch_status", str, "", "A JSON file to keep the port and counts of turns in.")
        seam.install()
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(line_buffering=True)  # Or a log that goes to a file or a pipe stays empty for long.

    def configure(self, updated: set[str]) -> None:
        if not self._started:
            if updated & _SETTINGS_OPTIONS:
                try:
                    self._services.load()
                except ConfigError as error:
                    sys.exit(f"websearch: {error}")  # An OptionsError would print a traceback.
        elif updated & _SETTINGS_OPTIONS and "scripts" not in updated:  # A reloaded script is told of every option.
            self._spawn(self._services.reload())
        else:
            self._services.rebuild()

    def running(self) -> None:
        if not self._started:
            self._started = True
            self._spawn(self._serve())

    def done(self) -> None:
        if ctx.master.should_exit.is_set():  # Otherwise only the script is being reloaded.
            self._requests.shut_down()
            self._status.write()

    async def _serve(self) -> None:
        services = self._services
        if not services.config.allow_clients:
            await listening.narrow_to_loopback()
        services.rebuild()
        await asyncio.to_thread(lambda: services.route.tls)
        if addresses := services.route.listening:
            logger.info("websearch: listening on %s", ", ".join(map(human.format_address, addresses)))
            logger.info("websearch: %s", services.toolbox.searcher.describe())
            logger.info("websearch: %s", listening.advice(*addresses[0]))
            self._status.counts.port = addresses[0][1]
            self._status.write()
        await services.follow_edits()

    def _spawn(self, work: Coroutine[None, None, None]) -> None:
        task = asyncio.create_task(work, name="websearch settings")
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    def _count(self, outcome: Outcome) -> None:
        counts = self._status.counts
        counts.searches += outcome.call.kind == "search"
        counts.fetches += outcome.call.kind == "fetch"
        self._status.changed()
