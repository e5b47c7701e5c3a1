"""Follows a rejection through a flow, where `on_reject: skip` lets the run go on after it."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache

from engine.core.definition.batch_reads import BatchReads
from engine.core.definition.dotted_paths import texts_in
from engine.core.definition.plan import Kind, NodePlan, Plan
from engine.core.definition.run_mentions import holds_after
from engine.core.expressions.field_reads import (
    ANY_ITEM,
    fallbacks,
    item_tests,
    overlap,
    paths_counted,
    paths_read,
    sole_path,
)
from engine.core.values import Path

_AN_ACTION = re.compile(r"""['"](accept|edit|reject)['"]""")


def skips_on_reject(node: NodePlan) -> bool:
    return bool(node.review and node.review.policy.on_reject == "skip")


def succeeds_after_rejection(node: NodePlan) -> bool:
    body = node.each or node
    return (node.kind is Kind.MAP and skips_on_reject(body)) or _skips_inside(body)


def _skips_inside(body: NodePlan) -> bool:
    return body.flow is not None and bool(rejectable(body.flow))


@lru_cache(maxsize=256)
def rejectable(plan: Plan) -> list[str]:
    """The nodes after whose rejection, or that of a step in them, the flow goes on.

    A model's calls are left out: it is told of each rejection, and chooses what follows.
    """
    bodies = ((name, node.each or node) for name, node in plan.nodes.items())
    return [name for name, body in bodies if skips_on_reject(body) or _skips_inside(body)]


@dataclass(frozen=True)
class Unaware:
    """Why a node runs after the rejection although the flow never says that it should."""

    branch: str | None = None
    """The node whose `when` holds by a slip. None if a map or a sub-flow has hidden the rejection."""
    undecided: str | None = None
    """The node whose decision that `when` reads, and which the rejection has kept from being asked."""


