"""The labels that may be learned from. Audits must stay unseen, or a certificate would mean nothing."""

from collections.abc import Iterator
from itertools import islice

from engine.classifier import tidy
from engine.core.definition.plan import NodePlan
from engine.core.errors import ToolsNodeError
from engine.core.scheduling.paths import nodes_in
from engine.core.values import digest
from engine.flows import versions
from engine.models import Flow
from review.models import Task
from review.quality.fingerprints import example_set
from review.quality.labels import Label, labels
from review.tasks.filters import of_flow

_BATCH = 200


def training_labels(flow: str, node: str) -> Iterator[Label]:
    """Newest first: the node's labels, except those on an input that was ever drawn for an audit."""
    undrawn = labels(flow, node, drawn=False, newest_first=True)
    drawn = Task.objects.filter(of_flow(flow), node=node, drawn=True).exclude(question="")
    while batch := [(digest(label.input), label) for label in islice(undrawn, _BATCH)]:
        audited = set(drawn.filter(question__in=[key for key, _ in batch]).values_list("question", flat=True))
        yield from (label for key, label in batch if key not in audited)


def published_nodes(flow: str = "") -> Iterator[tuple[str, str, NodePlan]]:
    """The flow, path and plan of each node of the current versions, or of one flow's."""
    published = Flow.objects.filter(current__isnull=False).order_by("name")
    for name in [flow] if flow else list(published.values_list("name", flat=True)):
        try:
            plan = versions.current_plan(name)
        except ToolsNodeError:
            continue  # It cannot run, so it has no nodes.
        yield from ((name, path, node) for path, node in nodes_in(plan))


def decided_texts(set_name: str, most: int) -> list[tuple[str, str]]:
    """(text, label) from every node that uses the set, newest first, less the texts ever drawn."""
    nodes = [(flow, path) for flow, path, node in published_nodes() if example_set(node) == set_name]
    found = [
        label
        for flow, path in nodes
        for label in islice(labels(flow, path, drawn=False, newest_first=True), most)
        if isinstance(label.input.get("text"), str) and _is_about(label, set_name)
    ]
    audited = {text for flow, path in nodes for text in _drawn_texts(flow, path)}
    found.sort(key=lambda label: label.decided_at, reverse=True)
    rows = ((label.input["text"], label.answer.get("label", "")) for label in found)
    return [(text, label) for text, label in rows if tidy(text) not in audited][:most]


def _is_about(label: Label, set_name: str) -> bool:
    """The node may once have used another set, or another tool. A step that failed names no model."""
    return label.proposal is None or str(label.proposal.get("model", "")).rpartition("@")[0] == set_name


def _drawn_texts(flow: str, node: str) -> Iterator[str]:
    inputs = Task.objects.filter(of_flow(flow), node=node, drawn=True).values_list("input", flat=True)
    texts = ((given or {}).get("text") for given in inputs.iterator())
    return (tidy(text) for text in texts if isinstance(text, str))
