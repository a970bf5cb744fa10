"""Plays the store on a small tmpfs. Run it in a mount namespace of its own: `unshare -rm python -m THIS FOLDER MB`.

It prints what it measured as JSON. The disk is a tenth larger than the store's limit.
"""

import contextlib
import io
import json
import os
import shutil
import sqlite3
import subprocess
import sys
import time
from pathlib import Path

from tests.store.place import DAY, Place, finish, keep, texts
from websearch.cli import main
from websearch.store import HISTORY, MEGABYTE
from websearch.store.database import Row
from websearch.store.history import HistoryEntry
from websearch.store.sqlite import Sqlite

ENTRY_BYTES = 20_000
FREE_BYTES = 3 * MEGABYTE


def fill(disk, megabytes, free_bytes):
    """Writes history whose order of expiry is not its order in the file, and takes the rest of the disk."""
    ballast = disk.file.parents[2] / "ballast"
    ballast.unlink(missing_ok=True)
    with contextlib.closing(Sqlite()) as database:
        for batch in range(megabytes * MEGABYTE // ENTRY_BYTES // 20):
            entries = [HistoryEntry(time=disk.now, target="zig", text="x" * ENTRY_BYTES) for _ in range(20)]
            stored = enumerate(entry.to_store_entry() for entry in entries)
            rows = [Row(HISTORY.name, each.key, each.text.encode(), disk.now + DAY + n) for n, each in stored]
            database.write(rows, batch)
    with ballast.open("wb") as file:
        os.posix_fallocate(file.fileno(), 0, shutil.disk_usage(ballast).free - free_bytes)


def history(*arguments):
    with contextlib.redirect_stdout(io.StringIO()) as output:
        assert main(["history", *arguments]) == 0
    return output.getvalue()


def play(folder, megabytes):
    subprocess.run(["mount", "-t", "tmpfs", "-o", f"size={megabytes * 1.1 + 10:.0f}m", "tmpfs", folder], check=True)
    os.environ.update(XDG_STATE_HOME=str(folder), HOME=str(folder))
    os.chdir(folder)
    disk, found = Place(None, folder), {}

    def measure(name, action, free_bytes=FREE_BYTES):
        history("--clear")
        fill(disk, megabytes, free_bytes)
        started = time.process_time()
        action()
        disk.close()
        size = sum(file.stat().st_size for file in disk.file.parent.iterdir())
        found[name] = {"megabytes": size / MEGABYTE, "cpu_seconds": time.process_time() - started}
        print(name, found[name], file=sys.stderr)

    def tidy(days, max_megabytes):
        disk.now += days * DAY
        store = disk.open(max_megabytes=max_megabytes)
        store.tidy()
        finish(store)
        keep(store, new="x" * 100_000)
        assert texts(disk.open(), ["new"]), store.first_failure

    measure("trimmed to half", lambda: tidy(0, megabytes // 2))
    measure("expired", lambda: tidy(2, megabytes))
    measure("expired, with 300 kB free", lambda: tidy(2, megabytes), 300_000)
    measure("cleared", lambda: history("--clear"))
    measure("cleared, with nothing free", lambda: history("--clear"), 0)

    fill(disk, 1, 0)
    listed = {"full": history("--limit", "1")}
    (folder / "ballast").unlink()
    copy = folder / "copy"  # As a backup has it, with the newest entry in the write-ahead log alone.
    with contextlib.closing(sqlite3.connect(disk.file)) as db:
        db.execute("SELECT 1 FROM entries LIMIT 1").fetchall()
        (store := disk.open()).archive([HistoryEntry(time=disk.now + 1, target="newest").to_store_entry()])
        finish(store)
        shutil.copytree(folder / "websearch", copy / "websearch", ignore=shutil.ignore_patterns("*-shm"))
        disk.close()
    subprocess.run(["mount", "-o", "remount,bind,ro", folder], check=True)
    listed["read-only"] = history("--limit", "1")
    os.environ["XDG_STATE_HOME"] = str(copy)
    listed["read-only, with a log"] = history("--limit", "1")
    return {"sizes": found, "listed": listed}


if __name__ == "__main__":
    print(json.dumps(play(Path(sys.argv[1]), int(sys.argv[2]))))
