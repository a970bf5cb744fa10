import asyncio
import os
import subprocess
import sys
import time
from pathlib import Path

import pytest

from tests.support import ROOT
from tests.support.server import eventually
from websearch.common import pool
from websearch.common.worker import WorkerError

linux = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc, or needs Linux's memory limit")


def with_pool(work):
    async def main():
        workers = pool.Pool(1, 100)
        try:
            return await work(workers)
        finally:
            await workers.aclose()

    return asyncio.run(main())


def ended(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] == "Z"
    except OSError:
        return True


def test_a_worker_is_reused_and_sees_no_keys(monkeypatch):
    monkeypatch.setenv("SOME_API_KEY", "made-up")

    async def work(workers):
        first = await workers.run(os.getpid)
        await workers.run(os.write, 1, b"noise from a library")
        return first, await workers.run(os.getpid), await workers.run(os.getenv, "SOME_API_KEY")

    first, second, key = with_pool(work)
    assert first == second != os.getpid() and key is None


def test_a_call_s_seconds_start_with_its_turn():
    async def work(workers):
        workers.warm(time.sleep, 1)
        await asyncio.sleep(0)
        assert await workers.run(abs, -1, seconds=0.9) == 1
        with pytest.raises(TimeoutError):
            await workers.run(time.sleep, 100, seconds=0.05)

    with_pool(work)


@linux
def test_a_crash_or_a_greedy_call_costs_only_that_call():
    async def work(workers):
        with pytest.raises(MemoryError):
            await workers.run(bytearray, 2 << 30)
        with pytest.raises(WorkerError, match="process ended early"):
            await workers.run(os._exit, 1)
        return await workers.run(abs, -1)

    assert with_pool(work) == 1


@linux
def test_workers_end_when_abandoned_idle_or_closed(monkeypatch):
    async def work(workers):
        abandoned = await workers.run(os.getpid)
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(workers.run(time.sleep, 100), 0.05)
        await asyncio.to_thread(eventually, lambda: ended(abandoned))
        with monkeypatch.context() as patch:
            patch.setattr(pool, "IDLE_SECONDS", 0)
            idle = await workers.run(os.getpid)
        await asyncio.to_thread(eventually, lambda: ended(idle))
        return await workers.run(os.getpid)

    assert ended(with_pool(work))


@linux
def test_a_busy_worker_ends_with_its_killed_parent():
    script = """if True:
        import asyncio, os, time
        from websearch.common.pool import Pool
        async def main():
            workers = Pool(1, 100)
            pid = await workers.run(os.getpid)
            asyncio.get_running_loop().call_later(0.1, lambda: print(pid, flush=True))
            await workers.run(time.sleep, 100)
        asyncio.run(main())
    """
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE, cwd=ROOT) as parent:
        worker = int(parent.stdout.readline())
        assert not ended(worker)
        parent.kill()
    eventually(lambda: ended(worker))


def test_each_side_imports_only_what_it_needs():
    def loaded(imports):
        command = [sys.executable, "-c", f"import sys, {imports}; print(*sys.modules)"]
        return set(subprocess.check_output(command, text=True, cwd=ROOT).split())

    assert not loaded("websearch.search.searcher") & {"html_to_markdown", "pypdf", "selectolax", "sqlite3"}
    workers = ("common.worker", "extract.download", "extract.html", "search.backends.embedded_worker")
    assert not loaded(", ".join(f"websearch.{name}" for name in workers)) & {"asyncio", "httpx", "yaml", "pypdf"}
