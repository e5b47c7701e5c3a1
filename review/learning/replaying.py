"""Does the work of a replay. It writes nothing but the replay's own results."""

import asyncio
import time
from dataclasses import replace
from uuid import uuid4

from engine.core.definition.agreement import fields_of
from engine.core.definition.onion import Handler
from engine.core.definition.plan import NodePlan, Plan
from engine.core.errors import Conflict, InvalidInput, ToolError
from engine.core.scheduling.attempt import attempt, context_for
from engine.core.scheduling.inputs import read
from engine.core.scheduling.outcomes import Call, Failed, Paused, Postponed, Succeeded
from engine.core.scheduling.paths import nodes_in
from engine.core.scheduling.tree import Tree
from engine.core.values import JsonObject, dump, load
from engine.flows import versions
from engine.middleware.stack import build_handler
from engine.runtime.threads import in_thread
from engine.tools._conversations import ORIGINAL_INPUT
from engine.transitions.records import read_runs, read_steps, step_from
from review.learning import jobs
from review.learning.models import Replay
from review.learning.replays import replayable
from review.models import Decision
from review.quality.labels import agrees, real_decisions

_AT_ONCE = 5
_LONGEST_SECONDS = 1800
_LONGEST_WAIT = 60
_LONGEST_SHOWN = 300
_VERDICTS = {(False, True): "mended", (True, False): "broken", (True, True): "right", (False, False): "wrong"}


def replay_queued() -> None:
    jobs.run_queued(Replay, lambda replay: asyncio.run(_Replayer(replay).run()))


class _Replayer:
    def __init__(self, replay: Replay) -> None:
        self.replay, self.flow = replay, replay.flow.name
        self.plan: Plan = versions.check_flow(replay.definition)
        node = replayable(self.plan).get(replay.node)
        if node is None or node.use is None:
            raise Conflict("The node can no longer be replayed.")
        self.node, self.fields = node, fields_of(node)
        self.use = replace(node.use, cache_ttl=None, measured=False)
        self.handler: Handler = build_handler(self.use)
        self._published = dict(nodes_in(versions.current_plan(self.flow))).get(replay.node)
        self._tree: Tree | None = None

    async def run(self) -> None:
        replay, began = self.replay, time.monotonic()
        while ids := replay.tasks[len(replay.results) :][:_AT_ONCE]:
            if time.monotonic() - began > _LONGEST_SECONDS:
                raise Conflict(f"It was stopped after {_LONGEST_SECONDS // 60} minutes.")
            cases = await in_thread(self._cases, ids)
            replay.results += await asyncio.gather(*(self._judge(each, *cases[each]) for each in ids))
            await in_thread(lambda: jobs.save(replay, results=replay.results))
        await in_thread(jobs.finish, replay)

    def _cases(self, ids: list[int]) -> dict[int, tuple[Decision | None, Call | None]]:
        found = {each.task_id: each for each in real_decisions().filter(task__in=ids).select_related("task")}
        return {each: (found.get(each), self._call(found[each]) if each in found else None) for each in ids}

    def _call(self, decision: Decision) -> Call | None:
        """With the input that the draft makes of the run. None if that cannot be worked out."""
        task, given = decision.task, None
        if tree := self._tree_of(str(task.run_id)):
            slot = tree.by_name.get(task.step)
            if slot and slot.step.state.input_is_corrected:  # A person gave the step its input.
                given = dump(task.input)
            elif slot and (reading := _reading(tree, task.step)):
                given = reading
        elif _mapping(self._published) == _mapping(self.node):
            given = dump(task.input)
        if given is None:
            return None
        return Call(
            run_id=str(uuid4()),
            user_id=self.replay.created_by_id,
            flow=self.flow,
            step=task.step,
            use=self.use,
            input=given,
            dependency_digest=None,
            epoch=0,
            attempts=0,
            fallback=False,
            missing={},
            shared_data=tree.run.shared_data if tree else None,
            memo={ORIGINAL_INPUT: task.input or {}} if self.use.tool.name == "llm" else None,
            started_at=time.time(),
        )

    def _tree_of(self, run_id: str) -> Tree | None:
        """The run's steps, laid out by the draft. A map's items come in a row, so the last tree is kept."""
        if not (self._tree and self._tree.run.id == run_id):
            self._tree = None
            for record in read_runs([run_id]):
                steps = [step_from(row) for row in read_steps([run_id])[run_id]]
                try:
                    self._tree = Tree(self.plan, record.tree().run, steps)
                except (LookupError, AssertionError, InvalidInput, ToolError):
                    return None  # The draft has made another kind of node of one that held steps.
        return self._tree

    async def _judge(self, task_id: int, decision: Decision | None, call: Call | None) -> JsonObject:
        if decision is None or call is None:
            return {"task": task_id, "verdict": "skipped"}
        answer, before = decision.final, decision.task.output
        shown = {"task": task_id, "input": _start(load(call.input))}
        shown |= {"answer": self._gist(answer), "before": self._gist(before)}
        now = await self._ask(call)
        if isinstance(now, str):
            return shown | {"verdict": "failed", "now": now[:_LONGEST_SHOWN]}
        verdict = _VERDICTS[agrees(answer, before, self.fields), agrees(answer, now, self.fields)]
        return shown | {"verdict": verdict, "now": self._gist(now)}

    async def _ask(self, call: Call) -> JsonObject | str:
        """The tool's answer, or why there is none. It waits for its turn under a rate limit."""
        give_up = time.monotonic() + _LONGEST_WAIT
        while True:
            match await attempt(call, self.handler, context_for(call)):
                case Succeeded(output=output):
                    return dict(load(output))
                case Paused(proposal=proposal):
                    return "The tool asked for a person." if proposal is None else proposal
                case Failed(message=message):
                    return message
                case Postponed(seconds=seconds, memo=memo) if time.monotonic() + seconds < give_up:
                    call.memo = memo
                    await asyncio.sleep(max(seconds, 0.05))
                case _:
                    return f"The call was put off for over {_LONGEST_WAIT} seconds."

    def _gist(self, output: JsonObject | None) -> str:
        return "" if output is None else _start({name: output[name] for name in self.fields.among(output)})


def _reading(tree: Tree, step: str) -> str | None:
    try:
        reading = read(tree, tree.by_name[step])
    except (ToolError, InvalidInput):
        return None
    return reading.input if reading else None


def _mapping(node: NodePlan | None) -> object:
    return node and node.review and (node.review.mapping, node.needs)


def _start(values: JsonObject) -> str:
    only = next(iter(values.values())) if len(values) == 1 else None
    text = only if isinstance(only, str) else dump(values)
    return text if len(text) <= _LONGEST_SHOWN else f"{text[:_LONGEST_SHOWN]}…"
