"""Where queries and URLs may be on this machine, and erasing them from all those places."""

import json
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Literal

from websearch.common import jsons
from websearch.common.paths import state_path
from websearch.config.store_url import Address, ValkeyAddress
from websearch.store.connect import opened
from websearch.store.database import StoreError
from websearch.store.files import StoreFiles

_QUOTING_COUNTS = ("first_failure", "first_unread")  # In a run's counts, these causes may name a URL.


def erase(address: Address) -> list[str]:
    """Erase the store, the logs and running proxies' memory. Return a sentence for each place where that failed.

    The local database is erased whatever `address` is, since the settings may have named it earlier.
    """
    files, failures = StoreFiles(), []
    addresses: list[Literal["sqlite"] | ValkeyAddress] = ["sqlite"] if files.has_database() else []
    if isinstance(address, ValkeyAddress):
        addresses.append(address)
    with suppress(OSError):  # First too, so that no proxy writes back meanwhile what it holds.
        files.mark_erasure()
    for each in addresses:
        try:
            with opened(each) as database:
                database.erase()
        except StoreError as error:
            failures.append(str(error))
    for file in _run_files():
        try:
            _erase_run_file(file)
        except FileNotFoundError:
            continue
        except OSError as error:
            failures.append(f"cannot empty {file}: {error.strerror}")
    try:
        files.mark_erasure()
    except OSError as error:
        failures.append(f"cannot tell running proxies to empty their memory ({error}): restart them")
    return failures


def _run_files() -> Iterator[Path]:
    with suppress(RuntimeError):  # There is no home folder.
        for folder in ("logs", "service"):
            yield from filter(Path.is_file, state_path(folder).glob("*"))


def _erase_run_file(file: Path) -> None:
    """A log or a dump is emptied rather than deleted, because its proxy may still be appending to it."""
    counts = jsons.parse(file.read_bytes()) if ".json" in file.suffixes else None
    if counts is None:
        os.truncate(file, 0)
    elif any(map(counts.get, _QUOTING_COUNTS)):
        file.write_text(json.dumps(counts | dict.fromkeys(_QUOTING_COUNTS, "")))
