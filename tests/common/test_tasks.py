import asyncio
import time

import pytest

from websearch.common.tasks import PrioritySemaphore, SingleFlight, TimeBudget, spawn


def test_shared_work_ends_only_when_its_last_caller_leaves():
    async def run():
        flights, replies = SingleFlight(), asyncio.Queue()

        async def slow():
            replies.put_nowait(reply := asyncio.Future())
            return await reply

        leaves, stays = (asyncio.create_task(flights.share("q", slow)) for _ in range(2))
        reply = await replies.get()
        leaves.cancel()
        await asyncio.wait([leaves])
        reply.set_result("shared")
        assert (await stays, replies.empty()) == ("shared", True)

        alone = asyncio.create_task(flights.share("q", slow))
        reply = await replies.get()
        alone.cancel()
        newcomer = asyncio.create_task(flights.share("q", slow))
        (await replies.get()).set_result("fresh")
        assert (reply.cancelled(), await newcomer) == (True, "fresh")

    asyncio.run(run())


def test_a_task_that_nobody_waits_for_does_not_fail_unheard(caplog):
    async def fail():
        raise RuntimeError("the cause")

    async def run():
        await asyncio.wait([spawn(fail(), "a chore")])

    asyncio.run(run())
    assert "interrupted a chore" in caplog.text and "the cause" in caplog.text


def test_slots_go_by_priority_then_arrival_and_survive_those_who_leave():
    async def run():
        slots, served = PrioritySemaphore(0), []

        async def wait(name, priority):
            async with slots.held(priority):
                served.append(name)

        priorities = {"last": 2, "left": 0, "left when served": 0, "first": 1, "second": 1}
        tasks = {name: asyncio.create_task(wait(name, priority)) for name, priority in priorities.items()}
        await asyncio.sleep(0)
        tasks["left"].cancel()
        slots.release()
        tasks["left when served"].cancel()
        await asyncio.wait(tasks.values(), timeout=5)
        await wait("later", 9)
        return served

    assert asyncio.run(run()) == ["first", "second", "last", "later"]


def test_an_allowance_stands_still_while_the_loop_is_behind_and_is_then_spent():
    async def run():
        async with allowance.spending():
            for _ in range(2):
                await asyncio.sleep(0.001)
                time.sleep(0.1)
            await asyncio.sleep(0.001)
        assert 0 < allowance.spent < 0.1
        with pytest.raises(TimeoutError):
            async with allowance.spending():
                await asyncio.Event().wait()

    allowance = TimeBudget(0.15)
    asyncio.run(run())
    assert allowance.spent == pytest.approx(0.16)
