"""Runs and steps as pages and the API show them."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from uuid import UUID

from django.db.models import F, Q, Value
from django.db.models.lookups import StartsWith

from engine import access
from engine.actors import Actor
from engine.core.definition.plan import NodePlan, Plan
from engine.core.definition.stand_ins import StandIn
from engine.core.errors import Fault, InvalidInput
from engine.core.scheduling.answers import retry_repeats
from engine.core.scheduling.step_state import Decided, Pause
from engine.core.scheduling.steps import RunState
from engine.core.scheduling.tree import Tree, TreeNode
from engine.core.states import ENDED, SETTLED, Reason, RunStatus, Source, StepStatus
from engine.core.values import JsonObject, dump, load, load_optional
from engine.flows import versions
from engine.models import Flow, Run, Step, Upload
from engine.runs.visibility import Visibility, visibilities, visibility_of
from engine.transitions.records import read_steps, step_from

_REJECTED = dump({"kind": "rejected"}).removesuffix("}")
"""How the stored error of a rejected run begins."""


class StepView:
    """One step, as one person may see it. Its values are parsed only when asked for."""

    def __init__(self, tree_node: TreeNode, status: StepStatus, visibility: Visibility, run: Run) -> None:
        self._run = run
        self.withheld = not visibility.shows(tree_node.step.name)
        step = visibility.step(tree_node)
        self._step, self._visibility = step, visibility
        self.name: str = step.name
        self.node: NodePlan = tree_node.node
        self.parent: str | None = tree_node.parent.step.name or None
        self.children: list[str] = [child.step.name for child in tree_node.children]
        self.status = status
        self.source: Source | None = step.source
        self.attempts: int = step.attempts + (
            step.status is StepStatus.RUNNING and not step.state.uses_fallback
        )
        self.fell_back = step.state.uses_fallback
        """Whether the fallback tool has taken over."""
        self.proposal: JsonObject | None = step.state.proposal
        pause = step.state.pause
        self.pause: Pause | None = pause if visibility.operator else _without_audit_details(pause)
        self.ticket: int | None = step.question[0] if step.question else None
        self.decision: Decided | None = step.state.decision
        self.asked_at: float | None = pause["at"] if pause else step.state.asked_at

    @property
    def not_called(self) -> bool:
        """Whether its result is a blank, which a test run gave in place of calling a tool."""
        use = self.node.fallback_use if self.source is Source.FALLBACK else self.node.use
        return bool(use and isinstance(use.tool, StandIn)) and self.source in (Source.TOOL, Source.FALLBACK)

    @cached_property
    def input(self) -> JsonObject | None:
        return load_optional(self._step.input)  # type: ignore[no-any-return]

    @property
    def output(self) -> JsonObject | None:
        return self._step.result

    @property
    def error(self) -> JsonObject | None:
        return self._visibility.error(load_optional(self._step.error))

    @property
    def errors(self) -> list[JsonObject | None]:
        """The errors of earlier attempts."""
        return [self._visibility.error(each) for each in self._step.state.earlier_errors]

    @cached_property
    def history(self) -> list[JsonObject]:
        """The results that reruns replaced, oldest first."""
        if not self._step.epoch or not (self.node.use or self._visibility._shows_whole(self.name)):
            return []
        rows = self._run.earlier_results.filter(step=self.name).order_by("id")
        return [
            each
            | {"error": self._visibility.error(each["error"])}
            | {key: _moment(each[key]) for key in ("finished_at", "replaced_at")}
            for each in (row.facts | load(row.content) for row in rows)
        ]

    @property
    def started_at(self) -> datetime | None:
        return _moment(self._step.started_at)

    @property
    def finished_at(self) -> datetime | None:
        return _moment(self._step.finished_at)

    @property
    def wake_at(self) -> datetime | None:
        return _moment(self._step.wake_at)


class RunView:
    def __init__(self, run: Run, tree: Tree, visibility: Visibility) -> None:
        self.run = visibility.run(run)
        self.withheld = not visibility.everything
        self.plan: Plan = tree.plan
        self._tree = tree
        tree_nodes = list(tree.root.within())
        statuses = _shown_statuses(tree_nodes, run.status in ENDED)
        self.steps = {
            tree_node.step.name: StepView(tree_node, statuses[tree_node], visibility, run)
            for tree_node in tree_nodes
        }

    def upstream(self, step: str) -> dict[str, JsonObject | None]:
        """Every ancestor's output by name, in the flow's order."""
        return {name: self.steps[name].output for name in self.plan.ancestors(step) if name in self.steps}

    def retry_repeats(self, step: str, *, new_input: bool) -> list[str]:
        return [
            tree_node.step.name for tree_node in retry_repeats(self._tree.by_name[step], new_input=new_input)
        ]

    def downstream(self, step: str) -> list[str]:
        tree_node = self._tree.by_name.get(step)
        names = {each.step.name for each in tree_node.downstream()} if tree_node else set()
        return [name for name in self.steps if name in names]


@dataclass(frozen=True)
class Page:
    items: list[Run]
    next: str | None
    withheld: set[UUID]
    """The runs of which the user may see only a part."""


def read_run(run: Run, user: Actor) -> RunView:
    """What the user may see of the run. Its steps are read after the run, so they are never behind it."""
    plan = versions.plan_of(run.version_id, run.pins)
    state = RunState(id=str(run.id), input="{}", status=RunStatus(run.status))
    try:
        tree = Tree(plan, state, map(step_from, read_steps([run.id])[state.id] if run.revision else ()))
    except (ValueError, KeyError, TypeError, InvalidInput):
        tree = Tree(plan, state)  # The run is shown without steps, and its error says that it is corrupt.
    return RunView(run, tree, visibility_of(user, run))


def upstreams(wanted: Sequence[tuple[Run, str]]) -> list[dict[str, JsonObject | None]]:
    """`RunView.upstream` for steps of many runs, in one query that reads only the ancestors."""
    ancestors = [versions.plan_of(run.version_id, run.pins).ancestors(step) for run, step in wanted]
    rows = Step.objects.filter(
        run_id__in={run.id for run, _ in wanted}, name__in={name for names in ancestors for name in names}
    )
    outputs = {
        (run_id, name): output for run_id, name, output in rows.values_list("run_id", "name", "output")
    }
    return [
        {name: outputs.get((run.id, name)) for name in names}
        for (run, _), names in zip(wanted, ancestors, strict=True)
    ]


def rejected_runs() -> Q:
    return Q(status=RunStatus.FAILED.value) & Q(StartsWith(F("error"), Value(_REJECTED)))


def list_runs(
    user: Actor,
    *,
    flow: str | None = None,
    status: str | None = None,
    rejected: bool | None = None,
    file: Upload | None = None,
    cursor: str | None = None,
    limit: int = 50,
) -> Page:
    """The user's readable runs, newest first, each with only what the user may see of it."""
    runs = access.readable_runs(user).defer("shared_data").order_by("-id")
    if flow:
        # Filtering by the flow's id, not by its name, lets the database use the index on flow and id.
        flow_id = (
            Flow.objects.filter(name=flow).values_list("id", flat=True).first()
            if flow.isprintable()
            else None
        )
        runs = runs.filter(flow_id=flow_id) if flow_id else runs.none()
    if status:
        if status not in tuple(RunStatus):
            raise InvalidInput(Fault(("status",), f"It must be one of {', '.join(RunStatus)}."))
        runs = runs.filter(status=status)
    if rejected is not None:
        access.require(user, access.READ_RUNS)  # It would tell a reviewer of another queue's decision.
        runs = runs.filter(rejected_runs() if rejected else ~rejected_runs())
    if file:
        runs = runs.filter(id__gte=file.run_id(0), id__lt=file.run_id(file.good_rows))
    if cursor:
        try:
            runs = runs.filter(id__lt=UUID(cursor))
        except ValueError:
            raise InvalidInput(Fault(("cursor",), "It is not the `next` of an earlier page.")) from None
    found = list(runs[: limit + 1])
    shown = list(zip(found[:limit], visibilities(user, found[:limit], items=False), strict=True))
    return Page(
        items=[visibility.run(run) for run, visibility in shown],
        next=str(found[limit - 1].id) if len(found) > limit else None,
        withheld={run.id for run, visibility in shown if not visibility.everything},
    )


