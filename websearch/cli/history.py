"""`websearch history`: the searches and fetches that proxies have run."""

import argparse
import json
import os
from collections.abc import Sequence
from dataclasses import asdict, replace
from datetime import datetime
from pathlib import Path

from websearch.cli.output import show, tell
from websearch.common.jsons import Json
from websearch.common.text import counted, one_line, printable
from websearch.config import load
from websearch.config.store_url import Address, address_of
from websearch.launcher.errors import CommandError
from websearch.store.clock import Clock
from websearch.store.connect import opened
from websearch.store.database import Database, StoreError
from websearch.store.erasure import erase
from websearch.store.files import StoreFiles
from websearch.store.history import HistoryEntry, newest_first

_DEFAULT_LIMIT = 20
_EMPTY = "the history in {} is empty. It lists what agents search for and fetch through the proxy"


def history(arguments: argparse.Namespace, config_path: Path | None) -> int:
    _refuse_mixed(arguments)
    address = address_of(load(config_path).store, os.environ)  # No search provider's key is needed here.
    if arguments.clear:
        _clear(address)
        return 0
    if address == "memory":
        raise CommandError("there is no history, because store.url is `memory`")
    clock = Clock()
    StoreFiles().resume(clock)
    clock.observe()
    try:
        with opened(address, only_reads=True) as database:
            if arguments.show is not None:
                _show(database, clock.earliest(), arguments.show, arguments.json)
            else:
                limit = _DEFAULT_LIMIT if arguments.limit is None else arguments.limit
                _list(database, clock.earliest(), " ".join(arguments.words).split(), limit, arguments.json)
    except StoreError as error:
        raise CommandError(str(error)) from None
    return 0


def _clear(address: Address) -> None:
    failures = erase(address)
    if failures:
        raise CommandError(f"not all was erased: {'; '.join(failures)}")
    places = "this machine" if isinstance(address, str) else f"this machine and {address}"
    tell(f"erased the history, the caches, the kept results and the runs' logs and saved flows from {places}")


def _refuse_mixed(arguments: argparse.Namespace) -> None:
    chooses = arguments.words or arguments.limit is not None
    if arguments.clear and (chooses or arguments.show is not None or arguments.json):
        raise CommandError("--clear deletes the whole history, so it takes no text and no other option", 2)
    if arguments.show is not None and chooses:
        raise CommandError("--show prints one entry, so it takes no text and no --limit", 2)
    if (arguments.limit or 0) < 0:
        raise CommandError("--limit must be 0 or more", 2)


def _show(database: Database, now: float, id: str, as_json: bool) -> None:
    id = id.strip().lower()
    entry = next(newest_first(database, now, id), None) if id else None
    if not entry:
        raise CommandError(f"the history has no entry {one_line(id, 40)!r}; `websearch history` lists their ids")
    if as_json:
        show(json.dumps(_fields(entry) | {"text": entry.text}, indent=2))
    else:
        show(f"{_described(entry)}\n\n{printable(entry.text)}")


def _list(database: Database, now: float, words: Sequence[str], limit: int, as_json: bool) -> None:
    matching = (replace(entry, text="") for entry in newest_first(database, now) if entry.holds(words))
    entries = [entry for _, entry in zip(range(limit), matching, strict=False)] if limit else list(matching)
    entries.reverse()
    if as_json:
        show(json.dumps(list(map(_fields, entries)), indent=2))
        return
    if not entries:
        tell(f"no entry holds {one_line(' '.join(words))!r}" if words else _EMPTY.format(database.name))
        return
    show("\n\n".join(map(_described, entries)))
    if next(matching, None):
        tell(f"these are the newest {limit}; --limit 0 lists all")


def _fields(entry: HistoryEntry) -> Json:
    fields = asdict(entry) | {"time": _local(entry).isoformat(timespec="seconds")}
    del fields["text"]
    return fields


def _described(entry: HistoryEntry) -> str:
    who = " ".join(filter(None, (entry.user, entry.client)))
    target = f'"{entry.target}"' if entry.kind == "search" else entry.target
    facts = [entry.provider, "failed" if entry.failed else ""]
    if entry.kind == "search" and not entry.failed:
        facts += [counted(len(entry.urls), "result"), f"{counted(entry.pages_read, 'page')} read"]
    facts += ["cached" if entry.cached else "", f"{entry.milliseconds} ms"]
    details = [", ".join(filter(None, facts))]
    if entry.follow_up_input_tokens or entry.follow_up_output_tokens:
        details[0] += f"; follow-up tokens: {entry.follow_up_input_tokens:,} in, {entry.follow_up_output_tokens:,} out"
    details += [url for url in entry.urls if url != entry.target]
    details += [f"! {failure}" for failure in dict.fromkeys(entry.failures)]
    if not entry.given:
        details.append("! The turn ended before the model got this.")
    head = (entry.id, f"{_local(entry):%Y-%m-%d %H:%M:%S}", who, f"{entry.kind} {target}")
    lines = [
        "  ".join(one_line(part, 2100) for part in head if part),
        *(f"    {one_line(each, 2100)}" for each in details),
    ]
    return "\n".join(lines)


def _local(entry: HistoryEntry) -> datetime:
    return datetime.fromtimestamp(entry.time).astimezone()
