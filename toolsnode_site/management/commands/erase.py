import json
from argparse import ArgumentParser
from typing import Any
from uuid import UUID

from django.core.management import BaseCommand

from review.erasure import erase
from review.erasure.erasing import Unfinished
from toolsnode_site.management.acting import acting_user, add_as_option


class Command(BaseCommand):
    help = "Removes the content of a subject's runs, or of one run, wherever it was copied. There is no undo."
    requires_system_checks = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        target = parser.add_mutually_exclusive_group(required=True)
        target.add_argument("--subject", help="erase every run that has or had this subject")
        target.add_argument("--run", type=UUID, metavar="ID", help="erase this run, even if it was pruned")
        parser.add_argument("--dry-run", action="store_true", help="say what would go, and change nothing")
        parser.add_argument(
            "--no-vacuum",
            action="store_true",
            help="in embedded mode, leave rewriting the database file to a later erasure",
        )
        add_as_option(parser)

    def handle(self, *args: Any, subject: str | None, run: UUID, dry_run: bool, **options: Any) -> None:
        report = erase(
            run if subject is None else subject,
            user=acting_user(options["actor"]),
            dry_run=dry_run,
            vacuum=not options["no_vacuum"],
        )
        if report.refusals:
            raise Unfinished(report.refusals)
        self.stdout.write(json.dumps(report.as_json() | {"dry_run": dry_run}))
        if not report.runs:
            self.stderr.write("No run was found. It may have been erased already.")
        if report.models:
            self.stderr.write(
                f"These models may have learned from the decisions: {', '.join(sorted(report.models))}. "
                "Retrain their sets, and promote the new models."
            )
