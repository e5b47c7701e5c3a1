"""Starting and stopping replays, which run a draft's node on inputs that people have already decided."""

from datetime import timedelta
from itertools import islice

from django.utils import timezone
from django.utils.translation import gettext as _

from engine import access
from engine.actors import SYSTEM, Actor, user_of
from engine.core.definition.plan import NodePlan, Plan
from engine.core.errors import Conflict, Fault, InvalidInput, NotFound, unknown
from engine.core.scheduling.paths import nodes_in
from engine.flows import versions
from engine.models import FlowDraft
from engine.runs import replayed_use
from review.learning.models import UNFINISHED, JobStatus, Replay
from review.quality.labels import labels

USUAL_SIZE, LARGEST_SIZE = 100, 500

_MOST_WAITING = 10
_KEPT = timedelta(days=7)


def draft_of(flow: str) -> tuple[Plan, FlowDraft | None]:
    """The flow as its saved draft has it, or else as it is published. `InvalidInput` if that has faults."""
    draft = FlowDraft.objects.filter(flow=versions.current_ids(flow)[0]).first()
    return versions.check_flow(
        draft.source if draft else versions.export_flow(flow, user=SYSTEM), name=flow
    ), draft


def replayable(plan: Plan) -> dict[str, NodePlan]:
    return {path: node for path, node in nodes_in(plan) if replayed_use(node)}


def start_replay(flow: str, node: str, size: int = USUAL_SIZE, *, user: Actor) -> Replay:
    """Queues a replay of the node's newest decisions."""
    access.require(user, access.PUBLISH_FLOWS)
    plan = draft_of(flow)[0]
    if node not in (nodes := dict(nodes_in(plan))):
        raise InvalidInput(Fault((), unknown("node", node, nodes)))
    if node not in replayable(plan):
        raise InvalidInput(Fault((), _("Only a tool whose effect is none can be replayed.")))
    if not 1 <= size <= LARGEST_SIZE:
        raise InvalidInput(Fault((), _("A replay takes from 1 to %d decisions.") % LARGEST_SIZE))
    tasks = [label.task_id for label in islice(labels(flow, node, drawn=None, newest_first=True), size)]
    if not tasks:
        raise Conflict(_("Nobody has decided a task of this node yet."))
    if Replay.objects.filter(status__in=UNFINISHED).count() >= _MOST_WAITING:
        raise Conflict(_("%d replays are waiting already. Try again when one has ended.") % _MOST_WAITING)
    flow_id = versions.current_ids(flow)[0]
    return Replay.objects.create(
        flow_id=flow_id, node=node, definition=plan.definition, tasks=tasks, created_by=user_of(user)
    )


def find_replay(replay_id: int, *, user: Actor) -> Replay:
    access.require(user, access.PUBLISH_FLOWS)
    if found := Replay.objects.filter(id=replay_id).select_related("flow").first():
        return found
    raise NotFound(f"There is no replay {replay_id}.")


def stop_replay(replay: Replay) -> None:
    """The calls that are under way finish, and no more are made."""
    Replay.objects.filter(id=replay.pk, status__in=UNFINISHED).update(
        status=JobStatus.FAILED, error=_("It was stopped."), turn=None, finished_at=timezone.now()
    )


def remove_old() -> None:
    Replay.objects.filter(finished_at__lt=timezone.now() - _KEPT).delete()
