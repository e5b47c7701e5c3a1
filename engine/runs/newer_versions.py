"""Whether a run could move to a later version of its flow, or of a sub-flow."""

from typing import NamedTuple

from django.db.models import Exists, F

from engine.models import Flow, FlowVersion, Run


class RunVersion(NamedTuple):
    number: int
    is_test: bool
    latest: int | None
    """The number of the flow's current version."""
    has_newer_sub_flow: bool

    @property
    def is_behind(self) -> bool:
        return not self.is_test and (self.latest != self.number or self.has_newer_sub_flow)


def version_of(run: Run) -> RunVersion:
    """It takes one query."""
    pins = run.pins or {}
    republished = Flow.objects.filter(name__in=pins).exclude(current__in=pins.values())
    number, test, latest, has_newer_sub_flow = (
        FlowVersion.objects.annotate(latest=F("flow__current__number"), republished=Exists(republished))
        .values_list("number", "test", "latest", "republished")
        .get(id=run.version_id)
    )
    return RunVersion(number, bool(test), latest, has_newer_sub_flow)
