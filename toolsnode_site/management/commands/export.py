from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.core.management import BaseCommand

from engine.core.errors import printable
from toolsnode_site.configuration.exporting import export_folder
from toolsnode_site.management.acting import acting_user, add_as_option


class Command(BaseCommand):
    help = "Writes flows, queues, triggers and notice channels as YAML files, without secrets."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("folder", type=Path)
        add_as_option(parser)

    def handle(self, *args: Any, folder: Path, actor: str | None, **options: Any) -> None:
        exported = export_folder(folder, by=acting_user(actor))
        for path in exported.written:
            self.stdout.write(printable(str(path)))
        for path in exported.without_address:
            self.stderr.write(
                printable(f"{path}: The address may be a secret, so it is left out."), style_func=str
            )
