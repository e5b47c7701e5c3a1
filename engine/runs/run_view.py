"""One run as one person may see it. It reads only the steps that are asked for."""

from collections.abc import Iterator, Sequence
from functools import cached_property

from engine.actors import Actor
from engine.core.definition.plan import Plan
from engine.core.definition.step_path import StepPath
from engine.core.scheduling.answers import retry_repeats
from engine.core.scheduling.steps import StepData
from engine.core.states import ENDED, Effect, StepStatus
from engine.flows import versions
from engine.models import Run
from engine.runs.step_view import RunReader, StepView, read_children
from engine.runs.stored_steps import StoredStep, StoredSteps
from engine.runs.visibility import RunVisibility
from engine.runs.waiting import MOST_IN_A_RUN, Wait, may_wait, read_steps_awaiting_events, waits_among
from engine.subjects.reading import subjects_of
from engine.transitions.records import read_first_steps, read_runs

_STEPS_A_QUERY = 100


class RunView:
    """Its steps are read after the run, so they are never behind it."""

    def __init__(self, run: Run, user: Actor) -> None:
        self.plan: Plan = versions.plan_of(run.version_id, run.pins)
        visibility = RunVisibility(user, run)
        self.run = visibility.outside_items.run(run)
        self.withheld = not visibility.outside_items.everything
        self._reader = reader = RunReader(
            run_id=run.id, ended=run.status in ENDED, stored=StoredSteps(run), visibility=visibility
        )
        root = StepData("", StepStatus.RUNNING)
        root.state.is_expanded = True
        self.root = StepView(reader, self.plan.as_node, StoredStep(root), visibility.outside_items)

    @cached_property
    def subject(self) -> str | None:
        """It may come from any step, so it is shown only to those who see them all."""
        return None if self.withheld else subjects_of([self.run]).get(self.run.id)

    @cached_property
    def steps(self) -> dict[str, StepView]:
        """The steps of the run's graph: those of its flow and its sub-flows, but no container's items."""
        _read_members([self.root])
        return {step.name: step for step in _members_within(self.root)}

    def waits(self, most: int = MOST_IN_A_RUN, *, for_people: bool = True) -> list[Wait]:
        """What the run's steps wait for. Of a run with many steps, it reads only so many."""
        if not may_wait(self.run):
            return []
        # Withheld steps are left out afterwards, and must not crowd out those that the user may see.
        steps = self._reader.stored.waiting(MOST_IN_A_RUN if self.withheld else most, for_people=for_people)
        return waits_among(steps, self._reader.visibility.outside_items)

    def awaiting_events(self) -> set[str]:
        """At least those of the graph's steps that wait for an event, or hold a step which does."""
        if not (self.plan.takes_events and may_wait(self.run)):
            return set()
        if self.withheld or self._reader.stored.is_small:
            names = [wait.node for wait in self.waits(for_people=False) if wait.event]
        else:
            names = read_steps_awaiting_events(self.run.id)
        return {each for name in names for each in StepPath(name).with_containers()}

    def find(self, name: str) -> StepView | None:
        """Any step. Only it, its containers and their fellow steps in each flow are read."""
        places = self.place_of(name)
        return self._along(places)[-1] if places else None

    def place_of(self, name: str) -> list[int]:
        """The step's index in each of its containers, outermost first. Empty if there is no such step."""
        step, places = self.root, []
        for each in StepPath(name).with_containers():
            if (index := _index_of(each, step)) is None:
                return []
            if step.node.flow:
                read_children([(step, range(step.child_count))])
            places.append(index)
            (step,) = step.children([index])
        return places

    def walk(self, start: Sequence[int] = ()) -> Iterator[StepView]:
        """Every step from this `place_of` on, containers before their children, a few in memory at a time."""
        return _walk(self.root, start)

    def upstream(self, step: str) -> dict[str, StepView]:
        """Every ancestor by name, in the flow's order."""
        return {name: found for name in self.plan.ancestors(step) if (found := self.find(name))}

    def downstream(self, step: str) -> list[str]:
        """The steps that depend on this one or on one of its containers, in the run's order."""
        before: list[str] = []
        after: list[str] = []
        places = self.place_of(step)
        for container, index in zip([self.root, *self._along(places)], places, strict=False):
            if flow := container.node.flow:
                names, later = list(flow.nodes), _dependents(flow, container.child_nodes[index].name)
                member = StepPath(container.name).member
                before += [member(name) for name in names[:index] if name in later]
                after[:0] = [member(name) for name in names[index:] if name in later]
        return before + after

    def stuck(self, most: int) -> tuple[list[StepView], int]:
        """The first innermost steps that wait or have failed, and how many more there are.

        Of a container with many items, each further item counts once, however many such steps it holds.
        """
        found: list[StepView] = []
        more = 0

        def visit(container: StepView, wanted: tuple[StepStatus, ...]) -> None:
            nonlocal more
            if container.summary:
                stuck = [
                    index
                    for index in container.summary.stuck[: most - len(found)]
                    if index < container.child_count
                ]
                more += len(container.summary.stuck) - len(stuck)
                children = container.children(stuck)
            else:
                children = container.children(range(container.child_count))
            _read_members(children)
            for child in children:
                if child.child_count and child.ticket is None:
                    # An agent's model has been told of the calls that failed in its earlier turns.
                    is_told = container.node.agent and child.status is StepStatus.SUCCEEDED
                    visit(child, (StepStatus.WAITING,) if is_told else wanted)
                elif child.status in wanted:
                    if len(found) < most:
                        found.append(child)
                    else:
                        more += 1

        visit(self.root, (StepStatus.WAITING, StepStatus.FAILED))
        return found, more

    def retry_repeats(self, step: StepView, *, new_input: bool) -> list[str]:
        """The steps whose finished `once` calls a retry of this waiting step may make again."""
        if not any(use.effect is Effect.ONCE for use in step.node.uses()):
            return []
        (record,) = read_runs([self.run.id])
        tree_node = record.partial_tree(read_first_steps([record.id])[record.id], as_it_changes=True).get(
            step.name
        )
        return [each.step.name for each in retry_repeats(tree_node, new_input=new_input)] if tree_node else []

    def _along(self, places: Sequence[int]) -> list[StepView]:
        steps = [self.root]
        for index in places:
            steps += steps[-1].children([index])
        return steps[1:]


