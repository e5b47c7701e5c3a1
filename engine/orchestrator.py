"""Runs a graph of tools in memory, on the scheduler that durable runs use."""

import asyncio
import math
import threading
from collections.abc import Awaitable, Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from django.apps import apps

from engine.core.attachments import AttachmentStore
from engine.core.definition.compiler import check_definition, cycles
from engine.core.definition.context import ExecutionContext
from engine.core.definition.onion import Layer, compose
from engine.core.definition.plan import Kind, NodePlan, Plan, ToolUse
from engine.core.definition.registry import Registry, check_tool
from engine.core.definition.schemas import Schema
from engine.core.definition.tool import ToolsNode, effect_of
from engine.core.definition.tool_calls import ToolCalls
from engine.core.definition.tool_uses import takes_defaults
from engine.core.definition.yaml_source import YamlSource
from engine.core.errors import Fault, HumanInterventionRequired, InvalidInput, ToolError, unknown
from engine.core.events import key_as_text
from engine.core.expressions.compiler import Expression
from engine.core.scheduling.answers import Answer, answer_step
from engine.core.scheduling.attempt import attempt, context_for
from engine.core.scheduling.event_mailbox import EventMailbox
from engine.core.scheduling.outcomes import Call, NotBegun, Outcome
from engine.core.scheduling.safeguards import UNCONFIRMED
from engine.core.scheduling.scheduler import Scheduler
from engine.core.scheduling.step_state import Route
from engine.core.scheduling.steps import RunState
from engine.core.scheduling.tree import Tree
from engine.core.scheduling.tree_node import TreeNode
from engine.core.states import ENDED, Action, RunStatus
from engine.core.values import JsonObject, encode, encode_object, load, load_optional
from engine.middleware.call import ToolCaller
from engine.middleware.logging import log_attempt
from engine.middleware.validation import Validation
from engine.runtime import clock
from engine.runtime.permits import StartPermit, start_permit


@dataclass(frozen=True, kw_only=True)
class Question:
    """A pause, as a `reviewer` callback sees it."""

    node: str
    reason: str
    prompt: str
    input: JsonObject | None
    output: JsonObject | None
    confidence: float | None
    upstream: dict[str, JsonObject | None]
    queue: str = "default"
    route: Route | None = None
    """Who is to decide, if the node's `review` has an expression, `assignee`, `guest` or an exclusion."""


Reviewer = Callable[[Question], Awaitable[Answer | JsonObject]]
"""Returns the step's output, or an `Answer`."""


class FlowFailed(ToolError):
    """A node failed. `results` has the outputs of those that had succeeded."""

    def __init__(self, error: JsonObject, results: dict[str, JsonObject]) -> None:
        super().__init__(f"{error['node']}: {error['message']}", error["retryable"], kind=error["kind"])
        self.node: str = error["node"]
        self.results = results
        if "traceback" in error:
            self.add_note(error["traceback"])


