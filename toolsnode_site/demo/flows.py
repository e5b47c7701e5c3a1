"""Publishes the demo's flows and trains its classifiers, without replacing anyone else's."""

from engine.actors import SYSTEM
from engine.classifier import import_examples
from engine.flows.versions import publish_flow
from engine.models import ExampleSet, Flow
from toolsnode_site.demo.samples import DATA, table

FLOWS = ["moderation", "briefing", "confirmed_refund", "refund_assistant"]
"""A sub-flow comes before the flow that runs it."""
EXAMPLE_SETS = {"demo-comments": "comment_examples", "demo-questions": "question_examples"}
NOTE = "Published by the demo."


def set_up_flows() -> tuple[list[str], list[str]]:
    """The flows that are the demo's own, and those whose current version someone else published."""
    for name, file in EXAMPLE_SETS.items():
        if not ExampleSet.objects.filter(name=name).exists():
            import_examples(name, [(row["text"], row["label"]) for row in table(file)])
    foreign = foreign_flows(FLOWS)
    own = [name for name in FLOWS if name not in foreign]
    if "confirmed_refund" in foreign and "refund_assistant" in own:  # Its sample runs would call a real flow.
        own.remove("refund_assistant")
    for name in own:
        publish_sample(name)
    return own, foreign


def foreign_flows(names: list[str]) -> list[str]:
    others = Flow.objects.filter(name__in=names).exclude(current__note=NOTE, current__published_by=None)
    return list(others.values_list("name", flat=True))


def publish_sample(name: str) -> None:
    publish_flow((DATA / f"{name}.yaml").read_text(encoding="utf-8"), note=NOTE, user=SYSTEM)
