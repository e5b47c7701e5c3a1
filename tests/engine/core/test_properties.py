"""The scheduler under random graphs and random timing. TEST_SEEDS=20000 makes a long search of it."""

import os
import random
from contextlib import contextmanager, nullcontext, suppress
from functools import lru_cache

import pytest

from engine.core.errors import Conflict
from engine.core.states import ENDED
from engine.core.values import dump, load, load_optional
from tests.engine.core.graphs import random_graph
from tests.engine.core.reference import ANYTHING, Reference
from tests.engine.core.scenario import finish, is_stale, play, result_of, verdict_on
from tests.engine.core.simulation import Simulation
from tests.support.partial_loading import loading_little

pytestmark = pytest.mark.usefixtures("ignored_changes_allowed")

SEEDS = range(int(os.environ.get("TEST_SEEDS", "150")))


@lru_cache(maxsize=1)
def _graph(seed):
    """Compiling costs more than running, so each graph serves several seeds."""
    return random_graph(random.Random(seed), "flow", deadlines=True)


@contextmanager
def simulated(seed):
    """With an odd seed, each step and value is loaded only when it is used, and may be forgotten again."""
    rng, partial = random.Random(seed), bool(seed % 2)
    graph, given = _graph(seed // 5), {"v": rng.randrange(4)}
    simulation = Simulation(rng, graph, given, partial=partial)
    try:
        with loading_little() if partial else nullcontext():
            yield rng, graph, given, simulation
    except Exception as error:
        error.add_note("\n".join(map(str, [f"Seed {seed}", *graph.definitions(), given, *simulation.log])))
        raise


def agree(seed):
    with simulated(seed) as arguments:
        play(*arguments)


def survive(seed):
    with simulated(seed) as (rng, graph, given, simulation):
        for _ in range(rng.randint(5, 40)):
            for _ in range(rng.randrange(5)):
                simulation.tick()
            with suppress(Conflict):
                meddle(rng, simulation)
        tree = finish(rng, simulation)
        assert tree.run.status in ENDED
        assert not [name for name, step in simulation.steps.items() if step.status in ("running", "waiting")]
        if tree.run.status == "succeeded":
            check_consistent(tree, graph, given)


def meddle(rng, simulation):
    tree, chance, value = simulation.tree(), rng.random(), {"v": rng.randrange(4)}
    waiting = [tree_node for tree_node in tree.by_name.values() if tree_node.step.question]
    if chance < 0.15:
        simulation.crash()
    elif chance < 0.2 and tree.run.status not in ENDED:
        simulation.cancel()
    elif chance < 0.6 and waiting:
        tree_node = rng.choice(waiting)
        retry = tree_node.step.pause["reason"] != "approval" and rng.random() < 0.3
        body = rng.choice([{"action": "retry"}, {"action": "retry", "input": value}])
        body["comment"] = rng.choice(["", "1"])
        simulation.decide(tree_node.step.name, body if retry else verdict_on(tree_node))
    elif chance > 0.7:
        tree_node = rng.choice(list(tree.by_name.values()))
        bodies = (
            [{"output": {"items": [value]}}]
            if tree_node.node.items
            else [{"output": value}, {"input": value}]
        )
        if tree_node.node.calls:
            bodies = [{"output": {"messages": [{"content": dump(value)}]}}]
        simulation.rerun(tree_node.step.name, **rng.choice([{}, bodies[0], *bodies]))


def check_consistent(tree, graph, given):
    """Each result rests on the results before it as they now are, or on what a person gave."""
    reference = Reference(graph, given)
    for name, tree_node in tree.by_name.items():
        step = tree_node.step
        replaced = step.state.decision and step.state.decision["ticket"] is None
        if all(
            each.step.status == "succeeded" and each.step.state.decision is None
            for each in tree_node.containers()
        ):
            assert not is_stale(tree_node) or any(
                each.step.source != "tool" for each in tree_node.containers()
            ), name
        if step.status not in ("succeeded", "failed", "skipped"):
            continue
        if replaced or step.state.input_is_corrected or (not tree_node.node.use and step.status == "failed"):
            reference.memory[name] = ANYTHING, result_of(step)
        elif step.input and not tree_node.node.each and (tree_node.node.use or step.source != "tool"):
            absent = {
                need.node.name: result_of(need.step).status
                for need in tree_node.dependencies()
                if not need.step.output
            }
            reference.memory[name] = (load(step.input), absent), result_of(step)
        elif tree_node.node.review and step.input:
            reference.memory[name] = ANYTHING, result_of(step)
    assert reference.run().output == load_optional(tree.run.output)
    assert not reference.calls


def test_runs_and_reruns_agree_with_the_reference_in_any_order():
    for seed in SEEDS:
        agree(seed)


def test_crashes_and_changes_from_outside_keep_the_promise():
    for seed in SEEDS:
        survive(seed)
