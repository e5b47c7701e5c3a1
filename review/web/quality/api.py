"""The API's route for certified thresholds."""

from typing import Any

from django.http import HttpResponse
from ninja import Router
from pydantic import BaseModel, Field

from engine.web.api.answers import answer
from engine.web.api.schemas import Body
from review.quality.bounds import Budget
from review.quality.certifying import certify, checks_of
from review.web.quality.verdict import verdict

router = Router(tags=["quality"])


class CertifyRequest(Body):
    max_error: float = Field(description="The share of what passes that may be wrong, such as 0.02.")
    model: int | None = Field(None, ge=1, lt=2**31, description="A version of the node's example set.")


class Certification(BaseModel):
    threshold: float | None = Field(description="For `review.below`.")
    coverage: float = Field(description="The share of the sample that the threshold passes.")
    labels: int
    max_error: float
    summary: str
    more_labels: int | None = Field(description="Without a threshold: about how many more it takes.")
    unlabelled: int = Field(description="Drawn steps that have no label, and so count as wrong.")
    distinct_inputs: int
    simulated: int = Field(description="How many of the labels are simulated.")
    model: int | None
    risk_spent: float = Field(description="This check's share of the 0.05.")
    risk_left: float


@router.post("/flows/{name}/nodes/{node}/certify", response=Certification)
def certify_node(request: Any, name: str, node: str, body: CertifyRequest) -> HttpResponse:
    """For operators. Asking again with the same target and labels gives the same answer, at no cost."""
    found = certify(name, node, body.max_error, user=request.auth, model=body.model)
    shown = Certification(
        threshold=found.threshold if found.stands else None,
        coverage=found.coverage if found.stands else 0,
        labels=found.labels,
        max_error=found.max_error,
        summary=verdict(found),
        more_labels=found.more_labels,
        unlabelled=found.unlabelled,
        distinct_inputs=found.distinct,
        simulated=found.simulated,
        model=found.model,
        risk_spent=found.spent,
        risk_left=round(Budget(checks_of(found.flow_id, node, found.maker).count()).left, 8),
    )
    return answer(shown.model_dump())
