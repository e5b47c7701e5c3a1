"""Executes one node of any plan on the inputs of stored runs, and writes nothing to those runs."""

import asyncio
import time
from collections.abc import Sequence
from dataclasses import replace
from uuid import uuid4

from engine.core.attachments import AttachmentStore
from engine.core.definition.onion import Handler
from engine.core.definition.plan import NodePlan, Plan, ToolUse
from engine.core.errors import InvalidInput, ToolError
from engine.core.events import EVENT_DATA, key_as_text, match_digest
from engine.core.scheduling.attempt import attempt, context_for
from engine.core.scheduling.inputs import read
from engine.core.scheduling.outcomes import Call, Failed, Outcome, Paused, Postponed, Succeeded
from engine.core.scheduling.rounds import changes_after
from engine.core.scheduling.tree import Tree
from engine.core.scheduling.tree_node import TreeNode
from engine.core.scheduling.turns import answer_in, request_input
from engine.core.states import Effect
from engine.core.values import JsonObject, dump, load
from engine.middleware.stack import build_handler
from engine.models import TakenEvent
from engine.runtime.threads import in_thread
from engine.tools._conversations import ORIGINAL_INPUT
from engine.transitions.records import read_runs, read_steps
from engine.transitions.step_source import step_from
from engine.usage.lines import UsageLine, priced
from engine.usage.totals import add_to_totals

_LONGEST_WAIT = 60


def replayed_use(node: NodePlan) -> ToolUse | None:
    """The call that a replay of the node makes. For an agent it is the last request, on the stored turns."""
    use = node.turn[0].use if node.agent else node.use
    return use if use and use.effect is Effect.NONE else None


