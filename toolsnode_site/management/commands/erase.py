import json
from argparse import ArgumentParser
from typing import Any
from uuid import UUID

from django.core.management import BaseCommand, CommandError

from engine.models import AuditEntry, Flow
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
        if subject == "":
            raise CommandError("The subject is empty. Nothing was erased.")
        # A command that is run in the wrong folder makes a new database, in which it would find no run.
        if not (Flow.objects.exists() or AuditEntry.objects.exists()):
            raise CommandError(
                "This database is empty, so nothing was erased. "
                "Give this command the server's TOOLSNODE_HOME or DATABASE_URL."
            )
        report = erase(
            run if subject is None else subject,
            user=acting_user(options["actor"]),
            dry_run=dry_run,
            vacuum=not options["no_vacuum"],
        )
        if report.refusals:
            raise Unfinished(report.refusals)
        self.stdout.write(json.dumps(report.as_json() | {"dry_run": dry_run}))
        for other in report.other_spellings:
            self.stderr.write(
                f"Case and spaces count. There are runs with the subject {other!r}: "
                "if that is the same person, erase it too."
            )
        if not (report.runs or report.other_spellings):
            self.stderr.write("No run was found. It may have been erased already, or be spelt differently.")
        if report.models:
            self.stderr.write(
                f"These models may have learned from the decisions: {', '.join(sorted(report.models))}. "
                "Retrain their sets, and promote the new models."
            )
