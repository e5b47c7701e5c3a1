"""Finds the `once` steps, and their approvals, that would go by a value from before a person's change."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice

from engine.core.definition.original_uses import (
    Versions,
    asks_by_original,
    instead_of_change,
    only_after_rejection,
    unreached_changes,
    uses_original,
)
from engine.core.definition.plan import Kind, NodePlan, Plan
from engine.core.definition.value_tracing import (
    Form,
    Place,
    any_item,
    is_echo,
    is_text,
    places_in,
    places_in_input,
    places_under,
    sources_of,
)
from engine.core.errors import Fault
from engine.core.expressions.field_reads import ANY_ITEM, overlap
from engine.core.states import Effect
from engine.core.values import Path

_MOST_FAULTS = 200
_AFTER_CHANGE = Place((), is_direct=False, form=Form.RELATED)

Address = Sequence[tuple[Plan, str]]
"""A node, after the sub-flow nodes that it is in, outermost first. Each comes with its own flow."""


def ignored_edits(plan: Plan) -> list[Fault]:
    """For the fields in `review.editable`, in sub-flows too."""
    found = islice(_faults([], plan), _MOST_FAULTS) if plan.as_node.may_call_once else ()
    return list(dict.fromkeys(found))


def _faults(outer: Address, plan: Plan) -> Iterator[Fault]:
    for name, node in plan.nodes.items():
        body, address = node.each or node, [*outer, (plan, name)]
        approval = ".".join(each for _, each in address)
        for entry in body.review.policy.editable if body.review and body.review.before else ():
            for step in steps_ignoring(address, tuple(entry.split("."))):
                first, _, inner = step.partition(".")
                if outer and first == outer[0][1]:
                    continue  # That is a fault of the sub-flow, which has it whoever runs it.
                holder = address[0][1]
                mend = (
                    f"Have it read that value from the output of '{holder}'"
                    if is_echo(body)
                    else f"Have it read what '{holder}' returns, approve the value in an earlier `echo` node"
                )
                message = (
                    f"{f'Its step {inner!r}' if inner else 'It'} would go by the original value after a "
                    f"reviewer has changed `{entry}` on '{approval}'. {mend}, "
                    f"or take `{entry}` out of `editable`."
                )
                yield Fault(("nodes", first), message)
        if body.flow and body.flow.needs_approval:
            yield from _faults(address, body.flow)


def steps_ignoring(address: Address, field: Path) -> list[str]:
    """The later `once` nodes that read what this field of the node's input was made from, and not the field.

    With them come the approvals that do so, on the way to a `once` node that gets the changed value.
    A field that is worked out from several values is ignored by a node that reads them all.
    """
    plan, name = address[-1]
    in_text = is_text(plan.definition["nodes"][name].get("input"), field)
    found = [
        _Tracer(address, any_item(field), in_text).steps(paths) for paths in sources_of(plan, name, field)
    ]
    return [step for step in found[0] if all(step in others for others in found)] if found else []


@dataclass
class _Tracer:
    address: Address
    field: Path
    in_text: bool
    """The field is text that quotes other values. Only a field of the same name can stand in its place."""

    def steps(self, sources: set[Path]) -> list[str]:
        self._found: list[str] = []
        self._approvals: list[str] = []
        """Those that go by the original."""
        self._acting: list[str] = []
        """The `once` nodes that get the changed value."""
        self._sources = [sources]
        for plan, name in reversed(self.address[:-1]):
            given = [path[1:] for path in self._sources[0] if path[0] == "input"]
            made_from = (each for path in given for each in sources_of(plan, name, path))
            self._sources.insert(0, set().union(*made_from))
        self._through_flow(self.address[0][0], Versions(set(), set()), "", depth=0)
        guards = (each for each in self._approvals if _leads_to(self.address[0][0], each, self._acting))
        return list(dict.fromkeys([*self._found, *guards]))

    def _through_flow(self, plan: Plan, given: Versions, prefix: str, depth: int | None) -> Versions:
        """`depth` is the flow's place in the address, or None if all of it comes after the change."""
        by_name: dict[object, Versions] = defaultdict(lambda: Versions(set(), set()))
        by_name["input"] = _under(("input",), given)
        edited, later = None, set(plan.nodes)
        if depth is not None:
            edited = self.address[depth][1]
            later = set(plan.descendants(edited))
            for path in self._sources[depth]:
                by_name[path[0]].old.add(Place(path))
        passed_over = instead_of_change(plan, edited) if edited else set()
        declining, earlier = only_after_rejection(plan), set(plan.ancestors(edited) if edited else ())
        for name in plan.in_order:
            node = plan.nodes[name]
            seen = _joined(by_name[each] for each in ("input", *node.needs))
            read = _read_by(plan, node, seen)
            if name in passed_over:
                continue
            if depth is not None and read.old and read.new:
                written = plan.definition["nodes"][name].get("input")
                unreached = unreached_changes(written, seen, self._sources[depth])
                read = Versions(read.old, {each for each in read.new if each.path not in unreached})
            if name in declining and edited not in declining:  # It may quote what was asked for.
                read.new.add(_AFTER_CHANGE)
            approvals_before, may_guard = len(self._approvals), name != edited and name not in earlier
            if (
                may_guard
                and seen.old
                and not self.in_text
                and asks_by_original(plan, node, seen, read, self.field)
            ):
                self._approvals.append(prefix + name)
            inner, is_after = None, name in later
            if name == edited and depth is not None and depth + 1 < len(self.address):
                inner = depth + 1
            elif name == edited:
                kept = {each for each in read.old if not overlap(each.path, self.field)}
                read, is_after = Versions(kept, {Place(self.field)}), True
            if read.old or read.new or inner:
                output = self._through_node(plan, name, read, prefix, inner, is_after=is_after)
                holder = (name, "items", ANY_ITEM) if node.kind is Kind.MAP else (name,)
                by_name[name] = _joined([by_name[name], _under(holder, output)])
            if name in earlier:  # The approvals in it are meant to come before the change.
                del self._approvals[approvals_before:]
        if not prefix:
            return given  # Nothing acts on the run's output.
        leaves = {name: f"{{{{ {name} }}}}" for name, others in plan.dependents.items() if not others}
        written = plan.definition.get("output") or leaves
        return Versions(*(places_in(written, places) for places in _joined(by_name.values())))

    def _through_node(
        self, plan: Plan, name: str, read: Versions, prefix: str, depth: int | None, *, is_after: bool
    ) -> Versions:
        body = plan.nodes[name].each or plan.nodes[name]
        found_before, is_edited = len(self._found), (plan, name) == self.address[-1]
        if body.flow:
            output = self._through_flow(body.flow, read, f"{prefix}{name}.", depth)
        elif is_echo(body):
            output = read
        elif is_edited and body.runs == "human" and self.field[:1] == ("proposal",):
            output = Versions(*(set(places_under(("proposal",), places)) for places in read))
        else:
            written = plan.definition["nodes"][name].get("input")
            keys = frozenset(written if isinstance(written, dict) else ())
            output = Versions(_in_output(read.old, keys, named=True), _in_output(read.new, keys))
            output.new.update([_AFTER_CHANGE] if read.new else ())
        if _calls_once(body) and any(each.form for each in read.new):
            self._acting.append(prefix + name)
        if _calls_once(body) and self._uses_original(read):
            self._found.append(prefix + name)
        # A step that always asks shows people what it will really use.
        always_asks = body.review and body.review.policy.before is True
        if depth is None and (not is_after or (always_asks and not is_edited)):
            del self._found[found_before:]
        return output

    def _uses_original(self, read: Versions) -> bool:
        old = {each for each in read.old if not self.in_text or each.path[-1:] == self.field[-1:]}
        return uses_original(Versions(old, read.new), self.field)


