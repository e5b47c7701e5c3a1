"""Plays a run and some reruns on a runner, and holds each to the reference.

A runner has `settle()`, `tree()`, `decide(step, body)`, `rerun(step, **body)` and `calls`, a list of names.
"""

from collections import Counter

from engine.core.effects import is_in_doubt
from engine.core.values import dump, load, load_optional
from tests.engine.core.graphs import verdict
from tests.engine.core.reference import Reference, Result


def play(rng, graph, given, runner):
    reference, unaffected = Reference(graph, given), set()
    for _ in range(4):
        before = dict(reference.memory)
        expected = reference.run()
        if reference.racy:
            return
        begun = {
            name for name, slot in runner.tree().slots.items() if slot.step.input and not slot.step.output
        }
        runner.calls.clear()
        tree = finish(rng, runner)
        assert (tree.run.status, load_optional(tree.run.output)) == (
            expected if expected.output else ("failed", None)
        )
        assert not unaffected & set(runner.calls)
        done = _compare(tree, reference, Counter(runner.calls), begun)
        for name in [*reference.memory, *reference.inputs]:
            if name in before and name in tree.slots and is_stale(tree.slots[name]):
                reference.memory[name] = before[name]
            elif name not in done:
                reference.memory.pop(name, None)
        unfinished = tree.slots.keys() - done
        if unfinished & reference.inputs.keys() or any(
            is_stale(tree.slots[name]) for name in unfinished & reference.approved.keys()
        ):
            return  # The reference cannot tell how far these got.
        reference.inputs.clear()
        if any(
            len({dump(each) for each in pair}) > 1
            for name, pair in reference.corrections.items()
            if name not in done
        ):
            return  # Nor whether these were corrected before the run ended.
        if not done:
            return
        impact = _rerun(rng, tree.slots[rng.choice(done)], reference, runner)
        unaffected = {name for name, slot in tree.slots.items() if slot.step.output} - set(impact.affected)


def finish(rng, runner):
    """Answers questions, in any order, until the run has ended."""
    while True:
        runner.settle()
        tree = runner.tree()
        waiting = [slot for slot in tree.slots.values() if slot.step.question]
        # Only an unknown outcome is still asked about once its run, or the step that holds it, has ended.
        holding_up = [slot for slot in waiting if slot.parent.is_open or not is_in_doubt(slot.step)]
        assert bool(holding_up) == (tree.run.status == "waiting"), tree.run.status
        if not waiting:
            return tree
        slot = rng.choice(waiting)
        runner.decide(slot.step.name, verdict_on(slot))


def verdict_on(slot):
    step = slot.step
    attempts = step.attempts if slot.node.use else None
    return verdict(
        step.name, step.notes["pause"]["reason"], load(step.input), attempts, "proposal" in step.notes
    )


def result_of(step):
    rejected = step.status == "failed" and load(step.error)["kind"] == "rejected"
    return Result("rejected" if rejected else step.status.value, step.result)


def is_stale(slot):
    return any("stale" in each.step.notes for each in (slot, *slot.holders()))


def _compare(tree, reference, calls, begun):
    """Returns the steps that have finished. Those that had `begun` go on from where they were."""
    done = []
    for name, slot in tree.slots.items():
        cut_short = reference.doomed & {"", *(each.step.name for each in slot.holders())}
        if slot.step.status in ("succeeded", "failed", "skipped") and not is_stale(slot):
            assert result_of(slot.step) == reference.results.get(name), name
            done.append(name)
            if calls[name]:
                needs = [need for each in (slot, *slot.holders()) for need in each.dependencies()]
                assert all(need.step.finished_at <= slot.step.finished_at for need in needs), name
        else:
            assert cut_short, name
        if not cut_short:
            exact = slot.node.use and name not in begun  # The reference remembers no holder's fallback.
            assert calls[name] == reference.calls[name] if exact else calls[name] <= reference.calls[name], (
                name
            )
    return done


def _rerun(rng, slot, reference, runner):
    name, value = slot.step.name, {"v": rng.randrange(4)}
    kind = rng.choice(["plain", "input", "output", "output"]) if slot.node.use else "plain"
    reads = reference.memory[name][0] if slot.node.use else None
    if kind == "output":
        reference.memory[name] = reads, Result("succeeded", value)
        return runner.rerun(name, output=value)
    for again in _descendants(reference.graph, name):
        reference.forget(again)
    if kind == "plain" or reads is None:
        return runner.rerun(name)
    reference.inputs[name] = reads, value
    return runner.rerun(name, input=value)


def _descendants(graph, step):
    """The step, and what follows it or any step that holds it."""
    outer, _, inner = step.partition(".")
    name = outer.partition("[")[0]
    found = {name}
    for node in graph.nodes.values():
        if found & node.needs.keys():
            found.add(node.name)
    within = [f"{outer}.{each}" for each in _descendants(graph.nodes[name].flow, inner)] if inner else [step]
    return [*within, *(found - {name})]