class Orchestrator:
    """For scripts and unit tests. Nothing is stored, and no Django settings are needed."""

    def __init__(self, reviewer: Reviewer | None = None) -> None:
        self.reviewer = reviewer
        self._nodes: dict[str, ToolsNode] = {}
        self._layers: list[Layer] = []
        self._under_way: list[_PostedEvents] = []

    def register_node(self, node: ToolsNode) -> None:
        check_tool(node)
        if self._nodes.setdefault(node.name, node) is not node:
            raise InvalidInput(Fault((), f"Two nodes are named '{node.name}'."))

    def add_middleware(self, layer: Layer) -> None:
        """The first added is outermost."""
        self._layers.append(layer)

    def post_event(self, name: str, key: str | float, data: Any = None) -> None:
        """Gives an event to each flow that is under way. Any thread may call it."""
        text = encode({} if data is None else data, "data")
        event = (name, key_as_text(key, "key"), text, clock.now())
        for posted in list(self._under_way):
            posted.add(*event)

    async def execute_flow(
        self,
        start_nodes: Iterable[str],
        initial_context: ExecutionContext | None = None,
        initial_data: Mapping[str, JsonObject] | None = None,
        *,
        reviewer: Reviewer | None = None,
    ) -> dict[str, JsonObject]:
        """Runs the start nodes, their descendants, and whatever those depend on. Returns outputs by node.

        A node's input is its dependencies' outputs merged in order, then its entry in `initial_data`.
        Raises `FlowFailed`, or `HumanInterventionRequired` for a pause that there is no reviewer for.
        """
        plan = self._plan(list(start_nodes), initial_data or {})
        return _results(await self._execute(plan, "{}", initial_context, reviewer))

    async def execute_definition(
        self,
        definition: str | JsonObject,
        input: JsonObject | None = None,
        *,
        flows: Iterable[str | JsonObject] = (),
        context: ExecutionContext | None = None,
        reviewer: Reviewer | None = None,
    ) -> JsonObject:
        """Runs a flow's definition, as YAML or as a dict, and returns the flow's output.

        Its tools are the registered nodes and, once Django is set up, those of the installation. `flows` are
        the definitions of its sub-flows. It raises as `execute_flow` does, and `InvalidInput` for a fault.
        """
        others = {each["name"]: each for each in map(_parsed, flows)}
        # A tool may ask the database about its config, which Django refuses on an event loop.
        plan = await asyncio.to_thread(check_definition, _parsed(definition), self._registry(), others)
        given = plan.input_schema.coerce(input or {}, "input") if plan.input_schema else input or {}
        tree = await self._execute(plan, encode_object(given, "input"), context, reviewer)
        return dict(load(tree.run.output or "{}"))

    def _registry(self) -> Registry:
        found = Registry()
        found.add(ToolCalls)
        if apps.ready:
            from engine.tools.catalog import registry

            found.tools |= registry().tools
            found.layers |= registry().layers
        found.tools |= self._nodes
        return found

    async def _execute(
        self, plan: Plan, given: str, context: ExecutionContext | None, reviewer: Reviewer | None
    ) -> Tree:
        context = context or ExecutionContext()
        shared = encode_object(context.shared_data, "shared_data")
        run = RunState(id=context.request_id, input=given, user_id=context.user_id, shared_data=shared)
        run.created_at = clock.now()
        tree = Tree(plan, run)
        self._under_way.append(posted := _PostedEvents(tree))
        try:
            await _drive(tree, reviewer or self.reviewer, posted, self._layers, context.attachments)
        finally:
            self._under_way.remove(posted)
            context.shared_data.clear()
            context.shared_data.update(load(run.shared_data or "{}"))
        if run.error:
            raise FlowFailed(load(run.error), _results(tree))
        return tree

    def _plan(self, start: list[str], data: Mapping[str, JsonObject]) -> Plan:
        needs = {name: tuple(dict.fromkeys(node.get_dependencies())) for name, node in self._nodes.items()}
        named = dict.fromkeys([*start, *data, *(need for each in needs.values() for need in each)])
        if faults := [Fault((), unknown("node", name, needs)) for name in named if name not in needs]:
            raise InvalidInput(*faults)
        nodes = {name: self._node(name, needs[name], data.get(name, {})) for name in needs}
        if faults := cycles(nodes):
            raise InvalidInput(*faults)
        wanted = _closure(_closure(start, Plan(name="", nodes=nodes).dependents), needs)
        return Plan(name="", nodes={name: node for name, node in nodes.items() if name in wanted})

    def _node(self, name: str, needs: tuple[str, ...], given: JsonObject) -> NodePlan:
        tool = self._nodes[name]
        takes, gives = (
            Schema(each, defaults=takes_defaults(tool)) if each else None
            for each in (tool.input_schema, tool.output_schema_for({}))
        )
        use = ToolUse(
            tool=tool,
            flow="",
            node=name,
            config={},
            effect=effect_of(tool, {}),
            input_schema=takes,
            output_schema=gives,
            timeout=None,
        )
        merged = Expression(
            needs, lambda scope: {k: v for each in (*scope.values(), given) for k, v in each.items()}
        )
        node = NodePlan(name=name, kind=Kind.TOOL, runs=name, needs=needs, input=merged, use=use)
        return replace(node, input_schema=takes, output_schema=gives)


def _parsed(definition: str | JsonObject) -> Any:
    return YamlSource(definition).value if isinstance(definition, str) else definition


def _results(tree: Tree) -> dict[str, JsonObject]:
    return {name: load(each.step.output) for name, each in tree.by_name.items() if each.step.output}


