"""Describes the questions that a commit opens and closes, for the participant that keeps tasks."""

from collections.abc import Iterator, Set
from typing import Any
from uuid import UUID

from engine.core.definition.step_path import StepPath
from engine.core.scheduling.paths import node_path
from engine.core.scheduling.pausing import policy_of
from engine.core.scheduling.routing import quorum_of
from engine.core.scheduling.steps import StepData
from engine.core.scheduling.tree import Tree
from engine.core.scheduling.tree_node import TreeNode
from engine.core.states import Action, Reason
from engine.core.values import load, load_optional
from engine.hooks.commits import ChangedRun, Changes, StoredRun
from engine.hooks.review import ClosedStep, PausedStep

_MOST_IN_A_PART = 4 * 1024 * 1024


def closed_steps(changes: Changes, written: Set[str]) -> list[ClosedStep]:
    closed = []
    for run, tree_node in _questions(changes, written):
        before, now = tree_node.step.stored_question, tree_node.step.question
        if before and (now is None or now[0] != before[0]):
            closed.append(_closed(run.record, tree_node.step, before[0]))
    return closed


def paused_steps(changes: Changes, written: Set[str]) -> Iterator[list[PausedStep]]:
    """Gives them in parts of a few megabytes, as each comes with its values and those of its ancestors."""
    part: list[PausedStep] = []
    size = 0
    counted: set[TreeNode] = set()
    for run, tree_node in _questions(changes, written):
        if not tree_node.step.question:
            continue
        tree, step = run.tree, tree_node.step
        ancestors = [tree.by_name[name] for name in tree.plan.ancestors(step.name) if name in tree.by_name]
        part.append(_paused(run.record, tree_node, tree, ancestors))
        size += step.size_of("input") + step.notes_size
        for shared in {tree.root, *ancestors} - counted:
            counted.add(shared)
            # One value that all items share must not give each item a part of its own.
            size += min(
                shared.step.size_of("input" if shared is tree.root else "output"), _MOST_IN_A_PART // 4
            )
        if size >= _MOST_IN_A_PART:
            yield part
            part, size, counted = [], 0, set()
    if part:
        yield part


def _questions(changes: Changes, written: Set[str]) -> Iterator[tuple[ChangedRun, TreeNode]]:
    """Test runs are left out: their admin answers in the editor, and they have no tasks."""
    return (each for each in changes.questions if each[0].record.id in written and not each[0].record.is_test)


def _closed(record: StoredRun, step: StepData, ticket: int) -> ClosedStep:
    decision = step.state.decision
    action = (
        Action(decision["action"])
        if decision and decision["by"] is None and decision["ticket"] == ticket
        else None
    )
    return ClosedStep(run_id=UUID(record.id), step=step.name, ticket=ticket, deadline_action=action)


def _paused(record: StoredRun, tree_node: TreeNode, tree: Tree, ancestors: list[TreeNode]) -> PausedStep:
    step = tree_node.step
    pause = step.pause
    error = step.error and {key: value for key, value in load(step.error).items() if key != "traceback"}
    return PausedStep(
        run_id=UUID(record.id),
        flow_id=record.flow_id,
        step=step.name,
        ticket=step.state.ticket,
        reason=Reason(pause["reason"]),
        queue=pause["queue"],
        prompt=pause["prompt"],
        input=load_optional(step.input),
        output=step.state.proposal,
        confidence=pause["confidence"],
        error=error or None,
        deadline=pause.get("until"),
        policy=policy_of(tree_node),
        plan=tree.plan,
        run_input=tree.root.flow_input,
        upstream={each.step.name: each.step.result for each in ancestors},
        started_by=record.user_id,
        node=tree_node.node,
        fell_back=step.state.uses_fallback,
        path=node_path(tree_node),
        repeats=step.state.repeats if pause["reason"] == Reason.APPROVAL else None,
        neutral=pause.get("neutral", False),
        drawn=pause.get("drawn", False),
        passable=pause.get("passable", False),
        quorum=quorum_of(tree_node),
        **_routing(tree_node),
    )


def _routing(tree_node: TreeNode) -> dict[str, Any]:
    route, review, policy = tree_node.step.pause.get("route"), tree_node.node.review, policy_of(tree_node)
    if route is None:
        priority = policy.priority if isinstance(policy.priority, int) else 0
        return {"priority": priority, "first_queue": policy.queue}
    flow = StepPath(tree_node.enclosing_flow.step.name)
    return {
        "is_routed": True,
        "priority": route["priority"],
        "first_queue": route["queue"],
        "queue_is_computed": bool(review and "queue" in review.routing),
        "assignee": route["assignee"],
        "guest": route["guest"],
        "excluded": tuple(route["excluded"]),
        "excluded_steps": tuple(map(flow.member, policy.exclude_deciders_of)),
        "problem": route["problem"],
    }
