"""Plays a run and some reruns on a runner, and holds each to the reference.

A runner has `settle()`, `tree()`, `decide(step, body)`, `rerun(step, **body)` and `calls`, a list of names.
"""

from collections import Counter

from engine.core.scheduling.effects import has_finished_effect, is_in_doubt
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
            name
            for name, tree_node in runner.tree().by_name.items()
            if tree_node.step.input and not tree_node.step.output
        }
        runner.calls.clear()
        tree = finish(rng, runner)
        assert (tree.run.status, load_optional(tree.run.output)) == (
            expected if expected.output else ("failed", None)
        )
        assert not unaffected & set(runner.calls)
        done = _compare(tree, reference, Counter(runner.calls), begun)
        for name in [*reference.memory, *reference.inputs]:
            if name in before and name in tree.by_name and is_stale(tree.by_name[name]):
                reference.memory[name] = before[name]
            elif name not in done:
                reference.memory.pop(name, None)
        unfinished = tree.by_name.keys() - done
        if unfinished & reference.inputs.keys() or any(
            is_stale(tree.by_name[name]) for name in unfinished & reference.approved.keys()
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
        impact = _rerun(rng, tree.by_name[rng.choice(done)], reference, runner)
        unaffected = {name for name, each in tree.by_name.items() if each.step.output} - set(impact.affected)


def finish(rng, runner):
    """Answers questions, in any order, until the run has ended."""
    while True:
        runner.settle()
        tree = runner.tree()
        waiting = [tree_node for tree_node in tree.by_name.values() if tree_node.step.question]
        # Only an unknown outcome is still asked about once its run, or the step that holds it, has ended.
        holding_up = [
            tree_node for tree_node in waiting if tree_node.parent.is_open or not is_in_doubt(tree_node.step)
        ]
        assert bool(holding_up) == (tree.run.status == "waiting"), tree.run.status
        if not waiting:
            return tree
        tree_node = rng.choice(waiting)
        runner.decide(tree_node.step.name, verdict_on(tree_node))


def verdict_on(tree_node):
    step = tree_node.step
    attempts = step.attempts if tree_node.node.use else None
    return verdict(
        step.name, step.pause["reason"], load(step.input), attempts, step.state.proposal is not None
    )


def result_of(step):
    rejected = step.status == "failed" and load(step.error)["kind"] == "rejected"
    output = step.result
    if output and "messages" in output:  # The reference gives tool calls the output of a map.
        replies = [load(message["content"]) for message in output["messages"]]
        output = {"items": [None if "error" in reply else reply.get("result", reply) for reply in replies]}
    return Result("rejected" if rejected else step.status.value, output)


def is_stale(tree_node):
    return any(each.step.state.is_stale for each in (tree_node, *tree_node.containers()))


def _compare(tree, reference, calls, begun):
    """Returns the steps that have finished. Those that had `begun` go on from where they were."""
    done = []
    for name, tree_node in tree.by_name.items():
        cut_short = reference.doomed & {"", *(each.step.name for each in tree_node.containers())}
        if tree_node.step.status in ("succeeded", "failed", "skipped") and not is_stale(tree_node):
            assert result_of(tree_node.step) == reference.results.get(name), name
            done.append(name)
            if calls[name]:
                needs = [
                    need for each in (tree_node, *tree_node.containers()) for need in each.dependencies()
                ]
                assert all(need.step.finished_at <= tree_node.step.finished_at for need in needs), name
        else:
            assert cut_short, name
        if not cut_short:
            exact = (
                tree_node.node.use and name not in begun
            )  # The reference remembers no container's fallback.
            assert calls[name] == reference.calls[name] if exact else calls[name] <= reference.calls[name], (
                name
            )
    return done


def _rerun(rng, tree_node, reference, runner):
    name, value = tree_node.step.name, {"v": rng.randrange(4)}
    kind = rng.choice(["plain", "input", "output", "output"]) if tree_node.node.use else "plain"
    reads = reference.memory[name][0] if tree_node.node.use else None
    if kind == "output":
        reference.memory[name] = reads, Result("succeeded", value)
        return runner.rerun(name, output=value)
    for again in _asked_again(tree_node) or _descendants(reference.graph, name):
        reference.forget(again)
    if kind == "plain" or reads is None:
        return runner.rerun(name)
    reference.inputs[name] = reads, value
    return runner.rerun(name, input=value)


def _asked_again(tree_node):
    """Where later side effects are to be kept: the step, and the later ones that failed the run."""
    later, nodes = tree_node.downstream(), tree_node.node.nested()
    applies = (
        any(node.review and node.review.before for node in nodes)
        or any(each.step.is_rejected for each in (tree_node, *tree_node.within()))
        or any(each.node.items for each in tree_node.containers())
    )
    if not (applies and any(has_finished_effect(each) for one in later for each in (one, *one.within()))):
        return []
    causes = [cause for each in later if each.is_fatal for cause in each.root_causes() or [each]]
    failed = (each for each in causes if not (each.step.is_rejected or each.step.state.is_expanded))
    return [each.step.name for each in (tree_node, *failed)]


def _descendants(graph, step):
    """The step, and what follows it or any step that holds it."""
    outer, _, inner = step.partition(".")
    name = outer.partition("[")[0]
    found = {name}
    for node in graph.nodes.values():
        if found & node.needs.keys():
            found.add(node.name)
    within = [f"{outer}.{each}" for each in _descendants(graph.nodes[name].flow, inner)] if inner else [step]
    if (loop := graph.nodes[name].loop) and outer != name:
        within += [f"{name}[{later}]" for later in range(int(outer[len(name) + 1 : -1]) + 1, loop.max)]
    return [*within, *(found - {name})]
