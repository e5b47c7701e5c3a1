"""Deletes the outgoing messages that tell of runs, whether or not they have been sent."""

import re
from collections.abc import Collection
from uuid import UUID

from django.db.models import TextField
from django.db.models.functions import Cast

from engine.attachments.readers import in_pages
from engine.models import Message

_ID_OR_LINK = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|/[a-z]+/[0-9]+/")


def erase_messages(run_ids: Collection[UUID], task_paths: Collection[str]) -> dict[int, bool]:
    """Returns whether each had been sent, by id.

    Notices are read through. Their number depends on the channels and on how long the outbox keeps them,
    and not on the runs.
    """
    wanted = {*map(str, run_ids), *task_paths}
    found = dict(Message.objects.filter(run__in=run_ids).values_list("id", "status"))
    notices = Message.objects.filter(run=None).values_list("id", "status", Cast("body", TextField()))
    for id, status, body in notices.iterator(200):
        if not wanted.isdisjoint(_ID_OR_LINK.findall(body)):
            found[id] = status
    for page in in_pages(found):
        Message.objects.filter(id__in=page).delete()
    return {id: status == Message.Status.SENT for id, status in found.items()}
