"""Narrowing a list of tasks. The inbox, its socket, "next task" and the API read the same parameters."""

from collections.abc import Mapping
from datetime import datetime, timedelta
from typing import Any, Literal, Self

from django.db.models import Q
from django.utils.http import urlencode
from pydantic import BaseModel, Field, ValidationError

from engine.actors import Actor
from engine.core.definition.sections import LONGEST_WAIT
from engine.core.errors import Fault, InvalidInput
from engine.core.states import Reason
from engine.models import Flow
from engine.runtime import clock
from review.tasks.access import manages
from review.tasks.search import mentioning


class Filters(BaseModel):
    flow: str | None = None
    reason: Reason | None = None
    min_confidence: float | None = Field(None, allow_inf_nan=False, description="At least this.")
    max_confidence: float | None = Field(None, allow_inf_nan=False, description="Under this.")
    min_age: int | None = Field(None, ge=0, le=LONGEST_WAIT, description="In seconds.")
    max_age: int | None = Field(None, ge=0, le=LONGEST_WAIT, description="In seconds.")
    only: Literal["mine", "overdue", "disputed"] | None = Field(None, description="`mine`: assigned to me.")
    q: str | None = Field(None, max_length=200, description="Text in a value that the task shows.")

    @classmethod
    def of(cls, sent: Mapping[str, Any]) -> Self:
        """From a query string, in which an empty parameter is an absent one."""
        try:
            return cls.model_validate({name: sent[name] for name in cls.model_fields if sent.get(name)})
        except ValidationError as error:
            raise InvalidInput(*(Fault(each["loc"], f"{each['msg']}.") for each in error.errors())) from None

    @property
    def query(self) -> str:
        return self.query_in("")

    def query_in(self, queue: str) -> str:
        return urlencode(
            ({"queue": queue} if queue else {}) | self.model_dump(mode="json", exclude_none=True)
        )

    def condition(self, user: Actor, now: datetime | None = None) -> Q:
        """Ages and deadlines count from `now`, if it is given."""
        now = now or clock.now_datetime()
        bounds = {
            "confidence__gte": self.min_confidence,
            "confidence__lt": self.max_confidence,
            "created_at__lte": None if self.min_age is None else now - timedelta(seconds=self.min_age),
            "created_at__gte": None if self.max_age is None else now - timedelta(seconds=self.max_age),
        }
        only = {"mine": Q(assignee=user.pk), "overdue": Q(deadline__lte=now), "disputed": Q(disputed=True)}
        wanted = Q(*((lookup, value) for lookup, value in bounds.items() if value is not None))
        if self.reason:
            wanted &= Q(reason=self.reason) | (Q(cause=self.reason) if manages(user) else Q())
        return wanted & of_flow(self.flow) & only.get(self.only or "", Q()) & mentioning(self.q or "", user)


def of_flow(name: str | None) -> Q:
    if not name:
        return Q()
    # Given the id, the database knows which index to walk.
    ids = Flow.objects.filter(name=name).values_list("id", flat=True) if name.isprintable() else ()
    return Q(flow__in=list(ids))
