"""Finds the `once` steps that a skip prevents, or that go on although a person has said no."""

from collections.abc import Callable, Iterator

from engine.core.definition.dotted_paths import texts_in
from engine.core.definition.original_uses import only_after_rejection
from engine.core.definition.plan import Kind, NodePlan, Plan
from engine.core.definition.rejection_paths import skips_on_reject
from engine.core.definition.run_mentions import holds_after
from engine.core.definition.schema_shape import Shape
from engine.core.errors import Fault
from engine.core.expressions.field_reads import fallbacks, overlap, paths_read


def effect_warnings(plan: Plan) -> Iterator[Fault]:
    nodes = plan.nodes.values()
    # Each check walks the graph for each side effect, which most large flows can be spared.
    goes_on, skips = any(node.may_skip for node in nodes), any(node.when for node in nodes)
    for node in (each for each in nodes if each.may_call_once):
        yield from _ignored_rejections(plan, node) if goes_on else ()
        yield from _inherited_skip(plan, node) if skips else ()
        yield from _never_runs(plan, node) if node.when else ()
        yield from _skipped_after_edit(plan, node) if node.when else ()
        yield from _first_approval_suffices(plan, node) if len(node.decisions_read) > 1 else ()
    for node in (each for each in nodes if each.use and each.use.tool.name == "human"):
        yield from _unread_answer(plan, node)
    if plan.as_node.may_call_once:
        yield from _guards_nothing(plan)
        yield from _replaced_zero(plan)


def _never_runs(plan: Plan, node: NodePlan) -> Iterator[Fault]:
    when = plan.definition["nodes"][node.name]["when"]
    for name in node.decisions_read:
        needs_no = all(
            holds_after(when, name, action) is False for action in ("accept", "edit", "retry", None)
        )
        if needs_no and _is_skipped_if_rejected(plan.nodes[name]) and _stopped_by(plan, node, name):
            message = (
                f"It never runs: its `when` needs a rejection of '{name}', which skips every node that needs "
                f"'{name}' or reads its output. Read the values that '{name}' was given, such as `input`."
            )
            yield Fault(("nodes", node.name), message)


def _skipped_after_edit(plan: Plan, node: NodePlan) -> Iterator[Fault]:
    """Unless another branch is for the edit."""
    written = plan.definition["nodes"]

    def only_after(reader: str, name: str, action: str, other: str) -> bool:
        when = written[reader].get("when")
        return holds_after(when, name, action) is not False and holds_after(when, name, other) is False

    for name in node.decisions_read:
        if only_after(node.name, name, "accept", "edit") and not any(
            only_after(each, name, "edit", "accept") for each in plan.dependents[name]
        ):
            message = (
                f"It is skipped if a person approves '{name}' with a change, because that action is 'edit'. "
                f"If that is not meant, test `run.decisions.{name}.action in ['accept', 'edit']`."
            )
            yield Fault(("nodes", node.name), message)


def _first_approval_suffices(plan: Plan, node: NodePlan) -> Iterator[Fault]:
    """Of two approvals in a row, unless the second is an appeal."""
    when = plan.definition["nodes"][node.name].get("when")
    enough = [name for name in node.decisions_read if holds_after(when, name, "accept")]
    for second in enough:
        first = next((each for each in enough if each in plan.ancestors(second)), None)
        if first and second not in only_after_rejection(plan):
            message = (
                f"Its side effect happens even if a person rejects '{second}', because its `when` holds once "
                f"'{first}' is approved. If that is not meant, join the two tests with `and`."
            )
            yield Fault(("nodes", node.name), message)


def _guards_nothing(plan: Plan) -> Iterator[Fault]:
    """An approval that no side effect waits for, beside one that waits for no approval."""
    acting = [name for name, node in plan.nodes.items() if node.may_call_once]
    approvals = [name for name, node in plan.nodes.items() if any(each.is_approval for each in node.nested())]
    guarded, leading = set(approvals), set(acting)
    for name in plan.in_order:
        guarded.update(() if guarded.isdisjoint(plan.nodes[name].needs) else [name])
    for name in reversed(plan.in_order):
        leading.update(plan.nodes[name].needs if name in leading else ())
    for name in (each for each in approvals if each not in leading):
        earlier = set(plan.ancestors(name))
        if free := next((each for each in acting if each not in guarded and each not in earlier), None):
            message = (
                f"Its side effect does not wait for the answer to '{name}', and no other does. "
                f"If that is not meant, have it read the output of '{name}', or list that in `needs`."
            )
            yield Fault(("nodes", free), message)
            return


