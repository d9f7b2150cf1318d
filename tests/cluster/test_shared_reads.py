import asyncio
import itertools
import time

from webhook.kube.shared_reads import KEPT, SharedReads


def test_latecomers_share_the_next_read_and_survive_whoever_gives_up():
    async def scenario():
        reads, gates = SharedReads(), []

        async def fetch():
            gates.append(asyncio.Event())
            number = len(gates)
            await gates[-1].wait()
            return number

        async def steps(count):
            began = time.monotonic()
            tasks = [asyncio.create_task(reads.read("owner", fetch, began)) for _ in range(count)]
            await asyncio.sleep(0.01)
            return tasks

        first, latecomers = await steps(2), await steps(5)
        gates[0].set()
        assert await asyncio.gather(*first) == [1, 1]
        await asyncio.sleep(0.01)
        latecomers[0].cancel()
        await asyncio.sleep(0.01)
        gates[-1].set()
        assert await asyncio.gather(*latecomers[1:]) == [3] * 4

    asyncio.run(scenario())


def test_a_finished_read_serves_only_the_requests_that_came_before_it():
    async def scenario():
        reads, numbers = SharedReads(), itertools.count(1)

        async def fetch():
            return next(numbers)

        early = time.monotonic()
        assert [await reads.read("owner", fetch, early) for _ in range(2)] == [1, 1]
        await asyncio.sleep(0.001)
        assert await reads.read("owner", fetch, time.monotonic()) == 2
        for other in range(KEPT):
            await reads.read(other, fetch, early)
        assert await reads.read("owner", fetch, early) == KEPT + 3

    asyncio.run(scenario())
