"""The addon's life: options, start-up and shut-down. Its child addons handle the traffic."""

import asyncio
import logging
import sys
from collections.abc import Sequence
from pathlib import Path

from mitmproxy import addonmanager, ctx
from mitmproxy.utils import human

from websearch.common.tasks import spawn
from websearch.config import ConfigError
from websearch.proxy import handover, launch_options, listening
from websearch.proxy.admission import Admission
from websearch.proxy.client_certificates import ClientCertificates
from websearch.proxy.connections import Connections
from websearch.proxy.patches import alerts, process, script, stream
from websearch.proxy.patches.web import web_server
from websearch.proxy.requests import Requests
from websearch.proxy.runtime import Runtime
from websearch.proxy.status import Status
from websearch.proxy.view.addon import ViewAddon
from websearch.search.health import start_up_failures

logger = logging.getLogger(__name__)

_SETTINGS_OPTIONS = {"websearch_config", "websearch_hosts"}


class WebSearch:
    name = "websearch"

    def __init__(self, folder: Path) -> None:
        process.exempt_modules()
        self._status = Status()
        self._runtime = Runtime(folder, self._status)
        self._requests = Requests(self._runtime, self._status)
        admission = Admission(self._runtime, self._status)
        self._certificates = ClientCertificates(admission.is_own, self._status)
        self.addons = [admission, Connections(self._runtime, self._status), self._requests, ViewAddon()]
        self._started = False
        self._ready = asyncio.Event()

    def load(self, loader: addonmanager.Loader) -> None:
        loader.add_option("websearch_config", str, "", "The settings file. Default: config.yaml beside the script.")
        loader.add_option("websearch_hosts", Sequence[str], [], "More hosts to watch, as in `extra_hosts`.")
        launch_options.add_to(loader)
        loader.add_option("websearch_direct", Sequence[str], [], "Hosts that skip the upstream proxy, as in NO_PROXY.")
        loader.add_option("websearch_status", str, "", "A JSON file to keep the port and counts of turns in.")
        loader.add_option("websearch_launched", bool, False, "For the launcher: serve this account alone.")
        loader.add_option("websearch_socket", int, 0, "For the launcher: the descriptor of a socket to serve.")
        loader.add_option("websearch_last_good", int, 0, "For the launcher: a descriptor to leave good settings in.")
        loader.add_option("websearch_web_socket", int, 0, "For the launcher: the descriptor of mitmweb's socket.")
        loader.add_option("websearch_control", int, 0, "For the launcher: a descriptor to arrange an upgrade over.")
        loader.add_option("websearch_client_certificates", Sequence[str], [], "For the launcher: what gateways get.")
        script.keep_loaded()
        web_server()
        stream.install()
        alerts.install()
        process.keep_logging_harmless()

    def configure(self, updated: set[str]) -> None:
        self._runtime.launch = launch_options.current_rules()
        if not self._started:
            if updated & _SETTINGS_OPTIONS:
                try:
                    self._runtime.load()
                except ConfigError as error:
                    sys.exit(f"websearch: {error}")  # An OptionsError would print a traceback.
        elif updated & _SETTINGS_OPTIONS and "scripts" not in updated:  # A reloaded script is told of every option.
            spawn(self._runtime.reload(), "a reload of the settings")
        else:
            self._runtime.rebuild()

    def running(self) -> None:
        if not self._started:
            self._started = True
            if ctx.options.websearch_client_certificates:
                ctx.master.addons.add(self._certificates)  # At the end of the chain.
            spawn(self._start(), "the start")

    def done(self) -> None:
        if ctx.master.should_exit.is_set():  # Otherwise only the script is being reloaded.
            self._requests.shut_down()
            self._runtime.shut_down()
            self._status.write()

    async def _start(self) -> None:
        try:
            await self._serve()
        except Exception as error:  # Half a proxy would pass turns on without search, and nobody would know.
            logger.exception("websearch: the start failed")
            asyncio.get_running_loop().call_soon(sys.exit, f"websearch: the start failed: {error!r}")
            return
        following = spawn(self._runtime.follow_edits(), "following edits of the settings")
        if ctx.options.websearch_control:
            await handover.wait_for_successor(ctx.options.websearch_control)
            following.cancel()
            await handover.retire()

    async def _serve(self) -> None:
        if ctx.options.websearch_socket:
            self._status.resume()
            process.keep_saving_harmless()
            await process.take_socket(ctx.options.websearch_socket, self._ready)
        runtime, counts = self._runtime, self._status.counts
        web = web_server()
        if web:
            web.keep_token_of(counts.web)
            counts.web = web.address
            if not web.announces_itself:
                logger.info("websearch: open mitmweb with its token, at %s", web.address)
        await runtime.interfaces.admit_others(bool(runtime.config.allow_clients))
        runtime.rebuild()
        await asyncio.to_thread(lambda: runtime.route.tls)
        addresses = runtime.route.listening
        if addresses:
            searcher = runtime.toolbox.searcher
            logger.info("websearch: listening on %s", ", ".join(map(human.format_address, addresses)))
            logger.info("websearch: %s", runtime.describe_file())
            logger.info("websearch: %s", searcher.describe())
            logger.info("websearch: %s", listening.advice(*addresses[0]))
            counts.port = addresses[0][1]
            counts.refused_edit = runtime.description().refused_edit
            counts.watched = list(ctx.options.websearch_hosts)
            self._status.write()
            self._ready.set()
            spawn(self._check_search(), "the check of the search providers")

    async def _check_search(self) -> None:
        runtime = self._runtime
        providers, seconds = runtime.toolbox.searcher.providers, runtime.config.search.timeout
        for failure in await start_up_failures(providers, runtime.route, seconds, late_fails=True):
            self._status.warn(failure)