def _closure(names: Iterable[str], edges: Mapping[str, Iterable[str]]) -> set[str]:
    found, todo = set(), list(names)
    while todo:
        if (name := todo.pop()) not in found:
            found.add(name)
            todo += edges[name]
    return found


class _PostedEvents:
    """Brings events from any thread to one run's mailbox, and wakes the run's loop."""

    def __init__(self, tree: Tree) -> None:
        self.mailbox = EventMailbox(tree)
        self._loop = asyncio.get_running_loop()
        self._arrival: asyncio.Future[None] = self._loop.create_future()

    def add(self, name: str, key: str, data: str, now: float) -> None:
        self._loop.call_soon_threadsafe(self._add, name, key, data, now)

    def next_arrival(self) -> asyncio.Future[None]:
        if self._arrival.done():
            self._arrival = self._loop.create_future()
        return self._arrival

    def _add(self, name: str, key: str, data: str, now: float) -> None:
        self.mailbox.add(name, key, data, now)
        self.next_arrival().set_result(None)


async def _drive(
    tree: Tree,
    reviewer: Reviewer | None,
    posted: _PostedEvents,
    layers: list[Layer],
    attachments: AttachmentStore,
) -> None:
    scheduler = Scheduler(tree)
    tasks: dict[asyncio.Future[Any], Call | TreeNode] = {}
    permits: list[StartPermit] = []
    try:
        while True:
            for tree_node in posted.mailbox.deliver(clock.now()):
                scheduler.revisit(tree_node)
            for call in scheduler.advance(clock.now()):
                permits.append(StartPermit(call, math.inf, lambda _: None, threading.Event()))
                tasks[asyncio.ensure_future(_attempt(permits[-1], layers, attachments))] = call
            if tree.run.status in ENDED:  # Only the `once` calls that have really begun are let finish.
                for permit in filter(StartPermit.withdraw, permits):
                    scheduler.record(permit.call, NotBegun(), clock.now())
            waiting = [tree_node for tree_node in tree.changed.values() if tree_node.step.question]
            if reviewer:
                tasks |= {
                    asyncio.ensure_future(reviewer(_question(tree_node))): tree_node for tree_node in waiting
                }
                tree.changed.clear()
            elif tree.run.status is RunStatus.WAITING:
                asked = _question(waiting[0])
                raise HumanInterventionRequired(asked.prompt, asked.output, asked.confidence)
            if tree.run.status in ENDED and not scheduler.in_flight:
                return
            times = [at for at in (scheduler.wake_at, posted.mailbox.next_timeout()) if at is not None]
            delay, arrival = min(times) - clock.now() if times else None, posted.next_arrival()
            done, _ = await asyncio.wait(
                [*tasks, arrival], timeout=delay, return_when=asyncio.FIRST_COMPLETED
            )
            for task in done - {arrival}:
                subject, result = tasks.pop(task), task.result()
                if isinstance(subject, Call):
                    scheduler.record(subject, result, clock.now())
                elif subject.step.question:
                    answer = result if isinstance(result, Answer) else Answer(Action.EDIT, output=result)
                    answer_step(tree, subject, answer, clock.now(), UNCONFIRMED)
                    scheduler.revisit(subject)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)


async def _attempt(permit: StartPermit, layers: list[Layer], attachments: AttachmentStore) -> Outcome:
    start_permit.set(permit)
    use = permit.call.use
    # Of the built-in layers, only these two work without a database or Django's settings.
    handler = compose([log_attempt, Validation(use), *layers, *use.layers], ToolCaller(use.tool))
    return await attempt(permit.call, handler, context_for(permit.call, attachments))


def _question(tree_node: TreeNode) -> Question:
    pause, members = tree_node.step.pause, tree_node.enclosing_flow.members
    needs = {name: member.node.needs for name, member in members.items()}
    return Question(
        node=tree_node.step.name,
        reason=pause["reason"],
        prompt=pause["prompt"],
        input=load_optional(tree_node.step.input),
        output=tree_node.step.state.proposal,
        confidence=pause["confidence"],
        queue=pause["queue"],
        route=pause.get("route"),
        upstream={
            name: load_optional(members[name].step.output) for name in _closure(tree_node.node.needs, needs)
        },
    )
