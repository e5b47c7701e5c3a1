import pytest

from engine import ToolError
from engine.core.expressions.compiler import ExpressionCompiler
from engine.core.values import encode

SCOPE = {
    "x": {"items": [1, 2], "n": 3, "no": False, "none": None, "text": "{{ 7 * 7 }}", "rows": [{"keys": 1}]},
    "gone": None,
    "評価": {"点": 5},
    "range": {"n": 1},
    "self": {"n": 1},
    "loop": {"n": 1},
}


def evaluate(source):
    faults = []
    expression = ExpressionCompiler(SCOPE, {"gone"}, faults).value(source, ())
    assert not faults
    return expression.evaluate({name: SCOPE[name] for name in expression.names})


@pytest.mark.parametrize(
    ("source", "value"),
    [
        ("{{ x.n }}", 3),
        ("{{ x.n | string }}", "3"),
        ("{{ x.no }}", False),
        ("{{ x.none }}", None),
        ("{{ x.items }}", [1, 2]),
        ("{{ x.items | length }}", 2),
        ("{{ x.rows | map(attribute='keys') }}", [1]),
        ("{{ x.get('absent', 0) }}", 0),
        ("{{ x.absent is defined }}", False),
        ("{{ x.absent | default(1) }}", 1),
        ("{{ x.n if x.no }}", None),
        ("a{{ x.n if x.no }}", "a"),
        ("{{ x.n }}{{ x.n }}", "33"),
        ("{{ x.no }} {{ x.none }} {{ x.rows }} <&> {#", 'false null [{"keys":1}] <&> {#'),
        ("{{ true }} {{ [1, 'a'] }}", 'true [1,"a"]'),
        ("{{ x.text }}", "{{ 7 * 7 }}"),
        ("say {{ x.text }}", "say {{ 7 * 7 }}"),
        ("{% for i in x.items %}{{ i }},{% endfor %}", "1,2,"),
        ("{{ gone.a.b[0] }}", None),
        ("{{ 評価.点 + 1 }}", 6),
        ("{{ range.n + 1 }}", 2),
        ("{{ loop.n + 1 }}", 2),
        ("{{ self.n + 1 }}", 2),
        ({"{{ x.n }}": ["{{ x.n }}", 1]}, {"{{ x.n }}": [3, 1]}),
    ],
)
def test_values(source, value):
    assert encode(evaluate(source)) == encode(value)


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("{{ x.txet }}", "Did you mean 'text'?"),
        ("a {{ [x.absent] }}", "Unknown field 'absent'"),
        ("{{ x.absent == 1 }}", "Unknown field 'absent'"),
        ("{{ x.values }}", "Unknown field 'values'"),
        ("{{ x.items[2] }}", "no item 2"),
        ("{{ x.n / 0 }}", "division by zero"),
        ("{{ x.__class__ }}", "Unknown field"),
        ("{{ x.text | attr('__class__') }}", "unsafe"),
        ("{{ x.text.__class__() }}", "unsafe"),
        ("{{ x.clear() }}", "unsafe"),
        ("{{ 9 ** (9 ** 9) }}", "too large"),
        ("{{ x.text * 10 ** 9 }}", "TOOLSNODE_MAX_VALUE_BYTES"),
        ("{{ x.text | center(10 ** 10) }}", "TOOLSNODE_MAX_VALUE_BYTES"),
        ("{{ 'a' | center(9999999999) }}", "TOOLSNODE_MAX_VALUE_BYTES"),
        ("{{ x.text.zfill(10 ** 10) }}", "TOOLSNODE_MAX_VALUE_BYTES"),
        ("{{ ('a' * 99999) | replace('a', 'b' * 99999) }}", "TOOLSNODE_MAX_VALUE_BYTES"),
        ("{{ '%9999999999d' % x.n }}", "width"),
        ("{{ '%.9999999999f' | format(x.n) }}", "width"),
        ("{{ '{:>9999999999}'.format(x.n) }}", "width"),
        ("{% set m = 'a' * 99999 %}{% for a in m %}{% for b in m %}{% endfor %}{% endfor %}", "took over"),
    ],
)
def test_errors_name_their_cause(source, words):
    with pytest.raises(ToolError) as failure:
        evaluate(source)
    assert (words in str(failure.value), failure.value.kind) == (True, "expression")


def test_the_bounds_leave_ordinary_formats_and_loops_alone():
    source = "{{ '%05.1f' % x.n }} {{ '{:>3}'.format(x.n) }} {{ 'a' | center(3) }} {{ x.n % 2 }} "
    source += "{% for n in x.items %}{{ loop.index }}/{{ loop.length }}{% endfor %}"
    assert evaluate(source) == "003.0   3  a  1 1/22/2"
