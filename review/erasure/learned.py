"""What was learned from the tasks that are being erased."""

from collections import defaultdict
from datetime import datetime

from django.db.models import QuerySet

from engine.erasure import remove_vectors
from engine.models import TrainedModel
from review.learning.models import JobStatus, Replay, Retraining
from review.learning.training_labels import published_nodes
from review.models import Task
from review.quality.fingerprints import example_set
from review.quality.labels import judgements


def erase_learned(tasks: QuerySet[Task]) -> set[str]:
    """Call it before deleting the tasks. Returns the models that may have been trained on their decisions."""
    _delete_replays(tasks)
    first_decided = _sets_taught(tasks)
    # One that is under way has read the decisions. This makes it drop its model, and start again.
    Retraining.objects.filter(example_set__name__in=first_decided, status=JobStatus.RUNNING).update(
        status=JobStatus.QUEUED, turn=None, leased_until=None
    )
    trained = TrainedModel.objects.filter(decisions__gt=0).select_related("example_set").defer("arrays")
    return {
        str(model)
        for name, at in first_decided.items()
        for model in trained.filter(example_set__name=name, trained_at__gte=at)
    }


def _delete_replays(tasks: QuerySet[Task]) -> None:
    """A replay goes whole, since one that is under way would write its results again."""
    flows = dict(tasks.values_list("id", "flow"))
    replays = Replay.objects.filter(flow__in=set(flows.values())).values_list("id", "tasks")
    Replay.objects.filter(id__in=[id for id, asked in replays if flows.keys() & asked]).only("id").delete()


def _sets_taught(tasks: QuerySet[Task]) -> dict[str, datetime]:
    """When each example set could first learn from these tasks. It removes the vectors of their texts."""
    judged = judgements().filter(task__in=tasks, task__drawn=False)
    flows = set(tasks.values_list("flow__name", flat=True))
    sets = {(flow, path): example_set(node) for each in flows for flow, path, node in published_nodes(each)}
    times: dict[str, list[datetime]] = defaultdict(list)
    texts = set()
    for decision in judged.select_related("task", "flow").defer("input", "output").iterator(20):
        task = decision.task
        # The proposal names the set that the node had then, which may not be its set now.
        name, at_sign, number = str((task.output or {}).get("model")).rpartition("@")
        for each in {sets.get((decision.flow.name, task.node)), at_sign and number.isdigit() and name}:
            if each and each.isprintable():
                times[each].append(decision.created_at)
        if isinstance(text := (task.input or {}).get("text"), str):
            texts.add(text)
    remove_vectors(texts)
    return {name: min(each) for name, each in times.items()}
