import pytest

from engine.core.definition.compiler import check_definition
from engine.core.definition.registry import Registry
from engine.core.definition.yaml_source import YamlSource, to_yaml
from engine.core.errors import InvalidInput
from engine.tools.echo import Echo
from tests.support.tools import OnceProbe


def faults(text, **flows):
    registry = Registry()
    registry.add(Echo, OnceProbe)
    with pytest.raises(InvalidInput) as refusal:
        source = YamlSource(text)
        try:
            check_definition(source.value, registry, flows)
        except InvalidInput as error:
            raise InvalidInput(*source.locate(error.faults)) from None
    return refusal.value.faults


def test_every_fault_is_told_at_once_with_its_place_and_line():
    found = faults(
        """name: f
descripton: x
nodes:
  score:
    tool: ecoh
    retry: {attempts: 0}
  b:
    tool: echo
    needs: [scor]
    input:
      x: "{{ scoer.x }}"
      y: ["{{ 1 + }}"]
    review: {belwo: 1}
    output_schema: {type: objet}
  c: {tool: echo, needs: [d]}
  d: {tool: echo, when: "{{ c.x }}"}
output: {x: "{{ item }}"}
"""
    )
    expected = [
        (2, "descripton", "Did you mean 'description'?"),
        (5, "nodes.score.tool", "Did you mean 'echo'?"),
        (6, "nodes.score.retry.attempts", "1"),
        (9, "nodes.b.needs[0]", "Did you mean 'score'?"),
        (11, "nodes.b.input.x", "Did you mean 'score'?"),
        (12, "nodes.b.input.y[0]", "Bad expression"),
        (13, "nodes.b.review.belwo", "Did you mean 'below'?"),
        (14, "nodes.b.output_schema.type", "Not a valid JSON Schema"),
        (15, "nodes.c", "c → d → c"),
        (17, "output.x", "Unknown name 'item'"),
    ]
    assert [(fault.line, fault.place) for fault in found] == [each[:2] for each in expected]
    assert all(words in fault.message for fault, (*_, words) in zip(found, expected, strict=True))


@pytest.mark.parametrize(
    ("nodes", "words"),
    [
        ("{}", "at least 1"),
        ("{a: }", "must be an object"),
        ("{a: {}}", "either `tool` or `flow`"),
        ("{input: {tool: echo}}", "identifier"),
        ("{a-b: {tool: echo}}", "identifier"),
        ("{1: {tool: echo}}", "identifier"),
        ("{a: {tool: echo, needs: [a]}}", "a → a"),
        ("{a: {tool: echo, needs: b}}", "must be a list"),
        ("{a: {tool: echo}, a: {tool: echo}}", "duplicate key"),
        ("{a: {tool: echo, input: {x: {{ input.x }}}}}", "in quotes"),
        ("{a: {tool: echo, input: {x: .nan}}}", "NaN"),
        ("{a: {tool: echo, input: !!python/object/apply:os.getcwd []}}", "Not valid YAML"),
        ("{a: {tool: echo, input: &x {y: *x}}}", "nested deeper"),
        ("{a: {tool: echo, when: input.x}}", "exactly one expression"),
        ("{a: {tool: echo, input: {x: '{{ output.x }}'}}}", "Unknown name 'output'"),
        ("{a: {tool: echo, map: '{{ item }}'}}", "Unknown name 'item'"),
        ("{a: {tool: echo, input: {x: '{{ 1 | lenght }}'}}}", "Did you mean 'length'?"),
        ("{a: {tool: echo, input: {x: '{% include \"x\" %}'}}}", "cannot include"),
        ("{a: {tool: echo, timeout: true}}", "must be a number"),
        (f"{{a: {{tool: echo, timeout: {10**400}}}}}", "too large"),
        ("{a: {tool: echo, rate_limit: fast}}", "not a rate"),
        ("{a: {tool: echo, concurrency: 2}}", "only with `map`"),
        ("{a: {tool: echo, fallback: {}}}", "either `tool` or `output`"),
        ("{a: {tool: echo, middleware: [nope]}}", "Unknown middleware"),
        ("{a: {tool: echo, review: {on_deadline: accept}}}", "needs a `deadline`"),
        ("{a: {tool: echo, review: {deadline: 1, on_deadline: {escalte: q}}}}", "on_deadline"),
        ("{a: {tool: echo, review: {deadline: 1, on_deadline: {escalate: q, x: 1}}}}", "on_deadline"),
        ("{a: {tool: probe_once, cache: {ttl: 1}}}", "effect is none"),
        ("{a: {flow: nope}}", "Unknown flow"),
        ("{a: {flow: f}}", "f → f"),
        ("{a: {flow: g}}", "f → g → f"),
    ],
)
def test_a_fault_is_named(nodes, words):
    found = faults(f"name: f\nnodes: {nodes}", g={"name": "g", "nodes": {"a": {"flow": "f"}}})
    assert words in "\n".join(map(str, found))


def test_yaml_keeps_words_and_dates_as_text_and_survives_an_export():
    value = YamlSource("{no: on, day: 2026-01-31, time: 12:30, sign: =, zip: '007', nul: \"\\0\"}").value
    assert value == {"no": "on", "day": "2026-01-31", "time": "12:30", "sign": "=", "zip": "007", "nul": "\0"}
    value |= {"odd": ["null", "1e3", "0o7", "<<", " x\n", "\x85", "😀", "a  b " * 50, 1e-7, 1e22, 2**70]}
    assert YamlSource(to_yaml(value)).value == value


def test_aliases_that_multiply_are_refused_unexpanded():
    lines = [f"k{n}: &k{n} [{', '.join([f'*k{n - 1}' if n else 'x'] * 10)}]" for n in range(12)]
    assert "TOOLSNODE_MAX_VALUE_BYTES" in faults("\n".join(lines))[0].message
