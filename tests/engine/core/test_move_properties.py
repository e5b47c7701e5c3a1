"""Random flows, moved at a random moment to randomly edited ones. TEST_SEEDS=20000 makes a long search."""

import os
import random
from collections import Counter
from contextlib import nullcontext
from copy import deepcopy
from dataclasses import replace

import pytest

from engine.core.definition.step_path import StepPath
from engine.core.errors import Conflict
from engine.core.scheduling.moves import Destination, Move
from engine.core.scheduling.safeguards import NeedsConfirmation, Requester
from engine.core.values import load
from tests.engine.core.graphs import Graph, Loop, Node, random_graph
from tests.engine.core.simulation import Simulation, _plan
from tests.support.partial_loading import loading_little

pytestmark = pytest.mark.usefixtures("ignored_changes_allowed")

SEEDS = range(int(os.environ.get("TEST_SEEDS", "40")))


class Movable(Simulation):
    def __init__(self, *arguments, **options):
        super().__init__(*arguments, **options)
        self.paid, self.asked = [], []

    def _check_call(self, call):
        super()._check_call(call)
        if call.use.effect == "once" and not self.defers(call) and (call.fallback or not call.attempts):
            self.paid.append((call.step, call.use.config["seed"], call.input))

    def answer_one(self):
        """Each answer follows from the question alone, so a fresh run gets the same ones."""
        waiting = [each.step for each in self.tree().by_name.values() if each.step.question]
        if not waiting:
            return False
        step = self.rng.choice(waiting)
        reason, proposal = step.pause["reason"], step.state.proposal
        rng = random.Random(f"{step.name} {reason} {step.input and load(step.input)}")
        if rng.random() < 0.04:
            body = {"action": "reject"}
        elif reason == "approval" or (proposal and rng.random() < 0.5):
            body = {"action": "accept"}
        else:
            body = {"action": "edit", "output": {"v": rng.randrange(4)}}
        self.asked.append(step.name)
        self.decide(step.name, body)
        return True

    def finish(self):
        self.settle()
        while self.answer_one():
            self.settle()
        return self.stored.run.status, self.stored.run.output

    def move(self, graph):
        """Returns the impact, and checks that the move goes unconfirmed only if that lists no effects."""
        self.log.append(f"move to {graph.definitions()}")
        plan, tree = _plan(graph), self._locked_tree()
        dropped = any(step.state.dropped_once_call for step in self.steps.values())
        destination = Destination(plan=plan, version=2)
        move = Move(
            self._locked_tree(),
            tree,
            destination,
            self.now,
            "op",
            leased=self.leased,
            had_dropped_calls=dropped,
        )
        try:
            move.check(Requester())
            assert not move.impact.effects
        except NeedsConfirmation:
            assert move.impact.effects
        move.note_dropped_calls()
        self.log.append(move.impact)
        self._write_from_outside(tree)
        self.stored = replace(self.stored, plan=plan)
        return move.impact


def edited(rng, graph):
    graph = deepcopy(graph)
    for _ in range(rng.randint(1, 2)):
        flow = graph
        while (inner := [each.flow for each in flow.nodes.values() if each.flow]) and rng.random() < 0.5:
            flow = rng.choice(inner)
        _edit(rng, flow, rng.choice(list(flow.nodes.values())))
    return graph


