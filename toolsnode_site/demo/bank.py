"""Stands in for a bank, which posts an event to confirm each of the demo's refunds."""

from engine.actors import SYSTEM
from engine.events.posting import post_event
from engine.models import EventWait
from engine.runs.waiting import MOST_IN_A_LIST, read_waiting_steps
from engine.runtime import clock

EVENT = "demo.refund_confirmed"
SECONDS_TO_CONFIRM = 12
"""Long enough for someone who has approved a refund to open its run, and see the event arrive."""
_FLOWS = ("refund_assistant", "confirmed_refund")


def confirm_refunds() -> None:
    """A periodic job. It finds the refunds by their waits, so a restart makes it forget none."""
    runs = set(EventWait.objects.filter(run__flow__name__in=_FLOWS).values_list("run", flat=True))
    for steps in read_waiting_steps(runs, MOST_IN_A_LIST).values():
        for wait in filter(None, (step.state.event for step in steps)):
            if wait["name"] == EVENT and clock.now() >= wait["at"] + SECONDS_TO_CONFIRM:
                data = {"status": "confirmed", "from": "the demo's stand-in bank"}
                post_event(EVENT, wait["key"], data, id=wait["key"], user=SYSTEM)
