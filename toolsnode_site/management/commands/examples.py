import time
from argparse import ArgumentParser
from pathlib import Path
from typing import IO, Any

from django.core.management import BaseCommand, CommandError

from engine.actors import SYSTEM
from engine.classifier import Imported, import_documents, import_examples
from engine.classifier.document_files import in_folder, lists_documents, read_documents
from engine.classifier.example_files import read_examples
from engine.classifier.retention import promote
from engine.core.errors import InvalidInput, printable
from engine.core.values import dump
from engine.models import ExampleSet, TrainedModel
from engine.tabular import Layout
from review.learning.retraining import request_retraining, retrain_queued
from toolsnode_site.management.file_options import add_layout_options, options_of, reading_lines, with_flags


class Command(BaseCommand):
    help = "Load a set of labelled examples for `classify` or `extract`, retrain it, or promote a model."

    def add_arguments(self, parser: ArgumentParser) -> None:
        actions = parser.add_subparsers(dest="action", required=True)
        load = actions.add_parser("import", help="replace a set's examples with a file's rows")
        load.add_argument("name", metavar="NAME")
        load.add_argument("file", metavar="FILE", type=Path, help="CSV, TSV, Excel, JSON or JSON Lines")
        add_layout_options(load.add_argument)
        load.add_argument("--text-column", default="text", metavar="COLUMN")
        load.add_argument("--label-column", default="label", metavar="COLUMN")
        load.add_argument("--document-column", metavar="COLUMN", help="of paths, relative to the file")
        load.add_argument("--features", choices=ExampleSet.Features.values, help="at first, tfidf")
        retrain = actions.add_parser("retrain", help="train a candidate from the examples and decisions")
        retrain.add_argument("name", metavar="NAME")
        serve = actions.add_parser("promote", help="make a model the set's current one, with no certificate")
        serve.add_argument("name", metavar="NAME")
        serve.add_argument("model", metavar="VERSION", type=int)

    def handle(self, *args: Any, action: str, name: str, **options: Any) -> None:
        if action == "import":
            self._import(name, **options)
        elif action == "retrain":
            self._retrain(name)
        else:
            promote(name, options["model"], user=SYSTEM)
            self.stdout.write(dump({"name": name, "version": options["model"]}))

    def _retrain(self, name: str) -> None:
        """Trains here, unless a worker gets there first."""
        job = request_retraining(name, user=SYSTEM)
        while job.is_unfinished:
            time.sleep(0.2)
            retrain_queued()
            job.refresh_from_db()
        if job.error:
            raise CommandError(job.error)
        self._report(job.example_set.versions.defer("arrays").get(number=job.model or 0), job.trained)

    def _import(self, name: str, *, file: Path, **options: Any) -> None:
        layout = Layout()
        try:
            with file.open("rb") as opened:
                imported = _import_from(opened, name, file, options, layout)
        except OSError as error:
            raise CommandError(printable(f"{file} cannot be read: {error.strerror}.")) from None
        except InvalidInput as error:
            faults = with_flags(error.faults, "--text-column, --label-column, --document-column")
            raise CommandError(printable(f"{file} was not imported.\n{faults}")) from None
        finally:
            for line in reading_lines(layout):
                self.stderr.write(line, str)
        for label, spelling in imported.respelled.items():
            self.stderr.write(f"The label {label!r} was read as {spelling!r}.")
        if imported.warning:
            self.stderr.write(imported.warning)
        self._report(imported.model, imported.trained)

    def _report(self, model: TrainedModel, trained: bool) -> None:
        summary: dict[str, Any] = {
            "name": model.example_set.name,
            "version": model.number,
            "trained": trained,
            "examples": model.rows,
            "decisions": model.decisions,
        }
        if model.documents:
            summary["fields"] = list(model.label_counts)
        else:
            summary["labels"] = len(model.label_counts)
        summary["accuracy"] = model.accuracy and round(model.accuracy, 3)
        self.stdout.write(dump(summary))


def _import_from(opened: IO[bytes], name: str, file: Path, given: dict[str, Any], layout: Layout) -> Imported:
    columns = {"text": given["text_column"], "label": given["label_column"]}
    options = options_of(given, columns | {"document": given["document_column"] or "document"})
    held = ExampleSet.objects.filter(name=name, kind=ExampleSet.Kind.DOCUMENTS).exists()
    if not (given["document_column"] or lists_documents(opened, file.name, options, if_both=held)):
        rows = read_examples(opened, file.name, options_of(given, columns), layout)
        return import_examples(name, rows, given["features"])
    if given["features"]:
        raise CommandError("--features is for texts, and this file lists documents.")
    return import_documents(name, read_documents(opened, file.name, in_folder(file.parent), options, layout))