def _walk(container: StepView, start: Sequence[int]) -> Iterator[StepView]:
    first, *deeper = start or (0,)
    for at in range(first, container.child_count, _STEPS_A_QUERY):
        children = container.children(range(at, min(at + _STEPS_A_QUERY, container.child_count)))
        _read_members(children, most=10 * _STEPS_A_QUERY)
        for child in children:
            if not deeper:
                yield child
            if child.node.is_container:
                yield from _walk(child, deeper)
            deeper = []
        container.forget_children()


def _read_members(steps: list[StepView], most: int | None = None) -> None:
    """Reads the steps of those that are flows, and of the flows in these, in one query for each depth."""
    while flows := [step for step in steps if step.node.flow and step.child_count]:
        if most is not None and (most := most - sum(step.child_count for step in flows)) < 0:
            return
        read_children((step, range(step.child_count)) for step in flows)
        steps = [child for step in flows for child in step.children(range(step.child_count))]


def _members_within(flow: StepView) -> Iterator[StepView]:
    for step in flow.children(range(flow.child_count)):
        yield step
        if step.node.flow:
            yield from _members_within(step)


def _index_of(name: str, container: StepView) -> int | None:
    if container.node.flow:
        return next((i for i in range(container.child_count) if container.child_name(i) == name), None)
    digits = name[len(container.name) + 1 : -1]
    if not (digits.isascii() and digits.isdigit() and len(digits) < 10):
        return None
    index = int(digits)
    return index if index < container.child_count and container.child_name(index) == name else None


def _dependents(flow: Plan, name: str) -> set[str]:
    found: set[str] = set()
    todo = [name]
    while todo:
        fresh = set(flow.dependents[todo.pop()]) - found
        found |= fresh
        todo += fresh
    return found
