"""Takes erased runs out of the digests that are not yet sent, so that the other runs are still announced."""

from collections.abc import Collection, Set
from uuid import UUID

from django.conf import settings
from django.utils import translation

from engine import outbox
from engine.core.values import JsonObject
from engine.models import Message
from review.models import Task
from review.notices.alert_wording import alert_digest
from review.notices.models import Alert, Channel, Mention
from review.notices.notice import Notice, body_for
from review.notices.wording import digest

_UNSENT = [status for status in Message.Status if status != Message.Status.SENT]


def leave_out_of_digests(run_ids: Collection[UUID]) -> None:
    """Call it before deleting their tasks. It leaves a digest of nothing else for the erasure to delete."""
    channels = {channel.lane: channel for channel in Channel.objects.all()}
    task_ids = Task.objects.filter(run__in=run_ids).values_list("id", flat=True)
    # Deleting these waits for any worker that is writing a digest from them, so its digest is found below.
    Mention.objects.filter(channel__in=channels.values(), task_id__in=task_ids).delete()
    Alert.objects.filter(run__in=run_ids).delete()

    runs, tasks = set(map(str, run_ids)), set(task_ids)
    unsent = Message.objects.filter(status__in=_UNSENT, lane__in=channels, sources__isnull=False)
    for message in unsent.select_for_update().order_by("id"):
        channel, rest = channels[message.lane_id], _without(message.sources, runs, tasks)
        if rest != message.sources and any(rest.values()):
            with translation.override(settings.LANGUAGE_CODE):  # The site's language, and not the admin's.
                outbox.replace(message, body_for(channel, _digest_of(channel, rest)), sources=rest)


def _without(sources: JsonObject, runs: Set[str], tasks: Set[int]) -> JsonObject:
    if "alerts" in sources:
        return {"alerts": [alert for alert in sources["alerts"] if alert["run_id"] not in runs]}
    return {kind: [task for task in listed if task not in tasks] for kind, listed in sources.items()}


def _digest_of(channel: Channel, sources: JsonObject) -> Notice:
    if "alerts" in sources:
        return alert_digest([Alert(**facts) for facts in sources["alerts"]])
    return digest(channel.queue_id, sources["new"], sources["overdue"])
