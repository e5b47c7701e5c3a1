import json
from argparse import ArgumentParser
from typing import Any

from django.conf import settings
from django.core.management import BaseCommand, CommandError

from toolsnode_site.operations.housekeeping import prune, prune_attachments


class Command(BaseCommand):
    help = "Deletes old ended runs and unused attachments. Tasks, decisions and the audit log are kept."
    requires_system_checks = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--days", type=int, help="keep the runs that ended within this many days")
        parser.add_argument("--dry-run", action="store_true", help="count them, and delete nothing")

    def handle(self, *args: Any, days: int | None, dry_run: bool, **options: Any) -> None:
        days = settings.TOOLSNODE_KEEP_RUNS_DAYS if days is None else days
        if days is None:
            raise CommandError("Say how long to keep runs: --days N, or TOOLSNODE_KEEP_RUNS_DAYS.")
        if days < 0:
            raise CommandError("--days must be 0 or more.")
        runs, attachments = prune(days, dry_run=dry_run), prune_attachments(days, dry_run=dry_run)
        self.stdout.write(json.dumps({"runs": runs, "attachments": attachments, "dry_run": dry_run}))
