"""The conversation that leads up to a task of an agent, or of one of its calls."""

from dataclasses import dataclass

from engine.core.definition.step_path import StepPath
from engine.runs import Entry, RunView, StepView, conversation_of
from review.models import Task

_MOST_OPEN = 6
_LATEST = 3


@dataclass(frozen=True)
class AgentContext:
    agent: StepView
    entries: list[Entry]
    is_own_task: bool
    """The task is about the agent's answer or failure, and not about a step inside it."""
    repeats_in_turn: bool
    """The task's call is the same as another of its turn, which may not have been made yet."""

    @property
    def parts(self) -> tuple[list[Entry], list[Entry], list[Entry]]:
        """The opening, the middle and the end. A long middle is folded, so that the question is in view."""
        entries = self.entries
        first = next((at for at, each in enumerate(entries) if each.request), len(entries))
        if len(entries) - first <= _MOST_OPEN:
            return entries, [], []
        return entries[:first], entries[first:-_LATEST], entries[-_LATEST:]


def agent_context(view: RunView, task: Task) -> AgentContext | None:
    """That of the innermost agent. None if the task has nothing to do with one."""
    names = StepPath(task.step).with_containers()
    for name, inner in reversed(list(zip(names, [*names[1:], None], strict=True))):
        if (step := view.find(name)) is None or step.node.agent is None:
            continue
        if inner is None and task.is_approval:
            continue  # It has not begun.
        if inner is None:
            entries = _before_answer(step, task)
        else:
            entries = conversation_of(step, children=(StepPath(inner).index or 0) + 1, focus=task.step)
        in_turn = bool(inner and task.repeats and task.repeats.startswith(f"{inner}["))
        return AgentContext(step, entries, inner is None, in_turn) if entries else None
    return None


def _before_answer(agent: StepView, task: Task) -> list[Entry]:
    """The answer itself is the task's form. What came after it is no part of this task."""
    turns = (task.output or {}).get("turns")
    if isinstance(turns, int) and 0 < 2 * turns - 1 <= agent.child_count:
        return [each for each in conversation_of(agent, children=2 * turns - 1) if not _is_turn(each, turns)]
    return conversation_of(agent)


def _is_turn(entry: Entry, turn: int) -> bool:
    return entry.request is not None and StepPath(entry.request.name).index == 2 * turn - 2
