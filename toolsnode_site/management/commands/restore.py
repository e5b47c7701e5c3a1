import json
from argparse import ArgumentParser
from typing import Any

from django.core.management import BaseCommand, CommandError

from engine.restores.detection import declare_restore, notice_restore
from engine.transitions.restoring import release_restored_runs, restored_runs
from toolsnode_site.management.acting import acting_user, add_as_option
from toolsnode_site.operations.database import moved_marker, refuse_moved_home


class Command(BaseCommand):
    help = "After a restore, the `once` steps of the runs in the backup ask a person before they are called."
    requires_system_checks = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        actions = parser.add_subparsers(dest="action", required=True)
        actions.add_parser("status", help="count the unfinished runs that ask first")
        actions.add_parser("declare", help="say that the database was restored, such as from a disk snapshot")
        add_as_option(actions.add_parser("release", help="let all their `once` steps be called"))

    def handle(self, *args: Any, action: str, **options: Any) -> None:
        if action == "declare":
            declare_restore()
            moved_marker().unlink(missing_ok=True)
        else:
            refuse_moved_home()
            notice_restore()
        if action != "release":
            self.stdout.write(json.dumps({"restored": restored_runs().count()}))
            return
        released, refused = release_restored_runs(user=acting_user(options["actor"]))
        self.stdout.write(json.dumps({"released": released}))
        if refused:
            raise CommandError(
                "\n".join(f"Run {run_id} was not released: {why}" for run_id, why in refused.items())
            )
