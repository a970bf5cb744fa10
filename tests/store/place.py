"""Where a store lives, and the processes that come and go there, each played by a store of its own."""

import asyncio
import sqlite3
import time
from contextlib import closing

from websearch.config import StoreSettings
from websearch.config.store_url import address_of
from websearch.store import Shelf, StoreEntry
from websearch.store.clock import uptime
from websearch.store.tiered import TieredStore

SHELF = Shelf("things", 8_000_000)
DAY = 24 * 3600


class Place:
    def __init__(self, url, folder=None, server=None):
        self.url, self.server = url, server
        self.file = folder and folder / "websearch/store/store.sqlite"
        self.now = time.time() // 1
        self.clock_error = 0  # How far the system's clock is from `now`.
        self.booted = self.now - round(uptime())
        self._stores = []

    def open(self, hide=str, **settings):
        store = TieredStore(lambda: self.now + self.clock_error, lambda: self.now - self.booted)
        store.configure(StoreSettings(self.url, **settings), hide)
        store.use_database(address_of(StoreSettings(self.url), {}))
        self._stores.append(store)
        return store

    def reader_of(self, store):
        """Another process, once `store` has done its writing. In memory there can be no other."""
        finish(store)
        return store if self.url == "memory" else self.open()

    def sql(self, *statement):
        with closing(sqlite3.connect(self.file)) as db, db:
            return db.execute(*statement).fetchall()

    def raw(self, key):
        if self.server:
            return self.server.client.get(f"websearch:1:value:{SHELF.name}:{key}")
        return next((value for (value,) in self.sql("SELECT value FROM entries WHERE key = ?", (key,))), None)

    def overwrite(self, key, value):
        if self.server:
            self.server.client.set(f"websearch:1:value:{SHELF.name}:{key}", value)
        else:
            self.sql("UPDATE entries SET value = ? WHERE key = ?", (value, key))

    def everything(self):
        return self.server.everything() if self.server else files_in(self.file.parent)

    def close(self):
        """Waits for queued work, which would otherwise run under the next test's patches."""
        for store in self._stores:
            threads = list(filter(None, (store._reader, store._writer)))
            store.close()
            for thread in threads:
                thread._executor.shutdown()


def finish(store):
    """Waits for what the store has queued, and for the tidying that this queues in turn."""
    store._write_behind()
    while store._writer:
        tidying = store._tidying
        store._writer._executor.submit(lambda: None).result()
        if store._tidying is tidying and (not tidying or tidying.done()):
            return


def files_in(folder):
    return b"".join(path.read_bytes() for path in folder.iterdir())


def keep(store, shelf=SHELF, **texts):
    asyncio.run(store.put_texts(StoreEntry(shelf, key, text) for key, text in texts.items()))
    finish(store)


def texts(store, keys, shelf=SHELF, fresh=False):
    return asyncio.run(store.get_texts(shelf, keys, fresh))
