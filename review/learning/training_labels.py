"""The labels that may be learned from. Audits must stay unseen, or a certificate would mean nothing."""

from collections.abc import Iterator
from itertools import islice

from engine.classifier import tidy
from engine.core.definition.dotted_paths import leaf_shapes, leaves
from engine.core.definition.plan import NodePlan
from engine.core.definition.schema_shape import Shape
from engine.core.errors import ToolsNodeError
from engine.core.scheduling.paths import nodes_in
from engine.core.values import JsonObject, digest
from engine.flows import versions
from engine.models import Attachment, Flow
from review.models import Task
from review.quality.fingerprints import example_set
from review.quality.labels import Label, labels
from review.quality.task_documents import documents_of
from review.tasks.filters import of_flow

_BATCH = 200
_Node = tuple[str, str, NodePlan]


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
    nodes = _nodes_using(set_name)
    drawn = (given.get("text") for batch in _drawn_inputs(nodes) for given in batch.values())
    audited = {tidy(text) for text in drawn if isinstance(text, str)}
    found = _undrawn_labels(set_name, nodes, most)
    rows = ((label.input.get("text"), label.answer.get("label", "")) for _, label in found)
    return [(text, label) for text, label in rows if isinstance(text, str) and tidy(text) not in audited][
        :most
    ]


def decided_documents(set_name: str, most: int) -> list[tuple[Attachment, JsonObject]]:
    """Like `decided_texts`: documents, each with its values by dotted path. None is a field that it lacks.

    A document counts as drawn if any upload of the same bytes was.
    """
    nodes = _nodes_using(set_name)
    audited = {each.sha256 for batch in _drawn_inputs(nodes) for each in documents_of(batch).values()}
    # Where the step failed, the person typed every value, perhaps because the document cannot be read.
    found = iter([(node, label) for node, label in _undrawn_labels(set_name, nodes, most) if label.proposal])
    rows = []
    while batch := list(islice(found, _BATCH)):
        documents = documents_of({label.task_id: label.input for _, label in batch})
        rows += [
            (document, _values_in(label, node))
            for node, label in batch
            if (document := documents.get(label.task_id)) and document.sha256 not in audited
        ]
    return rows[:most]


def _values_in(label: Label, node: NodePlan) -> JsonObject:
    """A field counts as absent only if the step looked for it: the schema may have grown since."""
    schema = node.use.config.get("schema") if node.use else None
    asked, given = (label.proposal or {}).get("confidence_by_field", ()), dict(leaves(label.answer))
    return {
        path: given.get(path) for path, _ in leaf_shapes(Shape.of(schema)) if path in given or path in asked
    }


def _nodes_using(set_name: str) -> list[_Node]:
    return [(flow, path, node) for flow, path, node in published_nodes() if example_set(node) == set_name]


def _undrawn_labels(set_name: str, nodes: list[_Node], most: int) -> list[tuple[NodePlan, Label]]:
    """Newest first, and at most `most` of each node."""
    found = [
        (node, label)
        for flow, path, node in nodes
        for label in islice(labels(flow, path, drawn=False, newest_first=True), most)
        if _is_about(label, set_name)
    ]
    return sorted(found, key=lambda each: each[1].decided_at, reverse=True)


def _is_about(label: Label, set_name: str) -> bool:
    """The node may once have used another set, or another tool. A step that failed names no model."""
    return label.proposal is None or str(label.proposal.get("model", "")).rpartition("@")[0] == set_name


def _drawn_inputs(nodes: list[_Node]) -> Iterator[dict[int, JsonObject]]:
    """The inputs of the tasks that were drawn for audit, by task, a few at a time."""
    for flow, path, _ in nodes:
        rows = Task.objects.filter(of_flow(flow), node=path, drawn=True).values_list("id", "input").iterator()
        while batch := {task_id: given or {} for task_id, given in islice(rows, _BATCH)}:
            yield batch
