"""What is legal in a flow, but rarely meant. Each sub-flow has warnings of its own."""

from collections.abc import Iterator
from itertools import chain, islice

from engine.core.definition.effect_warnings import effect_warnings
from engine.core.definition.ignored_edits import ignored_edits
from engine.core.definition.plan import NodePlan, Plan
from engine.core.definition.sections import Escalate, is_expression
from engine.core.definition.unknown_fields import unknown_fields
from engine.core.definition.yaml_source import YamlSource
from engine.core.errors import Fault
from engine.core.secrets import redact_message
from engine.flows.requirements import why_unavailable
from engine.flows.versions import pins_for, plan_of
from engine.hooks import queues
from engine.models import FlowVersion

_MOST_WARNINGS = 100


def warnings_of(plan: Plan, text: str | None = None) -> list[Fault]:
    """With the definition's `text`, they have their lines."""
    if plan.unreadable:
        return list(plan.unreadable[:_MOST_WARNINGS])
    fields = unknown_fields(plan)
    found = chain(
        fields.failing, ignored_edits(plan), fields.always_absent, _unavailable(plan), _empty_queues(plan)
    )
    warnings = list(islice(chain(found, effect_warnings(plan)), _MOST_WARNINGS))
    return YamlSource(text).locate(warnings) if text and warnings else warnings


def warnings_of_version(version: FlowVersion, text: str | None = None) -> list[Fault]:
    return warnings_of(plan_of(version.pk, pins_for(version.pk)), text)


def _own_nodes(plan: Plan) -> Iterator[tuple[str, NodePlan]]:
    for name, node in plan.nodes.items():
        body = node.each or node
        yield from ((name, each) for each in (body, *body.turn[:1], *body.allowed.values()))


def _unavailable(plan: Plan) -> Iterator[Fault]:
    """Such as an unset credential or connection. Each is reported at the first node that needs it."""
    first: dict[str, str] = {}
    for name, node in _own_nodes(plan):
        for use in filter(None, (node.use, node.fallback_use)):
            if reason := why_unavailable(use):
                first.setdefault(redact_message(reason), name)
    for reason, name in first.items():
        yield Fault(("nodes", name), f"{reason} Unless a worker has what is missing here, runs will wait.")


def _empty_queues(plan: Plan) -> Iterator[Fault]:
    first: dict[str, str] = {}
    for name, node in _own_nodes(plan):
        for queue in _queues_of(node):
            first.setdefault(queue, name)
    staffed = queues.staffed.get()(first) if first else set()
    for queue, name in first.items():
        if queue not in staffed:
            message = f"Nobody works the queue '{queue}', so only operators and admins can decide its tasks."
            yield Fault(("nodes", name, "review", "queue"), message)


def _queues_of(node: NodePlan) -> Iterator[str]:
    if node.review is None:
        yield from ["default"] if node.use and node.use.tool.name == "human" else ()
        return
    policy = node.review.policy
    if not (is_expression(policy.queue) or policy.guest or policy.assignee):
        yield policy.queue
    if isinstance(policy.on_deadline, Escalate):
        yield policy.on_deadline.escalate
