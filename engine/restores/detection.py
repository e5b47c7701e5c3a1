"""Noticing that the database was restored, before anything that it has forgotten is done again."""

import logging

from django.db import transaction

from engine import audit_log
from engine.actors import SYSTEM
from engine.models import Upload
from engine.models.uploads import Stage
from engine.sql.database_identity import actual_identity, adopt_database, stored_identity
from engine.transitions.restoring import mark_restored
from engine.triggers.schedules import fire_due
from engine.uploads.starting import start_block

CHECK_SECONDS = 5
_log = logging.getLogger("toolsnode.runner")


def notice_restore() -> None:
    """Marks the runs if this database is a copy. Any number of processes may ask at once."""
    if stored_identity() == actual_identity():
        return
    with transaction.atomic():
        stored = stored_identity(lock=True)
        if stored is None:
            adopt_database()
        elif stored != actual_identity() and (marked := _adopt_and_mark_runs()):
            audit_log.record("database.restored", SYSTEM, runs=marked)
            _log.warning(
                "The database is a restored copy. %s runs may have gone further since it was made, so their "
                "`once` steps ask a person first. `toolsnode restore release` lets them go on.",
                marked,
            )


def declare_restore() -> int:
    """Marks the runs after a restore that cannot be noticed, as of a disk snapshot. Returns how many runs."""
    with transaction.atomic():
        stored_identity(lock=True)
        marked = _adopt_and_mark_runs()
        audit_log.record("database.restored", SYSTEM, runs=marked, declared=True)
    return marked


def _adopt_and_mark_runs() -> int:
    # The runs that schedules and files have yet to start may have been started after the backup too. They
    # are started now, so that they are marked with the rest.
    fire_due()
    for upload in Upload.objects.filter(stage=Stage.STARTING).only("stage"):
        while upload.stage == Stage.STARTING:
            upload = start_block(upload.id)
    adopt_database()
    return mark_restored()
