from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.core.management import BaseCommand

from engine.core.errors import printable
from toolsnode_site.configuration.applying import apply_folder
from toolsnode_site.management.acting import acting_user, add_as_option


class Command(BaseCommand):
    help = (
        "Makes flows, queues, triggers and notice channels match a folder's YAML files. It deletes nothing."
    )

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("folder", type=Path)
        parser.add_argument("--dry-run", action="store_true", help="print the difference, and change nothing")
        parser.add_argument("--note", default="", help="for new versions and the audit log, such as a commit")
        add_as_option(parser)

    def handle(self, *args: Any, folder: Path, dry_run: bool, note: str, **options: Any) -> None:
        user = acting_user(options["actor"])
        difference = apply_folder(folder, by=user, dry_run=dry_run, note=printable(note))
        for change in difference.changes:
            heading = f"{'change' if change.before else 'add'} {change.kind} {change.name}"
            self.stdout.write(printable("\n".join([heading, *change.lines(), "\n"])))
        remarks = [f"Warning: {each}" for each in difference.warnings]
        if difference.not_in_folder:
            remarks.append(f"Not in the folder, and left as they are: {', '.join(difference.not_in_folder)}.")
        verb = "would change" if dry_run else "changed"
        remarks.append(f"{len(difference.changes)} {verb}, {difference.unchanged} unchanged.")
        self.stderr.write("\n".join(remarks), style_func=str)