class AfterRejection:
    """What becomes of each later node when the node `name`, or a step in it, is rejected.

    Without `counts_stop`, a `when` on the results of a map as a whole is not taken to stop anything: it may
    hold although an item was rejected.
    """

    def __init__(self, plan: Plan, name: str, *, counts_stop: bool = True) -> None:
        self._counts_stop = counts_stop
        self._plan, self._name, self._rejected = plan, name, plan.nodes[name]
        self._is_hidden = succeeds_after_rejection(self._rejected)
        self.unaware: dict[str, Unaware] = {}
        self.by_item: set[str] = set()
        """The maps among those that leave out the rejected items."""
        self._cut_off: set[str] = set()
        self._choosing: set[str] = set()
        """The nodes whose `when` reads how the decision went."""
        self._telling: dict[str, set[str]] = {}
        """The nodes whose outputs may show the rejection, each with the keys that are known not to."""
        is_map = self._rejected.kind is Kind.MAP
        self.batch = BatchReads(plan, name, self._is_shown_by_results) if is_map else None
        for later in plan.descendants(name):
            self._follow(plan.nodes[later])
            if self.batch:
                self.batch.note(plan.nodes[later], by_item=later in self.by_item)

    def _follow(self, node: NodePlan) -> None:
        written = self._plan.definition["nodes"][node.name]
        if any(self._skips(node, need) for need in node.needs):
            self._cut_off.add(node.name)
            self._telling[node.name] = set()
        elif node.when and self._tests_rejection(written["when"]):
            self._choosing.add(node.name)
            self._telling[node.name] = set()
        else:
            if why := next(filter(None, (self._passes_on(node, need) for need in node.needs)), None):
                self.unaware[node.name] = why
            if node.kind is Kind.MAP and self._leaves_out_rejected(node):
                self.by_item.add(node.name)
                self._telling[node.name] = set()
            elif (given := written.get("input")) is None:
                if node.kind is not Kind.MAP and not self._telling.keys().isdisjoint(node.needs):
                    self._telling[node.name] = set()
            elif self.is_shown_by(given):
                fields = given.items() if isinstance(given, dict) else ()
                self._telling[node.name] = {key for key, value in fields if not self.is_shown_by(value)}

    def _skips(self, node: NodePlan, need: str) -> bool:
        if need in node.branches_on:
            return need in self._cut_off
        is_absent = need in self._cut_off or need in self._choosing
        return need not in node.may_skip and (is_absent or (need == self._name and not self._is_hidden))

    def _passes_on(self, node: NodePlan, need: str) -> Unaware | None:
        if need == self._name and self._is_hidden:
            return Unaware()
        if need in node.branches_on:
            written = self._plan.definition["nodes"]
            if need == self._name:
                return None if self._tests_rejection(written[node.name]["when"]) else Unaware(node.name)
            if (
                need in self._choosing
                and holds_after(written[need]["when"], self._name, "reject") is not True
                and holds_after(written[node.name]["when"], need, None) is not False
            ):
                return Unaware(node.name, need)
        return self.unaware.get(need)

    def _tests_rejection(self, when: object) -> bool:
        paths, action = paths_read(when), ("run", "decisions", self._name, "action")
        if action in paths and _AN_ACTION.search(str(when)):
            return True
        paths = {path for path in paths if path[0] != "run"}
        if self.batch and not self._counts_stop:
            is_for_item = any(path[0] in ("item", "index") for path in paths)
            if not (is_for_item and self.batch.tests_item(str(when))):
                return self._show({path for path in paths if not self.batch.is_result(path)})
        return self._show(paths, str(when))

    def _leaves_out_rejected(self, node: NodePlan) -> bool:
        written = self._plan.definition["nodes"][node.name]
        items, when = sole_path(written["map"]), written.get("when")
        if self.is_shown_by(written["map"]) or self._tests_rejection(when):
            return True
        if items is None:
            return False
        tested = {(*items, ANY_ITEM, *path[1:]) for path in paths_read(when) if path[0] == "item"}
        if _skips_inside(self._rejected.each or self._rejected):
            return self._show(tested)
        reads_item = "input" not in written or any(map(_needs_item, texts_in(written["input"])))
        return bool(tested or reads_item) and self._show({(*items, ANY_ITEM)})

    def is_shown_by(self, written: object) -> bool:
        """Whether a value with these expressions in it comes out otherwise after the rejection."""
        return any(
            self._show(self._not_replaced(paths_read(text) | item_tests(text), text))
            for text in texts_in(written)
        )

    def _not_replaced(self, paths: set[Path], text: str) -> set[Path]:
        """Leaves out what has a fallback: `ask.sum | default(input.sum)` gives the rejected sum."""
        replaced = {
            path[0]
            for each in fallbacks(text)
            if any(path[0] == self._name or path[0] in self._telling for path in each.value)
            and not self._show(set(each.instead))
            for path in each.value | each.test
        }
        return {path for path in paths if path[0] not in replaced}

    def _is_shown_by_results(self, text: str) -> bool:
        """The map's whole list counts too, since it has null for a rejected item."""
        has_nulls = not _skips_inside(self._rejected.each or self._rejected)
        whole = (paths_read(text) - paths_counted(text)) & {(self._name,), (self._name, "items")}
        return self.is_shown_by(text) or (has_nulls and bool(self._not_replaced(whole, text)))

    def _show(self, paths: set[Path], source: str = "") -> bool:
        return any(map(self._shows, paths | item_tests(source)))

    def _shows(self, path: Path) -> bool:
        name, inside, body = path[0], path[1:], self._rejected.each or self._rejected
        if name == "run":
            return len(path) > 2 and overlap(path, ("run", "decisions", self._name, "action"))
        if name != self._name:
            return name in self._telling and not (inside and inside[0] in self._telling[str(name)])
        if self._rejected.kind is Kind.MAP:
            if len(inside) < 2:  # The list itself is as long as ever.
                return False
            inside = inside[2:]
        if body.flow is None or not _skips_inside(body):
            return True
        return bool(inside) and _output_shows_rejections(body.flow, inside)


def _needs_item(text: str) -> bool:
    """Whether it reads `item`, and has no other data to take if that is null."""

    def has_item(paths: Iterable[Path]) -> bool:
        return any(path[0] == "item" for path in paths)

    is_replaced = any(has_item(each.value) and not has_item(each.instead) for each in fallbacks(text))
    return has_item(paths_read(text)) and not is_replaced


@lru_cache(maxsize=256)
def _output_shows_rejections(flow: Plan, path: Path) -> bool:
    written, rest = flow.definition.get("output"), list(path)
    while rest and isinstance(written, dict):
        written = written.get(rest.pop(0), "")
    source = () if written is None else sole_path(written)
    found = (AfterRejection(flow, name) for name in rejectable(flow))
    return all(
        each.is_shown_by(written) if source is None else each._shows((*source, *rest)) for each in found
    )
