import asyncio

from engine.runtime.fair_pool import FairPool


async def queue(pool, *flows):
    tasks = [asyncio.create_task(pool.acquire(flow)) for flow in flows]
    await asyncio.sleep(0)
    return tasks


async def test_a_freed_place_goes_to_the_flow_that_holds_the_fewest():
    pool = FairPool(4)
    await queue(pool, "big", "big", "big", "small")
    big, small = await queue(pool, "big", "small")
    pool.release("big")
    await asyncio.sleep(0)
    assert (big.done(), small.done(), pool.in_use) == (False, True, 4)
    big.cancel()


async def test_a_cancelled_waiter_keeps_no_place_even_if_it_had_just_been_given_one():
    pool = FairPool(1)
    pool.take("flow")
    early, given, last = await queue(pool, "flow", "flow", "flow")
    early.cancel()
    pool.release("flow")
    given.cancel()
    await last
    pool.release("flow")
    assert pool.in_use == 0
