"""LangGraph with its PostgreSQL checkpointer, each step durable before the next starts."""

import asyncio
import itertools
import time
import uuid
from contextlib import asynccontextmanager, nullcontext
from typing import Annotated, TypedDict

from langgraph.checkpoint.postgres.aio import AsyncPostgresSaver
from langgraph.graph import START, StateGraph
from langgraph.types import Command, Send, interrupt
from psycopg.rows import dict_row
from psycopg_pool import AsyncConnectionPool

from benchmarks.peers import work
from benchmarks.peers.langgraph_agent import agent_graph
from benchmarks.workloads import ARMS, HOPS, IO_SECONDS, WIDTH


class State(TypedDict):
    depth: Annotated[int, lambda old, new: max(old, new)]


def step(seconds=0):
    async def node(state):
        return {"depth": await work.hop(state["depth"], seconds)}

    return node


async def ask(state):
    interrupt("Go on?")
    return {"depth": work.hop_now(state["depth"])}


def sequence(nodes):
    graph = StateGraph(State).add_sequence([(f"n{index}", node) for index, node in enumerate(nodes)])
    return graph.add_edge(START, "n0")


def fork(arms, seconds=0):
    graph = sequence([step(seconds)]).add_node("join", step(seconds))
    for index, arm in enumerate(arms):
        graph.add_node(f"arm{index}", arm).add_edge("n0", f"arm{index}")
    return graph.add_edge([f"arm{index}" for index in range(len(arms))], "join")


def fan_out():
    graph = sequence([step()]).add_node("leaf", step()).add_node("join", step()).add_edge("leaf", "join")
    return graph.add_conditional_edges("n0", lambda state: [Send("leaf", state)] * WIDTH, ["leaf"])


GRAPHS = {
    "diamond": lambda: fork([step(), step()]),
    "io": lambda: fork([step(IO_SECONDS), step(IO_SECONDS)], IO_SECONDS),
    "fanout": fan_out,
    "chain": lambda: sequence([step() for _ in range(HOPS)]),
    # As subgraphs, the branches do not wait for each other at every step.
    "skew": lambda: fork([sequence(map(step, arm)).compile() for arm in ARMS]),
    "resume": lambda: sequence([step(), ask, step()]),
}


@asynccontextmanager
async def runner(workload, dsn):
    # One saver makes one query at a time, so many runs at once need many savers.
    savers = 16 if workload in ("diamond", "io", "agent") else 1
    options = {"autocommit": True, "prepare_threshold": 0, "row_factory": dict_row}
    async with (
        AsyncConnectionPool(dsn, min_size=savers, kwargs=options, open=False) as pool,
        agent_graph() if workload == "agent" else nullcontext(GRAPHS[workload]()) as graph,
    ):
        await pool.wait()
        await AsyncPostgresSaver(pool).setup()
        compiled = itertools.cycle([graph.compile(AsyncPostgresSaver(pool)) for _ in range(savers)])

        async def run():
            app, config = next(compiled), {"configurable": {"thread_id": uuid.uuid4().hex}}
            state = await app.ainvoke({"depth": 0}, config, durability="sync")
            if "__interrupt__" in state:
                await asyncio.sleep(work.thinking)
                work.decided.append(time.perf_counter())
                state = await app.ainvoke(Command(resume=True), config, durability="sync")
            return state["depth"]

        yield run
