"""What the quality page shows of the models of a node's example set."""

from dataclasses import dataclass

from engine.flows import versions
from engine.models import ExampleSet, TrainedModel
from review.learning.models import Retraining
from review.quality.fingerprints import example_set
from review.quality.models import Certificate
from review.quality.nodes import find_node
from review.quality.publishing import fits

_MOST_SHOWN = 8


@dataclass(frozen=True, kw_only=True)
class Row:
    model: TrainedModel
    serves: bool
    is_candidate: bool
    certificate: Certificate | None
    """The newest that stands, and fits the node as it is now."""


@dataclass(frozen=True, kw_only=True)
class Panel:
    flow: str
    path: str
    example_set: ExampleSet
    pinned: bool
    rows: list[Row]
    retraining: Retraining | None
    target: str
    """To offer for a check, as a percentage."""


def panel_of(flow: str, path: str) -> Panel | None:
    """None for a node that has no models."""
    node = find_node(flow, path)
    found = ExampleSet.objects.filter(name=example_set(node) or "").first()
    if not (found and node.use):
        return None
    pin = node.use.config.get("model")
    models = found.versions.defer("arrays").order_by("-number")
    serving = (models.filter(number=pin) if pin else models.filter(id=found.current_id or 0)).first()
    checks = Certificate.objects.filter(flow=versions.current_ids(flow)[0], node=path).order_by("-id")
    standing = checks.filter(threshold__isnull=False, withdrawn_at=None).defer("curve")
    rows = [
        Row(
            model=model,
            serves=model == serving,
            is_candidate=serving is None or model.number > serving.number,
            certificate=next(
                (each for each in standing.filter(model=model.number) if fits(each, node)), None
            ),
        )
        for model in dict.fromkeys([*models[:_MOST_SHOWN], *filter(None, [serving])])
    ]
    return Panel(
        flow=flow,
        path=path,
        example_set=found,
        pinned=bool(pin),
        rows=rows,
        retraining=found.retrainings.order_by("id").last(),
        target=f"{(checks.values_list('max_error', flat=True).first() or 0.02) * 100:g}",
    )
