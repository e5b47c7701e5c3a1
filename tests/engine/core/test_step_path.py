"""Building and parsing the names of steps."""

import re

from engine.core.definition.step_path import StepPath


def test_a_name_is_built_from_its_container_and_parsed_back():
    path = StepPath(StepPath(StepPath(StepPath("").member("orders")).item(3)).member("check"))
    assert path.name == "orders[3].check"
    assert (path.outermost_node, path.without_indexes) == ("orders", "orders.check")
    assert path.with_containers() == ["orders", "orders[3]", "orders[3].check"]
    assert path.split_at_sub_flow() == (StepPath("orders[3]"), StepPath("check"))


def test_a_pattern_matches_the_steps_of_one_node():
    names = ["a.b", "a[1].b", "a.b[2]", "a[10].b[2]", "a.bc", "axb", "c.a.b"]

    def matching(mapped):
        return [name for name in names if re.search(StepPath.pattern_for("a.b", mapped=mapped), name)]

    assert matching(mapped=False) == ["a.b", "a[1].b"]
    assert matching(mapped=True) == ["a.b[2]", "a[10].b[2]"]
