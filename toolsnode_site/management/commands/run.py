import signal
import time
from argparse import ArgumentParser
from contextlib import ExitStack
from typing import Any
from uuid import UUID

from django.conf import settings
from django.core.management import BaseCommand, CommandError
from engine.reading import run_json

from engine.access import sees_tracebacks
from engine.core.errors import InvalidInput, printable
from engine.core.states import RunStatus
from engine.core.values import dump
from engine.models import Run
from engine.runner import start_embedded
from engine.transitions import start_run
from toolsnode_site.api.bodies import parse_object
from toolsnode_site.management.acting import acting_user, add_as_option

PATIENCE_SECONDS = 5


class Command(BaseCommand):
    help = "Starts a run and prints it as a line of JSON."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("flow")
        parser.add_argument("--input", required=True, metavar="JSON", help="the run's input, an object")
        parser.add_argument("--wait", action="store_true", help="wait until it has ended or needs a person")
        add_as_option(parser)

    def handle(self, *args: Any, flow: str, wait: bool, actor: str | None, **options: Any) -> None:
        user = acting_user(actor)
        try:
            values = parse_object(options["input"])
        except InvalidInput as error:
            raise CommandError(f"--input: {error}") from None
        run, _ = start_run(printable(flow), values, user=user)
        if wait:
            self._wait(run.id)
            run = Run.objects.get(id=run.id)
        self.stdout.write(dump(run_json(run, steps=True, tracebacks=sees_tracebacks(user))))
        if wait and run.status in (RunStatus.FAILED, RunStatus.CANCELLED):
            raise CommandError(f"The run ended as {run.status}.")

    def _wait(self, run_id: UUID) -> None:
        statuses = Run.objects.filter(id=run_id).values_list("status", flat=True)
        started, warned = time.monotonic(), False
        with ExitStack() as stack:
            if not settings.TOOLSNODE_CLUSTER:
                # As for Ctrl-C, so that the runner hands back its leases.
                signal.signal(signal.SIGTERM, signal.default_int_handler)
                stack.callback(start_embedded().stop)
            while (status := statuses.get()) in (RunStatus.QUEUED, RunStatus.RUNNING):
                waited = time.monotonic() - started
                if status == RunStatus.QUEUED and waited > PATIENCE_SECONDS and not warned:
                    hint = " Is `toolsnode worker` running?" if settings.TOOLSNODE_CLUSTER else ""
                    self.stderr.write(f"Run {run_id} is still queued.{hint}", str)
                    warned = True
                time.sleep(min(0.01 + waited / 10, 0.5))