def page_json(page: Page) -> JsonObject:
    return {"items": [_summary_json(run, run.id in page.withheld) for run in page.items], "next": page.next}


def run_json(run: Run, user: Actor) -> JsonObject:
    """The run and its steps, as the user may see them."""
    view = read_run(run, user)
    shown = {name: _step_json(step) for name, step in view.steps.items()}
    return _summary_json(view.run, view.withheld) | {"steps": shown}


def _summary_json(run: Run, withheld: bool) -> JsonObject:
    flow, version = versions.label_of(run.version_id)
    return {
        "id": str(run.id),
        "flow": flow,
        "version": version,
        "status": run.status,
        "input": run.input,
        "output": run.output,
        "error": run.error,
        "created_at": _iso(run.created_at),
        "finished_at": _iso(run.finished_at),
        "withheld": withheld,
    }


def _without_audit_details(pause: Pause | None) -> Pause | None:
    """Hides whether the step was drawn for an audit, which would bias its reviewer."""
    if pause is None:
        return None
    shown = pause.copy()
    shown.pop("drawn", None)
    shown.pop("passable", None)
    shown["reason"] = Reason.CHECK.value if pause.get("neutral") else pause["reason"]
    return shown


def _step_json(step: StepView) -> JsonObject:
    return {
        "status": step.status,
        "withheld": step.withheld,
        "input": step.input,
        "output": step.output,
        "source": step.source,
        "attempts": step.attempts,
        "error": step.error,
        "proposal": step.proposal,
        "reused_from": step.decision.get("reused_from") if step.decision else None,
        "started_at": _iso(step.started_at),
        "finished_at": _iso(step.finished_at),
        "history": [
            each | {key: _iso(each[key]) for key in ("finished_at", "replaced_at")} for each in step.history
        ],
    }


def _shown_statuses(tree_nodes: list[TreeNode], ended: bool) -> dict[TreeNode, StepStatus]:
    """The status to show for each step. A pending step of an ended run, for example, shows as cancelled."""
    shown: dict[TreeNode, StepStatus] = {}
    for tree_node in reversed(tree_nodes):  # Children before their containers.
        status = tree_node.step.status
        if tree_node.step.state.is_stale and status in SETTLED:
            status = StepStatus.CANCELLED if ended else StepStatus.PENDING
        elif status is StepStatus.PENDING and (
            ended or tree_node.parent.step.status in (*SETTLED, StepStatus.WAITING)
        ):
            status = StepStatus.CANCELLED
        elif tree_node.is_open:
            inner = {shown[child] for child in tree_node.children}
            if StepStatus.WAITING in inner and StepStatus.RUNNING not in inner:
                status = StepStatus.WAITING
        shown[tree_node] = status
    return shown


def _moment(seconds: float | None) -> datetime | None:
    return None if seconds is None else datetime.fromtimestamp(seconds, UTC)


def _iso(moment: datetime | None) -> str | None:
    return moment.isoformat(timespec="microseconds") if moment else None