def _replaced_zero(plan: Plan) -> Iterator[Fault]:
    editable = {
        (name, *entry.split("."))
        for name, node in plan.nodes.items()
        for entry in (node.review.policy.editable if node.review else ())
    }
    for name, written in plan.definition["nodes"].items() if editable else ():
        texts = texts_in(written.get("input"))
        read = (each.value for text in texts for each in fallbacks(text) if each.replaces_zero)
        for field in sorted(".".join(map(str, path)) for path in editable & set().union(*read)):
            message = (
                f"If a person changes `{field}` to 0 or to empty text, `or` replaces that. "
                f"If that is not meant, write `{field} | default(…)`."
            )
            yield Fault(("nodes", name), message)


def _unread_answer(plan: Plan, human: NodePlan) -> Iterator[Fault]:
    """A `human` step that is answered with false, or with another amount, has not been rejected."""
    shape = Shape.of(plan.definition["nodes"][human.name].get("output_schema"))
    later = {name: plan.definition["nodes"][name] for name in plan.descendants(human.name)}
    acting = [name for name in later if plan.nodes[name].may_call_once]
    if not acting or any(later[name].get("input") is None for name in plan.dependents[human.name]):
        return
    reads = paths_read([*later.values()])
    unread = [key for key in shape.properties if not any(overlap(read, (human.name, key)) for read in reads)]
    booleans = [key for key in shape.properties if shape.child(key).type == "boolean"]
    if booleans and set(booleans) <= set(unread):
        field = f"{human.name}.{booleans[0]}"
        message = (
            f"Its side effect happens even if a person answers no to `{field}`, which no node reads. "
            f'If that is not meant, give it `when: "{{{{ {field} }}}}"`.'
        )
        yield Fault(("nodes", acting[0]), message)
    for name in acting:
        for path in sorted(paths_read(later[name].get("input")), key=str):
            if path[-1] in unread and path[0] not in later:
                message = (
                    f"It reads `{'.'.join(map(str, path))}`, and no node reads `{human.name}.{path[-1]}`, "
                    "which a person enters. If that is not meant, read the person's answer."
                )
                yield Fault(("nodes", name), message)


def _asks_for_decision(node: NodePlan) -> bool:
    """Whether its step may wait for a person although nothing has failed."""
    review = node.review
    has_rule = review and (review.before or review.when or review.policy.below is not None)
    return bool(has_rule or (node.use and node.use.tool.name == "human"))


def _unchecked(node: NodePlan) -> list[str]:
    """Its dependencies, unless its `when` reads other nodes or decisions, and so is taken to check them."""
    when = _when(node)
    return [] if when and set(when) - {"input", "item", "index"} else list(node.needs)


def _ignored_rejections(plan: Plan, node: NodePlan) -> Iterator[Fault]:
    before = [each for each in _upstream(plan, node, _unchecked) if _unchecked(each)]
    for each in before:
        for name in sorted(each.may_skip):
            need = plan.nodes[name]
            if name in each.optional and any(map(_asks_for_decision, need.nested())):
                how, rejected = "optional", name
            elif source := next(filter(_is_skipped_if_rejected, _upstream(plan, need, _required)), None):
                how, rejected = "may_skip", source.name
            else:
                continue
            if not _stopped_by(plan, node, rejected):
                message = (
                    f"Its side effect happens even if a person rejects '{rejected}', because '{each.name}' "
                    f"lists '{name}' in `{how}`. If that is not meant, add a `when` that reads the result."
                )
                yield Fault(("nodes", node.name), message)


def _inherited_skip(plan: Plan, node: NodePlan) -> Iterator[Fault]:
    """A step that follows another side effect is meant to be skipped with it."""
    if _when(node) is not None:
        return
    others = _upstream(
        plan, node, lambda each: _required(each) if each is node or not each.may_call_once else []
    )
    if source := next((each for each in others if each.when and not each.may_call_once), None):
        message = (
            f"When '{source.name}' is skipped, this side effect is skipped too, and the run still succeeds. "
            f"To go on without '{source.name}', use `may_skip`. If it is meant, give this node a `when`."
        )
        yield Fault(("nodes", node.name), message)


def _stopped_by(plan: Plan, node: NodePlan, name: str) -> bool:
    return plan.nodes[name] in _upstream(plan, node, _required)


def _is_skipped_if_rejected(node: NodePlan) -> bool:
    return node.kind is not Kind.MAP and skips_on_reject(node.each or node)


def _when(node: NodePlan) -> tuple[str, ...] | None:
    """The names that its condition reads, if it has one."""
    when = node.when or (node.each and node.each.when)
    return when.names if when else None


def _required(node: NodePlan) -> list[str]:
    return [name for name in node.needs if name not in node.may_skip]


def _upstream(plan: Plan, node: NodePlan, onward: Callable[[NodePlan], list[str]]) -> list[NodePlan]:
    """The node and those that `onward` leads to, nearest first."""
    found, seen = [node], {node.name}
    for each in found:
        fresh = [name for name in onward(each) if name not in seen]
        seen.update(fresh)
        found += (plan.nodes[name] for name in fresh)
    return found
