"""Opening the database that `store.url` names."""

import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Literal

from websearch.config import ResolvedConfig
from websearch.config.store_url import ValkeyAddress
from websearch.store.database import Database, StoreError


def connect(address: Literal["sqlite"] | ValkeyAddress, only_reads: bool = False) -> Database:
    """Return the database, after importing its client, which is slow. `only_reads` is for a mere reader."""
    if isinstance(address, ValkeyAddress):
        from websearch.store.valkey import Valkey

        return Valkey(address)
    from websearch.store.sqlite import Sqlite

    return Sqlite(only_reads)


def check(config: ResolvedConfig) -> str:
    """Write to the store, and return where it is. Raises StoreError."""
    address = config.store_address
    if address == "memory":
        return "memory"
    with opened(address) as database:
        database.write([], time.time())
        return database.name


@contextmanager
def opened(address: Literal["sqlite"] | ValkeyAddress, only_reads: bool = False) -> Iterator[Database]:
    """Open the database for a command. Its errors name the database."""
    with closing(connect(address, only_reads)) as database:
        try:
            yield database
        except StoreError as error:
            raise StoreError(f"cannot use the store ({database.name}): {error}") from None
