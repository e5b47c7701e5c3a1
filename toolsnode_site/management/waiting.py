"""What `run --wait` does while it waits."""

import signal
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from django.conf import settings
from django.core.management import CommandError

from engine.core.states import RunStatus
from engine.flows.paused import paused_flows_of
from engine.flows.requirements import unmet
from engine.models import Run
from engine.runner import start_embedded
from engine.runner.worker_status import current_worker_status
from engine.sql.leases import RunRange

PATIENCE_SECONDS = 5
MOVING = (RunStatus.QUEUED, RunStatus.RUNNING)


class Stuck(CommandError):
    """In embedded mode, all that is left of the runs needs something that no process has."""


@contextmanager
def executing(own: RunRange, still_queued: str) -> Iterator[Callable[[], str]]:
    """In embedded mode, executes these runs and no others, since a shell may lack the server's settings.

    Yields a function to call while waiting. It returns, once, why nothing moves, or raises `Stuck`.
    """
    next_look, said = time.monotonic() + PATIENCE_SECONDS, set[str]()

    def idle() -> str:
        nonlocal next_look
        if time.monotonic() < next_look:
            return ""
        next_look = time.monotonic() + 1
        reason = _why_idle(own, still_queued)
        if reason in said:
            return ""
        said.add(reason)
        return reason

    with ExitStack() as stack:
        if not settings.TOOLSNODE_CLUSTER:
            # Treat SIGTERM like Ctrl-C, so that the runner releases its leases.
            signal.signal(signal.SIGTERM, signal.default_int_handler)
            stack.callback(start_embedded(own).stop)
        yield idle


def _why_idle(own: RunRange, still_queued: str) -> str:
    runs = Run.objects.filter(id__range=own, status__in=MOVING)
    if (run := runs.only("version", "pins").first()) and (flow := paused_flows_of(run).first()):
        return f"The flow '{flow}' is paused. Its steps wait for `toolsnode flow resume {flow}`."
    if not current_worker_status().is_alive:
        return f"{still_queued} Is `toolsnode worker` running?"
    lacking = list(unmet(runs))
    if not lacking:
        return ""
    reasons = "\n".join(dict.fromkeys(reason for each in lacking for reason in each.reasons))
    message = (
        f"{still_queued} No live process has what is needed. The work goes on when one starts.\n{reasons}"
    )
    if not settings.TOOLSNODE_CLUSTER and not runs.exclude(requirement__in=lacking).exists():
        raise Stuck(message)
    return message if settings.TOOLSNODE_CLUSTER else ""
