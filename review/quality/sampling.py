"""Audit samples from one tool version, config and model."""

from dataclasses import dataclass
from functools import cached_property

from django.db.models import Max

from engine.core.definition.agreement import Fields, fields_of
from engine.core.definition.plan import NodePlan
from engine.core.errors import Fault, InvalidInput, ToolError
from review.quality.bounds import MOST_DRAWS, Observation, Ranking
from review.quality.draws import Draw, drawn_tasks, read_drawn, without_gaps
from review.quality.fingerprints import (
    SETUP_LENGTH,
    confidence_methods,
    example_set,
    fingerprint_of,
    serving_model,
)
from review.quality.models import Certificate
from review.quality.rescoring import Rescorer


@dataclass(frozen=True, kw_only=True)
class Sample:
    maker: str
    model: int | None
    fields: Fields
    draws: list[Draw]

    @cached_property
    def labelled(self) -> list[Draw]:
        return [draw for draw in self.draws if draw.agreed is not None]

    @cached_property
    def worst_case(self) -> Ranking:
        """The steps that people left out may be just the hard ones, so they count as wrong."""
        return Ranking([Observation(draw.confidence, not draw.agreed) for draw in self.draws])

    @cached_property
    def best_case(self) -> Ranking:
        """What the sample would be if every finished step agreed. It reads no label."""
        return Ranking([Observation(draw.confidence, draw.is_open) for draw in self.draws])

    @property
    def open(self) -> int:
        return sum(draw.is_open for draw in self.draws)


def take_sample(
    flow_id: int, path: str, node: NodePlan, *, model: int | None = None, most: int = MOST_DRAWS
) -> Sample:
    """The newest draws since any withdrawal. A model of an example set that is named, or pinned by the node,
    also answers for the draws that other models were asked. For `llm`, those whose confidence
    was measured as the newest one's was."""
    name, fields = example_set(node), fields_of(node)
    if model is not None and not name:
        raise InvalidInput(Fault(("model",), "Only a node with an example set has models to choose from."))
    try:
        serving = serving_model(node)
        fingerprints = [fingerprint_of(node, model, method) for method in confidence_methods(node)]
    except ToolError as error:
        raise InvalidInput(Fault(("model",) if model else (), str(error))) from None
    has_rule = bool(node.review and node.review.policy.when)
    if has_rule and model not in (None, serving):
        message = "The node has a `review.when` rule, which cannot be applied to another model's answers."
        raise InvalidInput(Fault(("model",), message))
    rescores = bool(name and node.use and (model or node.use.config.get("model")) and not has_rule)
    model = model or serving

    checks = Certificate.objects.filter(flow=flow_id, node=path)
    tasks = drawn_tasks(flow_id, path, after=checks.aggregate(last=Max("withdrawn_by"))["last"] or 0)
    newest = tasks.order_by("-id").values_list("id", "maker")[:most]
    maker = next((made_by for _, made_by in newest if made_by in fingerprints), fingerprints[0])
    wanted = maker[:SETUP_LENGTH] if rescores else maker
    rescorer = Rescorer(node.use.tool.name, node.use.config | {"model": model}, maker) if node.use else None
    draws = [
        each.judge(fields)
        for batch in read_drawn([task_id for task_id, made_by in newest if made_by.startswith(wanted)])
        for each in (rescorer.rescore(batch) if rescorer else batch)
    ]
    return Sample(maker=maker, model=model, fields=fields, draws=without_gaps(draws))
