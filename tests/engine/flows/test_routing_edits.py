from engine.core.definition.yaml_source import YamlSource
from engine.flows.editing.edits import Edit, apply_edit
from engine.flows.editing.outline import Outline

TEXT = """\
name: bill
nodes:
  old: {tool: echo}
  a: {tool: echo, when: "{{ run.decisions.old.by != run.decisions['old'].comment }}"}
  b: {tool: echo, review: {queue: "{{ old.team }}", exclude_deciders_of: [old]}}
"""


def test_decisions_and_routing_keys_are_edges_and_follow_a_rename():
    assert Outline(YamlSource(TEXT).value).needs == {"old": [], "a": ["old"], "b": ["old"]}
    assert apply_edit(TEXT, Edit(do="rename", node="old", text="new"))[0] == TEXT.replace("old", "new")
