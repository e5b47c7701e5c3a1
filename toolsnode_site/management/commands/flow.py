import sys
from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.core.management import BaseCommand, CommandError

from engine.access import READ_FLOWS, require
from engine.core.errors import InvalidInput, printable
from engine.core.values import dump
from engine.flows.versions import check_flow, export_flow, publish_flow
from toolsnode_site.management.acting import acting_user, add_as_option


class Command(BaseCommand):
    help = "Validates, publishes or prints a flow's definition."

    def add_arguments(self, parser: ArgumentParser) -> None:
        actions = parser.add_subparsers(required=True, dest="action")
        check = actions.add_parser("check", help="report every fault of a definition")
        publish = actions.add_parser("import", help="publish a definition")
        export = actions.add_parser("export", help="print a flow's current definition as YAML")
        for each in (check, publish):
            each.add_argument("file", help="YAML or JSON; - for standard input")
        publish.add_argument("--note", default="", help="what changed in this version")
        export.add_argument("name")
        for each in (check, publish, export):
            add_as_option(each)

    def handle(self, *args: Any, action: str, actor: str | None, **options: Any) -> None:
        user = acting_user(actor)
        if action == "export":
            self.stdout.write(export_flow(printable(options["name"]), user=user))
            return
        file = options["file"]
        try:
            if action == "check":
                require(user, READ_FLOWS)
                check_flow(_read(file))
                self.stdout.write(f"{printable(file)} is valid.")
            else:
                version = publish_flow(_read(file), user=user, note=printable(options["note"]))
                self.stdout.write(dump({"name": version.flow.name, "version": version.number}))
        except InvalidInput as error:
            sys.exit("\n".join(f"{file}: {fault}" for fault in error.faults))


def _read(file: str) -> str:
    try:
        return (sys.stdin.buffer.read() if file == "-" else Path(file).read_bytes()).decode("utf-8-sig")
    except OSError as error:
        raise CommandError(f"Cannot read {file}: {error.strerror}.") from None
    except UnicodeDecodeError as error:
        raise CommandError(f"{file} is not UTF-8 text (byte {error.start}).") from None
