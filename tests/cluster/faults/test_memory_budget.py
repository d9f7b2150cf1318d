import asyncio

from webhook.server.memory_budget import MAX_WAITING, MemoryBudget, OverBudget


async def queue_up(sizes, cancelled=()):
    """Claims that wait behind a full budget. Returns the sizes in the order served, and those refused."""
    budget, served, refused = MemoryBudget(10), [], []

    async def claim(size):
        try:
            async with budget.holding(size, 30):
                served.append(size)
        except OverBudget:
            refused.append(size)

    async with budget.holding(10, 0):
        tasks = [asyncio.create_task(claim(size)) for size in sizes]
        await asyncio.sleep(0)
    for index in cancelled:
        tasks[index].cancel()
    await asyncio.wait(tasks)
    async with budget.holding(10, 0):  # All of it is free again.
        return served, refused


def test_the_smallest_goes_first_and_one_too_large_goes_alone():
    assert asyncio.run(queue_up([99, 8, 6, 7])) == ([6, 7, 8, 99], [])


def test_a_full_queue_turns_away_its_largest():
    assert asyncio.run(queue_up([9, *[6] * MAX_WAITING])) == ([6] * MAX_WAITING, [9])


def test_a_claim_that_is_cancelled_before_or_as_it_is_granted_keeps_nothing():
    assert asyncio.run(queue_up([6, 7, 8], cancelled=[0, 1])) == ([8], [])
