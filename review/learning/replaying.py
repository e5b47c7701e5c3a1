"""Does the work of a replay. It writes nothing but the replay's own results."""

import asyncio
import time

from engine.core.definition.agreement import fields_of
from engine.core.definition.plan import NodePlan, Plan
from engine.core.errors import Conflict
from engine.core.scheduling.outcomes import Call
from engine.core.scheduling.paths import nodes_in
from engine.core.values import JsonObject, dump, load
from engine.flows import versions
from engine.runs import NodeReplayer, ReplayAttachments
from engine.runtime.threads import in_thread
from review.learning import jobs
from review.learning.models import Replay
from review.learning.replays import replayable
from review.models import Decision
from review.quality.labels import agrees, real_decisions
from review.quality.task_documents import attachments_of

_AT_ONCE = 5
_LONGEST_SECONDS = 1800
_LONGEST_SHOWN = 300
_VERDICTS = {(False, True): "mended", (True, False): "broken", (True, True): "right", (False, False): "wrong"}


def replay_queued() -> None:
    jobs.run_queued(Replay, lambda replay: asyncio.run(_Replayer(replay).run()))


class _Replayer:
    def __init__(self, replay: Replay) -> None:
        self.replay, self.flow = replay, replay.flow.name
        self.plan: Plan = versions.check_flow(replay.definition)
        node = replayable(self.plan).get(replay.node)
        if node is None:
            raise Conflict("The node can no longer be replayed.")
        self.fields = fields_of(node)
        published = dict(nodes_in(versions.current_plan(self.flow))).get(replay.node)
        same_mapping = _mapping(published) == _mapping(node)
        self._engine = NodeReplayer(
            self.flow, self.plan, node, user_id=replay.created_by_id, same_mapping=same_mapping
        )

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
        task = decision.task
        return self._engine.prepare(str(task.run_id), task.step, task.input)

    async def _judge(self, task_id: int, decision: Decision | None, call: Call | None) -> JsonObject:
        if decision is None or call is None:
            return {"task": task_id, "verdict": "skipped"}
        answer, before = decision.final, decision.task.output
        shown = {"task": task_id, "input": _start(load(call.input))}
        shown |= {"answer": self._gist(answer), "before": self._gist(before)}
        held = (await in_thread(attachments_of, [task_id]))[task_id]
        now = await self._engine.execute(call, ReplayAttachments(str(decision.task.run_id), held))
        if isinstance(now, str):
            return shown | {"verdict": "failed", "now": now[:_LONGEST_SHOWN]}
        verdict = _VERDICTS[agrees(answer, before, self.fields), agrees(answer, now, self.fields)]
        return shown | {"verdict": verdict, "now": self._gist(now)}

    def _gist(self, output: JsonObject | None) -> str:
        return "" if output is None else _start({name: output[name] for name in self.fields.among(output)})


def _mapping(node: NodePlan | None) -> object:
    return node and node.review and (node.review.mapping, node.needs)


def _start(values: JsonObject) -> str:
    only = next(iter(values.values())) if len(values) == 1 else None
    text = only if isinstance(only, str) else dump(values)
    return text if len(text) <= _LONGEST_SHOWN else f"{text[:_LONGEST_SHOWN]}…"
