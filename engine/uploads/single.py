"""One run, started by hand. Its documents count as started for its flow, just as those of a batch do."""

from collections.abc import Callable
from contextlib import nullcontext

from django.db import transaction

from engine.actors import Actor
from engine.attachments import check_references
from engine.core.values import JsonObject
from engine.models import Run, StartedFile
from engine.transitions import start_run
from engine.uploads.repeats import AlreadyStarted, lock_starts, record_documents


def start_noting_documents(
    flow: str,
    input: JsonObject,
    *,
    user: Actor,
    idempotency_key: str | None,
    may_repeat: Callable[[StartedFile], bool],
) -> Run:
    """`AlreadyStarted` if the flow has run one of the documents, unless `may_repeat` that newest start."""
    documents = check_references(user, input, "input")
    with transaction.atomic() if documents else nullcontext():
        run, is_new = start_run(flow, input, user=user, idempotency_key=idempotency_key)
        if is_new and documents:
            lock_starts(run.flow_id)
            same = StartedFile.objects.filter(bytes_digest__in=[each.sha256 for each in documents])
            if (earlier := same.filter(flow=run.flow_id).order_by("id").last()) and not may_repeat(earlier):
                raise AlreadyStarted(earlier)
            record_documents(run.flow_id, [(run.id, each) for each in documents])
    return run