def _edit(rng, flow, node):
    names = ["input", *node.needs, *(["item"] if node.over else [])]
    is_leaf = not any(node.name in each.needs for each in flow.nodes.values())
    fresh = f"n{rng.randrange(10**6)}"
    match rng.choice(["config", "input", "when", "needs", "add", "remove", "rename", "wrap", "map", "loop"]):
        case "config" if not node.flow:
            node.keys["config"]["seed"] = rng.randrange(10**6)
        case "input":
            node.reads = [each for each in names if rng.random() < 0.6]
        case "when":
            node.unless = None if node.unless else (rng.choice(["input", *node.needs]), rng.randrange(4))
        case "needs" if node.needs:
            node.needs[rng.choice(list(node.needs))] = rng.choice(["needs", "may_skip", "optional"])
        case "add":
            config = {"effect": rng.choice(["none", "once"]), "seed": rng.randrange(10**6)}
            added = Node(fresh, {}, ["input"], None, None, None, {"tool": "dice", "config": config})
            flow.nodes = {fresh: added} | flow.nodes
            node.needs[fresh] = "needs"
            node.reads += [fresh] if rng.random() < 0.5 else []
        case "remove" if is_leaf and len(flow.nodes) > 1:
            del flow.nodes[node.name]
        case "rename" if is_leaf:
            flow.nodes[fresh] = replace(flow.nodes.pop(node.name), name=fresh)
        case "wrap" if not (node.flow or node.is_tool_calls):
            keys = {key: node.keys.pop(key) for key in list(node.keys) if key != "concurrency"}
            node.flow = Graph(fresh, {"a": Node("a", {}, ["input"], None, None, None, keys)})
        case "map" if not (node.loop or node.is_tool_calls):
            node.over = rng.choice(["input", *node.needs])
        case "loop" if not node.over:
            node.loop = (
                None if rng.random() < 0.3 else Loop(rng.randint(1, 3), None, rng.randint(1, 4), "accept")
            )


def _is_covered(step, names):
    return not set(names).isdisjoint(StepPath(step).with_containers())


def _play(seed, simulation, rng, graph, given):
    """Returns whether the run has moved."""
    graphs, confirmed = [graph], []
    for _ in range(rng.randint(1, 3)):
        if rng.random() < 0.4:
            simulation.finish()
        for _ in range(rng.randrange(30)):
            if not simulation.tick():
                simulation.answer_one()
        if rng.random() < 0.1 and simulation.stored.run.status in ("running", "waiting"):
            simulation.cancel()
        target = rng.choice(graphs[:-1]) if graphs[1:] and rng.random() < 0.4 else edited(rng, graphs[-1])
        try:
            impact = simulation.move(target)
        except Conflict as refusal:
            assert any(why in str(refusal) for why in ("rejected", "is calling", "without waiting"))
            continue
        graphs.append(target)
        confirmed += impact.effects
        finished = {name for name, step in simulation.steps.items() if step.status == "succeeded"}
        kept, calls = finished - set(impact.affected), len(simulation.calls)
        asked = len(simulation.asked)
    if len(graphs) == 1:
        return False
    ending = simulation.finish()
    assert not kept & {*simulation.calls[calls:], *simulation.asked[asked:]}, "The dry run left out a step."
    fresh = Movable(random.Random(seed), graphs[-1], given)
    expected = fresh.finish()
    if simulation.stored.run.status != "cancelled":
        assert ending == expected
    for (step, *_), count in Counter(simulation.paid).items():
        assert count == 1 or _is_covered(step, confirmed), f"{step} was repeated unconfirmed."
    if not confirmed:
        under = {}
        for step, config, _ in simulation.paid:
            under.setdefault(config, set()).add(StepPath(step).without_indexes)
        assert all(len(names) == 1 for names in under.values()), "A call was repeated under another name."
    return True


def test_a_moved_run_ends_as_a_fresh_one_and_repeats_no_call_unconfirmed():
    moved = 0
    for seed in SEEDS:
        rng, partial = random.Random(seed), bool(seed % 2)
        graph, given = random_graph(rng, "flow"), {"v": rng.randrange(4)}
        simulation = Movable(rng, graph, given, partial=partial)
        try:
            with loading_little() if partial else nullcontext():
                moved += _play(seed, simulation, rng, graph, given)
        except Exception as error:
            error.add_note(
                "\n".join(map(str, [f"Seed {seed}", *graph.definitions(), given, *simulation.log]))
            )
            raise
    assert moved > len(SEEDS) / 2
