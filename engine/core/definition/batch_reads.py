"""After a map of approvals, tells what reads the map's results from what reads the list that it was given."""

import re
from collections.abc import Callable

from engine.core.definition.dotted_paths import texts_in
from engine.core.definition.plan import Kind, NodePlan, Plan
from engine.core.definition.value_tracing import with_originals
from engine.core.expressions.field_reads import gives_text, overlap, paths_counted, paths_read
from engine.core.values import Path

_FILTERS = re.compile(r"\|\s*(select|reject)")


class BatchReads:
    """`shows` says whether an expression comes out otherwise if an item of the map `name` is rejected."""

    def __init__(self, plan: Plan, name: str, shows: Callable[[str], bool]) -> None:
        self._plan, self._name, self._shows = plan, name, shows
        self._results = {name}
        """The map, and the later nodes whose items or input come from its results."""
        self._acted = {name} if plan.nodes[name].may_call_once else set()
        """Those of them with a side effect, which a later node may simply report."""
        self._list = self._behind(paths_read(plan.definition["nodes"][name]["map"]))

    def note(self, node: NodePlan, *, by_item: bool) -> None:
        """Call it for each later node, in order. `by_item`: it is a map that leaves out rejected items."""
        if by_item or any(map(self._shows_results, self._fields(node))) or self._gets_only_results(node):
            self._results.add(node.name)
            self._acted.update([node.name] if node.may_call_once else ())

    def is_result(self, path: Path) -> bool:
        return path[0] in self._results

    def tests_item(self, when: str) -> bool:
        """Whether a condition reads more of the results than how many there are."""
        return any(map(self.is_result, _values_read(when)))

    def maps_over_list(self, node: NodePlan) -> bool:
        return self._is_list(paths_read(self._plan.definition["nodes"][node.name].get("map")))

    def takes_list(self, node: NodePlan) -> bool:
        """Whether a field of its input, other than text, is made from the list and not from the results."""
        fields = (
            each for each in self._fields(node) if not gives_text(each) and not self._shows_results(each)
        )
        return any(self._is_list(paths) or self._is_copy(paths) for paths in map(_values_read, fields))

    def takes_wrong_item(self, node: NodePlan) -> bool:
        """Whether it looks in the list by `index`, which after `select` counts only the approved items."""
        items = self._plan.definition["nodes"][node.name].get("map")
        if not _FILTERS.search(str(items)) or not any(map(self.is_result, paths_read(items))):
            return False
        reads = map(_values_read, self._fields(node))
        return any(("index",) in paths and self._is_list(paths) for paths in reads)

    def takes_results(self, node: NodePlan) -> bool:
        """Whether what it acts on comes from the results. A count or a memo beside other data does not."""
        if self.maps_over_list(node) or self.takes_list(node):
            return False
        fields = self._fields(node)
        if not (showing := list(filter(self._shows_results, fields))):
            return self._gets_only_results(node) and self._acted.issuperset(node.needs)
        return (
            showing == fields
            or any(path[0] in self._acted for path in paths_read(showing))
            or any(not gives_text(each) and self.tests_item(each) for each in showing)
        )

    def _fields(self, node: NodePlan) -> list[str]:
        return list(filter(paths_read, texts_in(self._plan.definition["nodes"][node.name].get("input"))))

    def _gets_only_results(self, node: NodePlan) -> bool:
        has_input = self._plan.definition["nodes"][node.name].get("input") is not None
        return not has_input and node.kind is not Kind.MAP and self._results.issuperset(node.needs)

    def _shows_results(self, text: str) -> bool:
        return any(map(self.is_result, paths_read(text))) and self._shows(text)

    def _is_copy(self, paths: set[Path]) -> bool:
        """A field of a sub-flow's output that a rejection leaves as it is stands for the list."""
        return any(path[0] == self._name and len(path) > 3 for path in with_originals(self._plan, paths))

    def _is_list(self, paths: set[Path]) -> bool:
        return any(overlap(one, other) for one in self._behind(paths) for other in self._list)

    def _behind(self, paths: set[Path]) -> set[Path]:
        """The paths, and the lists of which `echo` nodes and other maps have made them. None is a result."""
        found, todo = set[Path](), paths
        while (
            todo := {
                each
                for each in with_originals(self._plan, todo)
                if each[0] not in ("item", "index", "run") and not self.is_result(each)
            }
            - found
        ):
            found |= todo
            written = self._plan.definition["nodes"]
            todo = paths_read([written[each[0]].get("map") for each in todo if each[0] in written])
        return found


def _values_read(source: object) -> set[Path]:
    return paths_read(source) - paths_counted(source) if isinstance(source, str) else set()