def _leads_to(plan: Plan, step: str, others: list[str]) -> bool:
    """Whether one of the others is the step, is in it, or depends on it. The names are dotted paths."""
    name, _, inner = step.partition(".")
    later, parts = set(plan.descendants(name)), [each.partition(".") for each in others]
    if any(first in later for first, _, _ in parts):
        return True
    inside, flow = (
        [rest for first, _, rest in parts if first == name],
        (plan.nodes[name].each or plan.nodes[name]).flow,
    )
    return _leads_to(flow, inner, inside) if flow and inner else bool(inside)


def _calls_once(body: NodePlan) -> bool:
    if body.flow:
        return body.fallback_use is not None and body.fallback_use.effect is Effect.ONCE
    return body.may_call_once


def _in_output(read: set[Place], keys: frozenset[str], *, named: bool = False) -> set[Place]:
    """With `named`, a value that merely came along is expected only under the key that it had."""
    found = set()
    for each in read:
        if each.is_named or not named:
            field = each.path[-1] if each.path and each.is_direct else None
            others = keys - set(each.path[:1])
            found.add(Place((), is_direct=False, form=each.form, field=field, other_fields=others))
        if each.path:
            found.add(each)
    return found


def _under(holder: Path, versions: Versions) -> Versions:
    return Versions(*({replace(each, path=(*holder, *each.path)) for each in places} for places in versions))


def _joined(parts: Iterable[Versions]) -> Versions:
    whole = Versions(set(), set())
    for part in parts:
        whole.old.update(part.old)
        whole.new.update(part.new)
    return whole


def _read_by(plan: Plan, node: NodePlan, seen: Versions) -> Versions:
    read = Versions(*(places_in_input(plan, node.name, places) if places else set() for places in seen))
    if not read.new or node.kind is Kind.MAP or plan.definition["nodes"][node.name].get("input") is not None:
        return read
    # Without `input` it gets its dependencies' outputs merged, so the last to have a key gives it.
    new = set[Place]()
    for need in node.needs:
        old, changed = (set(places_under((need,), places)) for places in seen)
        if {each.path for each in old if each.path} & {each.path for each in new}:
            new = set()
        new |= changed
    return Versions(read.old, new)
