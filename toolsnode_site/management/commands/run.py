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
from engine.models import Run
from engine.runs.serializing import whole_run_text
from engine.sql.leases import RunRange
from engine.transitions import start_run
from engine.uploads.results import rows_of
from toolsnode_site.management.acting import acting_user, add_as_option
from toolsnode_site.management.file_options import LAYOUT_OPTIONS, add_layout_options, options_of
from toolsnode_site.management.file_runs import await_rows, checked_upload, start_rows
from toolsnode_site.management.waiting import MOVING, Stuck, executing
from toolsnode_site.web.api.bodies import parse_object

_FILE_OPTIONS = (*LAYOUT_OPTIONS, "column", "decimal", "date_order", "read_totals", "skip_bad_rows", "again")
_UNHAPPY = (RunStatus.FAILED, RunStatus.CANCELLED)


class Command(BaseCommand):
    help = "Starts a run, or one for each row of a file, and prints each as a line of JSON."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("flow")
        source = parser.add_mutually_exclusive_group(required=True)
        source.add_argument("--input", metavar="JSON", help="the run's input, an object")
        source.add_argument("--file", metavar="ROWS", type=Path, help="CSV, TSV, Excel, JSON or JSON Lines")
        parser.add_argument("--wait", action="store_true", help="wait until each has ended or needs a person")
        parser.add_argument("--idempotency-key", metavar="KEY", help="with --input: start one run at most")
        add_as_option(parser)
        add = parser.add_argument_group("with --file").add_argument
        add_layout_options(add)
        add("--column", action="append", type=_match, metavar="FIELD=COLUMN", help="where a field is")
        add("--read-totals", action="store_true", help="read rows that are labelled as totals as data")
        add("--decimal", choices=[".", ","], metavar="MARK", help="the decimal mark: . or ,")
        add("--date-order", choices=["dmy", "mdy"], help="whether the day or the month comes first")
        add("--skip-bad-rows", action="store_true", help="report them, and start the others")
        add("--again", action="store_true", help="start a file that this flow has already run")

    def handle(self, *args: Any, flow: str, wait: bool, actor: str | None, **options: Any) -> None:
        user = acting_user(actor)
        if options["file"] is not None and options["idempotency_key"] is not None:
            raise CommandError("--idempotency-key goes with --input.", returncode=2)
        if options["file"] is not None:
            self._run_file(printable(flow), wait, user, options)
        elif stray := next(filter(options.get, _FILE_OPTIONS), None):
            raise CommandError(f"--{stray.replace('_', '-')} goes with --file.", returncode=2)
        else:
            self._run_one(printable(flow), wait, user, options["input"], options["idempotency_key"])

    def _run_one(self, flow: str, wait: bool, user: Actor, text: str, key: str | None) -> None:
        try:
            values = parse_object(text)
        except InvalidInput as error:
            raise CommandError(f"--input: {error}") from None
        run, _ = start_run(flow, values, user=user, idempotency_key=key)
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

    def _run_file(self, flow: str, wait: bool, user: Actor, given: dict[str, Any]) -> None:
        options = options_of(given, dict(given["column"] or ()), "decimal", "date_order", "read_totals")
        upload = checked_upload(
            flow,
            given["file"],
            options,
            skip_bad_rows=given["skip_bad_rows"],
            again=given["again"],
            user=user,
        )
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
        for line, _, run, _ in rows_of(upload):
            if run:
                self._print(whole_run_text(run, user, {"line": line}))
                unhappy += run.status in _UNHAPPY
        if stuck:
            raise stuck
        if wait and unhappy:
            raise CommandError(f"{unhappy:,} of {upload.good_rows:,} runs failed or were cancelled.")


def _match(text: str) -> tuple[str, str]:
    field, equals, column = printable(text).partition("=")
    if not (field and equals):
        raise ArgumentTypeError("write it as FIELD=COLUMN, such as text=Comment")
    return field, column
