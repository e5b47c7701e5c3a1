"""Has workers read their runs again, after a change to something that is read along with a run."""

from functools import partial

from django.db import connection, transaction
from django.db.models import F, Q

from engine.models import Run


def reread_runs(which: Q) -> None:
    """Call it in the transaction that makes the change. No worker can then write from outdated data.

    A worker's write is refused once the run's revision has changed, and it then reads the run again.
    """
    active = Run.objects.filter(which, due_at__isnull=False)
    active.filter(lease__isnull=False).update(revision=F("revision") + 1)
    if connection.vendor == "postgresql":  # There, a worker can lease a run while this transaction is open.
        transaction.on_commit(partial(active.update, revision=F("revision") + 1))
