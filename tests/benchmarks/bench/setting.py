"""The stand-ins, and the proxies that rows share."""

import tempfile
from functools import cached_property
from pathlib import Path

from tests.benchmarks.bench import proxies
from tests.benchmarks.bench.stand_ins import Provider, Searxng, Site
from tests.support.certificates import Authority


class Bench:
    """Plain HTTP with page reading off, where the addon's own cost shows most. `defaults` is what users run."""

    label = ""  # Added to the name of a figure that is taken in both settings.

    def __init__(self, stack, options):
        self._stack, self._options = stack, options
        self.rounds, self.dialects, self.pages = options.rounds, options.dialects, options.pages
        self.provider, self.searxng = map(stack.enter_context, self._stand_ins())
        self.litellm, self.litellm_at_start = None, []

    def start_litellm(self, program):
        self.litellm = self._stack.enter_context(proxies.litellm(self.provider, self.searxng, program))
        self.litellm_at_start = [self.litellm.megabytes()]

    def _stand_ins(self):
        return Provider(), Searxng()

    @cached_property
    def defaults(self):
        return AtDefaults(self._stack, self._options)

    @cached_property
    def bare(self):
        return self._stack.enter_context(self.fresh(bare=True))

    @cached_property
    def addon(self):
        return self._stack.enter_context(self.fresh())

    def fresh(self, bare=False, config=None):
        return proxies.mitmdump(self.provider, self.searxng, bare=bare, config=config)

    def proxies(self, dialect):
        named = {"baseline": self.bare, "addon": self.addon, "litellm": self.litellm}
        return {name: proxy for name, proxy in named.items() if proxy and dialect in proxy.dialects}


class AtDefaults(Bench):
    """TLS to the provider and to pages, and the default settings, but that pages may be on loopback."""

    label = ", TLS and defaults"

    def _stand_ins(self):
        self.authority = Authority(Path(self._stack.enter_context(tempfile.TemporaryDirectory())))
        site = self._stack.enter_context(Site(self.authority.server()))
        return Provider(self.authority.server(http2=True)), Searxng(site.url)

    def fresh(self, bare=False, port=None):
        """The provider's host is played by `port`, if that is given."""
        return proxies.mitmdump(
            self.provider,
            self.searxng,
            bare=bare,
            config="fetch: {allow_hosts: [127.0.0.1]}",
            hosts={f"{proxies.HOST}:443": port or self.provider.port},
            trust=self.authority.path,
        )
