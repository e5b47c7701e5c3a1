import signal
import time
from argparse import ArgumentParser, ArgumentTypeError
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from django.conf import settings
from django.core.management import BaseCommand, CommandError

from engine.access import sees_tracebacks
from engine.core.errors import InvalidInput, printable
from engine.core.states import RunStatus
from engine.core.values import dump
from engine.files import Options
from engine.models import Run
from engine.reading import run_json
from engine.runner import start_embedded
from engine.transitions import start_run
from engine.uploads.results import rows_of
from engine.workers import crew
from toolsnode_site.api.bodies import parse_object
from toolsnode_site.management.acting import acting_user, add_as_option
from toolsnode_site.management.file_runs import await_rows, checked_upload, start_rows

PATIENCE_SECONDS = 5
_FILE_OPTIONS = ("encoding", "column", "decimal", "date_order", "skip_bad_rows")
_UNHAPPY = (RunStatus.FAILED, RunStatus.CANCELLED)


class Command(BaseCommand):
    help = "Starts a run, or one for each row of a file, and prints each as a line of JSON."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("flow")
        source = parser.add_mutually_exclusive_group(required=True)
        source.add_argument("--input", metavar="JSON", help="the run's input, an object")
        source.add_argument("--file", metavar="ROWS", type=Path, help="CSV, TSV, Excel, JSON or JSON Lines")
        parser.add_argument("--wait", action="store_true", help="wait until each has ended or needs a person")
        add_as_option(parser)
        add = parser.add_argument_group("with --file").add_argument
        add("--encoding", help="if the file is not UTF-8, such as cp1252 or gb18030")
        add("--column", action="append", type=_match, metavar="FIELD=COLUMN", help="where a field is")
        add("--decimal", choices=[".", ","], metavar="MARK", help="the decimal mark: . or ,")
        add("--date-order", choices=["dmy", "mdy"], help="whether the day or the month comes first")
        add("--skip-bad-rows", action="store_true", help="report them, and start the others")

    def handle(self, *args: Any, flow: str, wait: bool, actor: str | None, **options: Any) -> None:
        user = acting_user(actor)
        if options["file"] is not None:
            self._run_file(printable(flow), wait, user, options)
        elif stray := next(filter(options.get, _FILE_OPTIONS), None):
            raise CommandError(f"--{stray.replace('_', '-')} goes with --file.", returncode=2)
        else:
            self._run_one(printable(flow), wait, user, options["input"])

    def _run_one(self, flow: str, wait: bool, user: Any, text: str) -> None:
        try:
            values = parse_object(text)
        except InvalidInput as error:
            raise CommandError(f"--input: {error}") from None
        run, _ = start_run(flow, values, user=user)
        if wait:
            moving = Run.objects.filter(id=run.id, status__in=(RunStatus.QUEUED, RunStatus.RUNNING))
            with _executing(f"Run {run.id} is still queued.") as idle:
                began = time.monotonic()
                while moving.exists():
                    if reason := idle():
                        self.stderr.write(reason, str)
                    time.sleep(min(0.01 + (time.monotonic() - began) / 10, 0.5))
            run = Run.objects.get(id=run.id)
        self.stdout.write(dump(run_json(run, steps=True, tracebacks=sees_tracebacks(user))))
        if wait and run.status in _UNHAPPY:
            raise CommandError(f"The run ended as {run.status}.")

    def _run_file(self, flow: str, wait: bool, user: Any, given: dict[str, Any]) -> None:
        spellings: dict[str, Any] = {
            key: given[key] and printable(given[key]) for key in ("encoding", "decimal", "date_order")
        }
        options = Options(columns=dict(given["column"] or ()), **spellings)
        upload = checked_upload(flow, given["file"], options, skip_bad_rows=given["skip_bad_rows"], user=user)
        self.stderr.write(f"The runs go on if this is interrupted. Their page is /files/{upload.id}/", str)
        upload = start_rows(upload)
        if wait:
            with _executing("The runs are still queued.") as idle:
                await_rows(upload, idle)
        unhappy, tracebacks = 0, sees_tracebacks(user)
        for line, _, run in rows_of(upload):
            if run:
                self.stdout.write(dump(run_json(run, steps=True, tracebacks=tracebacks) | {"line": line}))
                unhappy += run.status in _UNHAPPY
        if wait and unhappy:
            raise CommandError(f"{unhappy:,} of {upload.good_rows:,} runs failed or were cancelled.")


def _match(text: str) -> tuple[str, str]:
    field, equals, column = printable(text).partition("=")
    if not (field and equals):
        raise ArgumentTypeError("write it as FIELD=COLUMN, such as text=Comment")
    return field, column


@contextmanager
def _executing(stuck: str) -> Iterator[Callable[[], str]]:
    """Embedded, executes runs meanwhile. Yields a function that says, once, that no worker is alive."""
    began, warned = time.monotonic(), False

    def idle() -> str:
        nonlocal warned
        if warned or time.monotonic() - began < PATIENCE_SECONDS or crew().is_alive:
            return ""
        warned = True
        return f"{stuck} Is `toolsnode worker` running?"

    with ExitStack() as stack:
        if not settings.TOOLSNODE_CLUSTER:
            # As for Ctrl-C, so that the runner hands back its leases.
            signal.signal(signal.SIGTERM, signal.default_int_handler)
            stack.callback(start_embedded().stop)
        yield idle
