"""Describes the questions that a commit opens and closes, for the participant that keeps tasks."""

from collections.abc import Set
from functools import cache
from uuid import UUID

from engine.core.scheduling.paths import node_path
from engine.core.scheduling.pausing import policy_of
from engine.core.scheduling.steps import StepData
from engine.core.scheduling.tree import Tree, TreeNode
from engine.core.states import Action, Reason
from engine.core.values import JsonObject, load, load_optional
from engine.hooks.commits import Changes, StoredRun
from engine.hooks.review import ClosedStep, PausedStep


def closed_and_paused(changes: Changes, written: Set[str]) -> tuple[list[ClosedStep], list[PausedStep]]:
    """Test runs are left out: their admin answers in the editor, and they have no tasks."""
    closed, paused = [], []
    parsed = cache(load)  # The items of a map share their run's input.
    for run, tree_node in changes.questions:
        record = run.record
        if record.id not in written or record.is_test:
            continue
        before, now = tree_node.step.stored_question, tree_node.step.question
        if before and (now is None or now[0] != before[0]):
            closed.append(_closed(record, tree_node.step, before[0]))
        if now:
            paused.append(_paused(record, tree_node, run.tree, parsed(record.input)))
    return closed, paused


def _closed(record: StoredRun, step: StepData, ticket: int) -> ClosedStep:
    decision = step.state.decision
    action = (
        Action(decision["action"])
        if decision and decision["by"] is None and decision["ticket"] == ticket
        else None
    )
    return ClosedStep(run_id=UUID(record.id), step=step.name, ticket=ticket, deadline_action=action)


def _paused(record: StoredRun, tree_node: TreeNode, tree: Tree, run_input: JsonObject) -> PausedStep:
    step = tree_node.step
    pause = step.pause
    error = step.error and {key: value for key, value in load(step.error).items() if key != "traceback"}
    ancestors = (name for name in tree.plan.ancestors(step.name) if name in tree.by_name)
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
        run_input=run_input,
        upstream={name: tree.by_name[name].step.result for name in ancestors},
        started_by=record.user_id,
        node=tree_node.node,
        fell_back=step.state.uses_fallback,
        path=node_path(tree_node),
        neutral=pause.get("neutral", False),
        drawn=pause.get("drawn", False),
        passable=pause.get("passable", False),
    )
