from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.core.management import BaseCommand, CommandError

from engine.classifier import import_examples, read_examples
from engine.core.errors import InvalidInput, printable
from engine.core.values import dump
from engine.files import Options


class Command(BaseCommand):
    help = "Load a set of labelled examples for `classify`, and train its model."

    def add_arguments(self, parser: ArgumentParser) -> None:
        actions = parser.add_subparsers(dest="action", required=True)
        load = actions.add_parser("import", help="replace a set's examples with a file's rows")
        load.add_argument("name", metavar="NAME")
        load.add_argument("file", metavar="FILE", type=Path, help="CSV, TSV, Excel, JSON or JSON Lines")
        load.add_argument("--encoding", help="if the file is not UTF-8, such as cp1252 or gb18030")
        load.add_argument("--text-column", default="text", metavar="COLUMN")
        load.add_argument("--label-column", default="label", metavar="COLUMN")

    def handle(self, *args: Any, name: str, file: Path, **options: Any) -> None:
        columns = {"text": options["text_column"], "label": options["label_column"]}
        try:
            with file.open("rb") as opened:
                rows = read_examples(
                    opened, file.name, Options(encoding=options["encoding"], columns=columns)
                )
        except OSError as error:
            raise CommandError(printable(f"{file} cannot be read: {error.strerror}.")) from None
        except InvalidInput as error:
            raise CommandError(printable(f"{file} was not imported.\n{error}")) from None
        imported = import_examples(name, rows)
        for label, spelling in imported.respelled.items():
            self.stderr.write(f"The label {label!r} was read as {spelling!r}.")
        model = imported.model
        summary = {
            "name": name,
            "version": model.number,
            "trained": imported.trained,
            "examples": sum(model.label_counts.values()),
            "labels": len(model.label_counts),
            "accuracy": model.accuracy and round(model.accuracy, 3),
        }
        self.stdout.write(dump(summary))
