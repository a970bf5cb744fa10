"""The settings in force, and what is built from them. They follow edits of the file."""

import asyncio
import logging
import os
import time
from pathlib import Path

import httpx
from mitmproxy import ctx

from websearch import __version__, clients, config
from websearch.clients.hosts import WatchedHosts, provider_hosts
from websearch.clients.rules import LaunchRules
from websearch.common.hosts import matches
from websearch.common.outbound import Route
from websearch.common.redaction import MASK, Redactor
from websearch.common.tasks import spawn
from websearch.config import ConfigError, ResolvedConfig, loader
from websearch.fetch.capacity import Capacity, raise_limit
from websearch.fetch.fetcher import Fetcher
from websearch.proxy import listening
from websearch.proxy.status import Status
from websearch.reports import history
from websearch.reports.record import TurnRecord
from websearch.reports.status import ProxyDescription
from websearch.search.searcher import Searcher
from websearch.store.logs import log_may_name_targets
from websearch.store.tiered import TieredStore
from websearch.tools.toolbox import Toolbox
from websearch.turn.request import offered_kinds

logger = logging.getLogger(__name__)

_POLL_SECONDS = 0.25
_TIDY_SECONDS = 60


class Runtime:
    config: ResolvedConfig
    hosts: WatchedHosts
    route: Route
    toolbox: Toolbox

    def __init__(self, folder: Path, status: Status) -> None:
        self.store = TieredStore()
        self.launch = LaunchRules()  # Read once, since mitmproxy copies an option at each reading.
        raise_limit()  # Before the capacity, which is sized by it.
        self._capacity = Capacity()
        self._folder, self._status = folder, status
        self._loaded: object = None
        self._path: Path | None = None  # Of the settings in force.
        self._refused_edit = ""
        self.interfaces = listening.Interfaces()

    def is_native(self, host: str, port: int) -> bool:
        """Return whether this provider's own search is preferred."""
        return matches(self.config.intercept.native_hosts, host, port)

    def description(self) -> ProxyDescription:
        upstream = httpx.URL(self.route.upstream or "")
        login = f"{MASK}@" if upstream.userinfo else ""
        return ProxyDescription(
            version=__version__,
            settings_file=str(self._path or ""),
            refused_edit=self._refused_edit,
            watched_hosts=list(self.hosts.watched),
            skipped_hosts=list(self.hosts.skipped),
            local_ports=list(self.hosts.local_ports),
            search_providers=[provider.id for provider in self.toolbox.searcher.providers],
            offered_tools=list(offered_kinds(self.config, self.launch.offered)),
            upstream=f"{upstream.scheme}://{login}{upstream.netloc.decode()}" if upstream.host else "",
        )

    def record(self, record: TurnRecord) -> None:
        self._status.count_record(record)
        self.store.archive(entry.to_store_entry() for entry in history.entries(record))

    def shut_down(self) -> None:
        self._pass_on_store_failure()
        self.store.settle()

    def _pass_on_store_failure(self) -> None:
        """Under the launcher, nobody is reading the log."""
        failure = self.store.first_failure
        if failure:
            self._status.note(self._status.counts.warnings, failure)

    def describe_file(self) -> str:
        return config.describe(self._path, ctx.options.websearch_config)

    def _signature(self) -> object:
        """Return a value that changes with any file that could hold the settings. It is empty if there is none."""
        try:
            paths = loader.candidates(ctx.options.websearch_config, self._folder)
            stats = {path: path.stat() for path in paths if path.exists()}
        except (OSError, RuntimeError):  # The last is for a home folder that cannot be found.
            return None
        return [(path, stat.st_mtime_ns, stat.st_size) for path, stat in stats.items()]

    def load(self) -> None:
        """Read the settings at the start. Raises ConfigError, unless a former process left good ones behind."""
        self._loaded = self._signature()
        try:
            self._path, source = self._read_file()
            resolved = _resolved(source, self._path)
        except ConfigError as error:
            left_behind = _recall_settings()
            if left_behind is None:
                raise
            self._path, source = left_behind
            resolved = _resolved(source, self._path)
            self._refuse_edit(error)
        self._install(self._build(resolved, self._current_route()))
        _remember_settings(self._path, source)

    def rebuild(self) -> None:
        """Apply the same settings to mitmproxy's options as they are now."""
        route = self._current_route()
        if route is not self.route:
            self._install(self._build(self.config, route))

    async def reload(self) -> None:
        self._loaded = self._signature()
        try:
            path, source = await asyncio.to_thread(self._read_file)
            route = self._current_route()
            self._install(await asyncio.to_thread(lambda: self._build(_resolved(source, path), route)))
            self._path, self._refused_edit = path, ""
            _remember_settings(path, source)
            await self.interfaces.admit_others(bool(self.config.allow_clients))
            self.rebuild()
        except ConfigError as error:
            self._refuse_edit(error)
        except Exception:
            logger.exception("websearch: a bug of ours interrupted a reload (the last good settings stay)")
        else:
            self.store.tidy()
            logger.info("websearch: reloaded %s; %s", path or "the defaults", self.toolbox.searcher.describe())
        self._status.counts.refused_edit = self._refused_edit
        self._status.changed()

    def _read_file(self) -> tuple[Path | None, bytes]:
        path = config.locate(ctx.options.websearch_config or None, self._folder)
        return path, loader.read(path)

    def _refuse_edit(self, error: ConfigError) -> None:
        self._refused_edit = str(error)
        logger.warning("websearch: %s (the last good settings stay)", error)

    def _current_route(self) -> Route:
        route = listening.route()
        return self.route if route == getattr(self, "route", None) else route

    def _build(self, resolved: ResolvedConfig, route: Route) -> tuple[Toolbox, ResolvedConfig, Route]:
        fetcher = Fetcher(resolved, route, self.store, self._capacity)
        searcher = Searcher(resolved, route, fetcher, self.store)
        logs_targets = log_may_name_targets(resolved)
        return Toolbox(resolved, searcher, fetcher, self._status.count_call, logs_targets=logs_targets), resolved, route

    def _install(self, built: tuple[Toolbox, ResolvedConfig, Route]) -> None:
        old = getattr(self, "toolbox", None)
        if old:
            spawn(_retire(old), "the end of the former settings")
        self.toolbox, self.config, self.route = built
        more_hosts = [*ctx.options.websearch_hosts, *provider_hosts(clients.discover(None))]
        self.hosts = WatchedHosts.of(self.config, more_hosts, self.launch.local_ports)
        self.store.configure(self.config.store, Redactor([*self.config.secrets, *self.route.secrets]).content)
        self.store.use_database(self.config.store_address)

    async def follow_edits(self) -> None:
        seen, tidy_at = self._loaded, 0.0
        while True:
            if time.monotonic() >= tidy_at:
                self.store.tidy()
                tidy_at = time.monotonic() + _TIDY_SECONDS
            await asyncio.sleep(_POLL_SECONDS)
            self._pass_on_store_failure()
            # Editors remove or empty a file before they write it, so wait for it to be there and unchanged.
            before, seen = seen, self._signature()
            if seen and seen == before and seen != self._loaded:
                await self.reload()


def _resolved(source: bytes, path: Path | None) -> ResolvedConfig:
    return config.resolve(loader.from_source(source, str(path)), os.environ)


def _remember_settings(path: Path | None, source: bytes) -> None:
    """Leave good settings with the launcher, for the process that will replace this one if it dies."""
    descriptor = ctx.options.websearch_last_good
    if descriptor:
        data = os.fsencode(path or "") + b"\0" + source
        try:
            os.pwrite(descriptor, data, 0)
            os.ftruncate(descriptor, len(data))
        except OSError as error:
            logger.warning("websearch: a restart will need a good settings file (%s)", error.strerror)


def _recall_settings() -> tuple[Path | None, bytes] | None:
    descriptor = ctx.options.websearch_last_good
    data = os.pread(descriptor, os.fstat(descriptor).st_size, 0) if descriptor else b""
    path, separator, source = data.partition(b"\0")
    if not separator:
        return None
    return Path(os.fsdecode(path)) if path else None, source


async def _retire(toolbox: Toolbox) -> None:
    """Calls in flight end by their deadline."""
    await asyncio.sleep(max(toolbox.config.search.timeout, toolbox.config.fetch.timeout) + 1)
    await toolbox.searcher.aclose()
