import time
from argparse import ArgumentParser, ArgumentTypeError
from collections.abc import Iterable
from pathlib import Path
from typing import Any
from uuid import UUID

from django.core.management import BaseCommand, CommandError

from engine.actors import Actor
from engine.core.errors import InvalidInput, printable
from engine.core.states import RunStatus
from engine.core.values import JsonObject
from engine.models import Run, StartedFile, Upload
from engine.runs.serializing import whole_run_text
from engine.sql.leases import RunRange
from engine.uploads.repeats import AlreadyStarted
from engine.uploads.results import rows_of
from engine.uploads.single import start_noting_documents
from toolsnode_site.management.acting import acting_user, add_as_option
from toolsnode_site.management.attaching import Attaching, field_and_path
from toolsnode_site.management.file_options import LAYOUT_OPTIONS, add_layout_options, options_of
from toolsnode_site.management.file_runs import await_rows, checked_folder, checked_upload, start_rows
from toolsnode_site.management.waiting import MOVING, Stuck, executing
from toolsnode_site.web.api.bodies import parse_object

_FILE_OPTIONS = (*LAYOUT_OPTIONS, "column", "decimal", "date_order", "read_totals")
_BATCH_OPTIONS = ("skip_bad_rows", "again")
_UNHAPPY = (RunStatus.FAILED, RunStatus.CANCELLED)


class Command(BaseCommand):
    help = (
        "Starts a run, or one for each row of a file or file of a folder, and prints each as a line of JSON."
    )

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("flow")
        source = parser.add_mutually_exclusive_group()
        source.add_argument("--input", metavar="JSON", help="the run's input, an object")
        source.add_argument("--file", metavar="ROWS", type=Path, help="CSV, TSV, Excel, JSON or JSON Lines")
        parser.add_argument(
            "--attach",
            action="append",
            default=[],
            type=field_and_path,
            metavar="FIELD=PATH",
            help="a file for that field; a folder starts a run for each of its files",
        )
        parser.add_argument("--wait", action="store_true", help="wait until each has ended or needs a person")
        parser.add_argument("--idempotency-key", metavar="KEY", help="for one run: start it once at most")
        add_as_option(parser)
        add = parser.add_argument_group("with --file").add_argument
        add_layout_options(add)
        add("--column", action="append", type=_match, metavar="FIELD=COLUMN", help="where a field is")
        add("--read-totals", action="store_true", help="read rows that are labelled as totals as data")
        add("--decimal", choices=[".", ","], metavar="MARK", help="the decimal mark: . or ,")
        add("--date-order", choices=["dmy", "mdy"], help="whether the day or the month comes first")
        add = parser.add_argument_group("with --file or a folder").add_argument
        add("--skip-bad-rows", action="store_true", help="report them, and start the others")
        add("--again", action="store_true", help="start a file that this flow has already run")

    def handle(self, *args: Any, flow: str, wait: bool, actor: str | None, **options: Any) -> None:
        user, flow, file, key = (
            acting_user(actor),
            printable(flow),
            options["file"],
            options["idempotency_key"],
        )
        if file is None and options["input"] is None and not options["attach"]:
            raise CommandError("Give --input, --file or --attach.", returncode=2)
        try:
            values = {} if options["input"] is None else parse_object(options["input"])
        except InvalidInput as error:
            raise CommandError(f"--input: {error}") from None
        attaching = Attaching(flow, options["attach"], values, user)
        _check_options(options, has_folder=bool(attaching.folder))
        values |= attaching.references(key)
        batch: dict[str, Any] = {
            "shared": values,
            "user": user,
            **{name: options[name] for name in _BATCH_OPTIONS},
        }
        if attaching.folder:
            self._run_rows(checked_folder(flow, *attaching.folder, **batch), wait, user)
        elif file is not None:
            reading = options_of(
                options, dict(options["column"] or ()), "decimal", "date_order", "read_totals"
            )
            self._run_rows(checked_upload(flow, file, reading, **batch), wait, user)
        else:
            self._run_one(flow, wait, user, values, key)

    def _run_one(self, flow: str, wait: bool, user: Actor, values: JsonObject, key: str | None) -> None:
        def may_repeat(earlier: StartedFile) -> bool:
            self.stderr.write(f"{AlreadyStarted(earlier)} It starts once more.", str)
            return True

        run = start_noting_documents(flow, values, user=user, idempotency_key=key, may_repeat=may_repeat)
        stuck = None
        if wait:
            try:
                self._await(run.id)
            except Stuck as error:
                stuck = error
            run = Run.objects.get(id=run.id)
        self._print(whole_run_text(run, user))
        if stuck:
            raise stuck
        if wait and run.status in _UNHAPPY:
            raise CommandError(f"The run ended as {run.status}.")

    def _print(self, pieces: Iterable[str]) -> None:
        for piece in pieces:
            self.stdout.write(piece, ending="")
        self.stdout.write("")

    def _await(self, run_id: UUID) -> None:
        moving = Run.objects.filter(id=run_id, status__in=MOVING)
        with executing(RunRange(run_id, run_id), f"Run {run_id} is still queued.") as idle:
            began = time.monotonic()
            while moving.exists():
                if reason := idle():
                    self.stderr.write(reason, str)
                time.sleep(min(0.01 + (time.monotonic() - began) / 10, 0.5))

    def _run_rows(self, upload: Upload, wait: bool, user: Actor) -> None:
        self.stderr.write(f"The runs go on if this is interrupted. Their page is /files/{upload.id}/", str)
        upload = start_rows(upload)
        stuck, unhappy = None, 0
        if wait:
            own = RunRange(upload.run_id(0), upload.run_id(upload.good_rows - 1))
            try:
                with executing(own, "Runs are still queued.") as idle:
                    await_rows(upload, idle)
            except Stuck as error:
                stuck = error
        for _, run, _, names in rows_of(upload):
            if run:
                self._print(whole_run_text(run, user, names))
                unhappy += run.status in _UNHAPPY
        if stuck:
            raise stuck
        if wait and unhappy:
            raise CommandError(f"{unhappy:,} of {upload.good_rows:,} runs failed or were cancelled.")


def _check_options(options: dict[str, Any], *, has_folder: bool) -> None:
    has_rows = options["file"] is not None
    if has_rows and has_folder:
        raise CommandError("--attach takes files with --file, and no folder.", returncode=2)
    if (has_rows or has_folder) and options["idempotency_key"] is not None:
        raise CommandError("--idempotency-key goes with --input or --attach, for one run.", returncode=2)
    if not has_rows and (stray := next(filter(options.get, _FILE_OPTIONS), None)):
        raise CommandError(f"--{stray.replace('_', '-')} goes with --file.", returncode=2)
    if not (has_rows or has_folder) and (stray := next(filter(options.get, _BATCH_OPTIONS), None)):
        raise CommandError(f"--{stray.replace('_', '-')} goes with --file or a folder.", returncode=2)


def _match(text: str) -> tuple[str, str]:
    field, equals, column = printable(text).partition("=")
    if not (field and equals):
        raise ArgumentTypeError("write it as FIELD=COLUMN, such as text=Comment")
    return field, column