class NodeReplayer:
    """Calls a node's tool through its middleware layers, but without the cache or the metrics.

    `same_mapping` says that the plan computes the node's input as the published flow does, so that a
    recorded input can stand in for a run that has been pruned.
    """

    def __init__(
        self, flow: str, plan: Plan, node: NodePlan, *, user_id: int | None, same_mapping: bool
    ) -> None:
        self._flow, self._plan, self._user_id, self._same_mapping = flow, plan, user_id, same_mapping
        self._agent, use = node.agent, replayed_use(node)
        assert use is not None
        self._use = replace(use, cache_ttl=None, measured=False)
        self._handler: Handler = build_handler(self._use)
        self._tree: Tree | None = None

    def prepare(self, run_id: str, step: str, recorded_input: JsonObject | None) -> Call | None:
        """The call, with the input that the plan computes from the stored run. None if it cannot be computed.

        `recorded_input` is the input that the step had in that run. This method reads the database.
        """
        given = whole = None
        feedback: Sequence[JsonObject] = ()
        if tree := self._tree_of(run_id):
            tree_node = tree.get(step)
            if tree_node and tree_node.node.loop and tree_node.step.state.is_expanded:
                return None  # The decision was about all the rounds together.
            if tree_node and not self._agent:
                feedback = tree_node.step.state.feedback
            if tree_node and tree_node.step.state.input_is_corrected:  # A person gave the step its input.
                given = dump(recorded_input)
            elif tree_node and (resolved := _resolved_input(tree, tree_node)):
                given = resolved
            if given and self._agent:
                whole = _last_request(tree_node, given)
        elif self._same_mapping:
            given = dump(recorded_input)
        if given is None or (self._agent and whole is None):
            return None
        return Call(
            run_id=str(uuid4()),
            user_id=self._user_id,
            flow=self._flow,
            step=step,
            use=self._use,
            input=given,
            dependency_digest=None,
            epoch=0,
            attempts=0,
            fallback=False,
            missing={},
            shared_data=tree.run.shared_data if tree else None,
            memo=self._memo(run_id, step, given, recorded_input),
            started_at=time.time(),
            feedback=feedback,
            whole_input=whole,
        )

    async def execute(self, call: Call, attachments: AttachmentStore) -> JsonObject | str:
        """The tool's answer, or why there is none. It waits for its turn under a rate limit."""
        give_up = time.monotonic() + _LONGEST_WAIT
        while True:
            match await self._attempt(call, attachments):
                case Succeeded(output=output):
                    return self._answer(load(output))
                case Paused(proposal=proposal):
                    return "The tool asked for a person." if proposal is None else proposal
                case Failed(message=message):
                    return message
                case Postponed(seconds=seconds, memo=memo) if time.monotonic() + seconds < give_up:
                    call.memo = memo
                    await asyncio.sleep(max(seconds, 0.05))
                case _:
                    return f"The call was put off for over {_LONGEST_WAIT} seconds."

    async def _attempt(self, call: Call, attachments: AttachmentStore) -> Outcome:
        """A replay's requests are paid for, so they count in the totals, though in no run."""
        lines: list[UsageLine] = []
        call.on_usage = lambda use, usage: lines.append(priced(use, usage))
        try:
            return await attempt(call, self._handler, context_for(call, attachments))
        finally:
            if lines:
                await in_thread(add_to_totals, lines)

    def _answer(self, output: JsonObject) -> JsonObject | str:
        if self._agent is None:
            return output
        if output["message"].get("tool_calls"):
            return "The model asked for a further call, which a replay does not make."
        return answer_in(output, self._agent)

    def _memo(self, run_id: str, step: str, given: str, recorded: JsonObject | None) -> JsonObject | None:
        if self._use.tool.takes_events:  # A replay never waits, and takes no event from a real run.
            return {EVENT_DATA: _event_taken(run_id, step, self._use.config["name"], load(given).get("key"))}
        return {ORIGINAL_INPUT: recorded or {}} if self._agent or self._use.tool.name == "llm" else None

    def _tree_of(self, run_id: str) -> Tree | None:
        """The run's steps, arranged by the plan. The last tree is kept for a map's next item."""
        if not (self._tree and self._tree.run.id == run_id):
            self._tree = None
            for record in read_runs([run_id]):
                steps = [step_from(row) for row in read_steps([run_id])[run_id]]
                try:
                    self._tree = Tree(self._plan, record.tree().run, steps)
                except (LookupError, AssertionError, InvalidInput, ToolError):
                    return None  # The plan has changed the kind of one of the run's containers.
        return self._tree


def _last_request(agent: TreeNode | None, given: str) -> str | None:
    """None if the stored step is not an agent's that ended with a request."""
    if agent is None or not agent.step.state.is_expanded:
        return None
    last = agent.child(agent.step.state.current_child)
    return request_input(last, load(given)) if last.node.use and last.step.output else None


def _resolved_input(tree: Tree, tree_node: TreeNode) -> str | None:
    try:
        if tree_node.parent.node.loop:
            return _round_input(tree, tree_node)
        resolved = read(tree, tree_node)
    except (ToolError, InvalidInput):
        return None
    return resolved.input if resolved else None


def _round_input(tree: Tree, this_round: TreeNode) -> str | None:
    """The plan's `input`, with its `next` applied to each earlier round's stored result."""
    loop = this_round.parent
    first = loop.step.input if loop.step.state.input_is_corrected else _resolved_input(tree, loop)
    if first is None:
        return None
    given = load(first)
    for earlier in loop.children_at(range(this_round.index or 0)):
        if earlier.step.state.input_is_corrected:
            given = earlier.step.input_value
        given = given | changes_after(tree, earlier)
    return dump(given)


def _event_taken(run_id: str, step: str, name: str, key: object) -> str | None:
    """The data of the event with this name and key that the step took in the stored run, if it took one."""
    try:
        match = match_digest(name, key_as_text(key))
    except InvalidInput:
        return None
    taken = TakenEvent.objects.filter(run__pk=run_id, step=step, event__match=match)
    return taken.order_by("event").values_list("event__data", flat=True).first()
