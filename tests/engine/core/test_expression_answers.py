"""An expression that cannot give a right answer fails. It never gives a plausible wrong one."""

import json
import random
from decimal import ROUND_HALF_UP, Decimal

import pytest

from engine import ToolError
from engine.core.expressions.compiler import ExpressionCompiler
from engine.core.expressions.sandbox import SANDBOX
from engine.core.values import dump, encode

ROWS = [{"n": 0.1, "ok": True, "sum": "900", "flag": "false"}, {"n": 0.2, "ok": False, "sum": "1000"}]
DATA = {"amount": "1,250.00", "price": 19.99, "yes": True, "nil": None, "no": "false", "rows": ROWS}


def evaluate(source, as_condition=False, **scope):
    scope, faults = {"x": DATA, "gone": None, **scope}, []
    compiler = ExpressionCompiler(scope, {"gone"}, faults)
    expression = (compiler.typed if as_condition else compiler.value)(source, ())
    assert not faults
    return expression.evaluate(scope)


def failure(source, **options):
    with pytest.raises(ToolError) as caught:
        evaluate(source, **options)
    assert (caught.value.kind, caught.value.retryable) == ("expression", False)
    return str(caught.value).split("}: ", 1)[1]


@pytest.mark.parametrize("around", ["{}\n", " {} ", "\n\t{}\r\n\n"])
@pytest.mark.parametrize(("inner", "value"), [("x.price > 100", False), ("x.rows", ROWS), ("x.no", "false")])
def test_white_space_around_a_lone_expression_does_not_change_it(around, inner, value):
    assert encode(evaluate(around.format("{{ " + inner + " }}"))) == encode(value)


def test_white_space_beside_anything_more_is_text():
    assert evaluate(" {{ 1 }} {{ 2 }}\n") == " 1 2\n"
    assert evaluate("{{ 1 }}.\n") == "1.\n"


RIGHT = {
    # Numbers from text
    "' 12.50 ' | float": 12.5,
    "x.amount | float(0)": 0,
    "x.amount | float(default=null)": None,
    "x.amount | replace(',', '') | float > 1000": True,
    "'12.7' | int": 12,
    "'12345678901234567890.0' | int": 12345678901234567890,
    "'ff' | int(base=16)": 255,
    "x.nil | int(7)": 7,
    # Amounts
    "(x.price * 100) | int": 1999,
    "0.1 + 0.2 == 0.3": True,
    "1.1 - 1": 0.1,
    "0.3 // 0.1": 3.0,
    "1 / 3 * 3": 1.0,
    "-7 // 2": -4,
    "-7.5 % 2": 0.5,
    "x.price is divisibleby 0.01": True,
    "x.rows | sum(attribute='n')": 0.3,
    "x.rows | sum('ok', start=1)": 2,
    "[[1], [2]] | sum(start=[])": [1, 2],
    "2.5 | round": 3.0,
    "-2.5 | round": -3.0,
    "-0.1 | round": 0.0,
    "2.675 | round(2)": 2.68,
    "1.1 | round(2, 'ceil')": 1.1,
    "x.price | round(precision=2, method='floor')": 19.99,
    "1250 | round(-2)": 1300,
    "'%.2f' | format(2.675)": "2.68",
    "'{:,.2f} {:.0%}'.format(1000.125, 0.125)": "1,000.13 13%",
    "'%03d%% %x %5s' % (7.0, 255, 'a')": "007% ff     a",
    # Values as text
    "'Paid: ' ~ true ~ x.nil ~ ['a']": 'Paid: truenull["a"]',
    "'a' ~ (1 if false)": "a",
    "[true, null, 'a'] | join(d=', ')": "true, null, a",
    "x.rows | join('/', attribute='ok')": "true/false",
    "'%s %s' % (true, ['a'])": 'true ["a"]',
    "'%(a)s' | format(a=null)": "null",
    "'{} {a!s} {b[0]:>6}'.format(true, a=null, b=[false])": "true null  false",
    "'{yes}'.format_map(x)": "true",
    "'a?' | replace('?', true)": "atrue",
    "{'a': true, 'b': 'c d'} | urlencode": "a=true&b=c+d",
    "{'a': true, 'b': null} | xmlattr": ' a="true"',
    "{'é': [true]} | tojson": '{"é":[true]}',
    "{'é': [true]} | tojson(indent=2)": '{\n  "é": [\n    true\n  ]\n}',
    "[null] | pprint": "[\n  null\n]",
    "'<' | e | e": "&lt;",
    # Lists
    "[1, null] | select | length": 1,
    "'some' if [null] | select else 'none'": "none",
    "[1, 2] | map('string') | last": "2",
    "([1, 2] | reverse)[0]": 2,
    "([1, 1] | unique) + [2]": [1, 2],
    "[1, 2, 3] | batch(2, fill_with=0)": [[1, 2], [3, 0]],
    "[1, 2, 3] | slice(slices=2) | length": 2,
    "{'a': 1} | items == [['a', 1]]": True,
    "x.rows | groupby('ok') | map(attribute='grouper')": [False, True],
    "x.rows | selectattr('ok') | map(attribute='n')": [0.1],
    "x.rows | rejectattr('n', '>', 0.1) | length": 1,
    "x.rows | selectattr('flag', 'defined') | length": 1,
    "x.rows | map(attribute='flag', default='-')": ["false", "-"],
    "x.rows | map(attribute='flag') | map('default', '-')": ["false", "-"],
    "x.rows | map(attribute='sum') | map('int') | max": 1000,
    "(x.rows | sort(attribute='ok,n', reverse=true))[0].n": 0.1,
    "[] | first | default(default_value=0)": 0,
    "gone.items | select | map(attribute='label')": [],
    # Comparisons
    "'2027-01-31' < '2027-02-01'": True,
    "['10000', '02134'] | sort": ["02134", "10000"],
    "0 < x.price <= 20": True,
    "0 < x.price < 5": False,
    "x.price != ''": True,
    "x.nil == 0": False,
    "2 == 2.0": True,
    "2 in [1, 'all', null]": False,
    "[1] in [(1,)]": True,
    "'b' not in {'a': 1}": True,
    "'als' in x.no": True,
    "x.yes is number": False,
    "x.yes is true": True,
    "1000 is sameas 1000": True,
    # Text as a condition, and as a choice
    "gone.label or 'no'": "no",
    "'no' or gone.label": "no",
    "['no', null, ''] | select": ["no"],
    "'set' if x.amount else 'empty'": "set",
    "not ''": True,
    "'Ann' and 'Hi ' + 'Ann'": "Hi Ann",
    "'-' * 3": "---",
}


@pytest.mark.parametrize(("source", "value"), RIGHT.items())
def test_right_answers(source, value):
    assert encode(evaluate("{{ " + source + " }}")) == encode(value)


REFUSED = {
    "x.amount | float > 1000": '`float` cannot read the text "1,250.00" as a number',
    "x.amount | int": "`int` cannot read",
    "'' | float": "cannot read",
    "'nan' | float > 1000": "cannot read",
    "'1e999' | int": "cannot read",
    "'12' | int(base=2)": "cannot read",
    "gone.amount | float": "cannot read null",
    "[x.amount] | map('float') | sum": "cannot read",
    "'2.5' | round": "`round` needs a number",
    "2.5 | round(10 ** 9)": "number of places",
    "x.rows | sum(attribute='sum')": '`sum` needs a number, not the text "900"',
    "'100' + '20'": "join texts with `~`",
    "'3' * 2": "Make text a number",
    "'10' % 3": "Make text a number",
    "x.nil + 1": "+ cannot take null and the number 1",
    "(-8) ** 0.5": "no number",
    "1e308 * 10 > 0": "too large",
    "'%d' % x.price": "would cut the number 19.99 short",
    "'%s %s' % 1": "do not match",
    "'%s' % (1, 2)": "do not match",
    "'5' == 5": 'cannot compare the text "5" with the number 5',
    "x.amount != 1250": "cannot compare",
    "x.no == false": "cannot compare",
    "x.no is false": "cannot compare",
    "{'a': ['5']} == {'a': [5]}": "cannot compare",
    "5 in ['4', '5']": "cannot compare",
    "'5' not in [4, 5]": "cannot compare",
    "5 in {'5': 1}": "cannot compare",
    "{'5': 1}[5] | default(0)": "cannot compare",
    "{'5': 1}.get(5, 0)": "cannot compare",
    "['5'].count(5)": "cannot compare",
    "5 in '456'": "cannot look for",
    "'a' in x.nil": "cannot look for",
    "x.rows | selectattr('sum', 'eq', 900)": "cannot compare",
    "[5] | reject('in', ['5'])": "cannot compare",
    "x.amount > 1000": "Convert one side",
    "gone.amount > 1000": "cannot compare null",
    "'900' > '1000'": "as text",
    "'-1' > '-2'": "as text",
    "['900', '1000'] | max": "as text",
    "x.rows | sort(attribute='sum')": "as text",
    "1 if x.no else 2": 'the text "false", not true or false',
    "not 'No'": "not true or false",
    "'0' and true": "not true or false",
    "1 if ('' or x.no) else 2": "not true or false",
    "x.rows[:1] | selectattr('flag')": "not true or false",
    "[] | first": "empty",
    "[] | max > 1": "empty",
    "x.absent is none": "Unknown field 'absent'",
    "x.absent is true": "Unknown field 'absent'",
    "x.absent in []": "Unknown field 'absent'",
    "x.absent | items": "Unknown field 'absent'",
    "x.absent | float(0)": "Unknown field 'absent'",
    "x.absent | pprint": "Unknown field 'absent'",
    "x.rows | map(attribute='flag')": "Unknown field 'flag'",
    "x.rows | rejectattr('flag', 'none')": "Unknown field 'flag'",
    "x.rows[1:] | sort(attribute='flag')": "Unknown field 'flag'",
    "'a@b.example' | join(', ')": "needs a list",
    "0 | select": "needs a list",
    "x.nil | wordcount": "needs text",
    "[1, 2] | batch('1')": "whole number",
    "x.no | attr('upper')": "JSON cannot hold",
    "[[1]] | tojson(indent=10 ** 9)": "TOOLSNODE_MAX_VALUE_BYTES",
    "('{0:999999}' * 999).format(1)": "TOOLSNODE_MAX_VALUE_BYTES",
    "'{:{}}'.format(1, 10 ** 9)": "width",
    "range(9999) | join('a' * 9999)": "TOOLSNODE_MAX_VALUE_BYTES",
}


@pytest.mark.parametrize(("source", "words"), REFUSED.items())
def test_what_has_no_right_answer_fails(source, words):
    assert words in failure("{{ " + source + " }}")


@pytest.mark.parametrize(
    "source",
    [
        "{% if x.no %}{% endif %}",
        "{% if false %}{% elif x.no %}{% endif %}",
        "{% for each in [x.no] if each %}{% endfor %}",
    ],
)
def test_text_that_says_no_is_no_condition_of_a_block(source):
    assert "not true or false" in failure(source)


@pytest.mark.parametrize("source", ["not 'nein'", "'' and true", "false or ('a' or true) and true"])
def test_logic_does_not_hide_text_from_a_when(source):
    assert "not true or false" in failure("{{ " + source + " }}", as_condition=True)


def test_a_when_may_choose_between_texts_and_compare_them():
    assert evaluate("{{ not gone and (gone.label or 'no') == 'no' }}", as_condition=True) is True


SAMPLES = [None, True, False, 0, 3, -2.5, "", "a b", "12", [], [True, None], ["b", "a"], {"a": None}, ROWS]


@pytest.mark.parametrize("name", [name for name in SANDBOX.filters if not name.startswith("_")])
def test_every_filter_gives_json_or_fails_and_never_spells_a_value_as_python(name):
    faults = []
    compiler = ExpressionCompiler({"a", "b"}, (), faults)
    calls = [compiler.value("{{ a | " + name + each + " }}", ()) for each in ("", "(b)", "(b, b)")]
    assert not faults
    for call in calls:
        for scope in ({"a": a, "b": b} for a in SAMPLES for b in SAMPLES):
            try:
                text = encode(call.evaluate(scope))
            except ToolError:
                continue
            spellings = ["None", "'a'", " at 0x"] + ([] if name in ("title", "capitalize") else ["True"])
            assert not [each for each in spellings if each in text], scope


@pytest.mark.parametrize("name", [name for name in SANDBOX.tests if name.isalpha() and "defined" not in name])
def test_every_other_test_fails_on_a_missing_field(name):
    assert "Unknown field 'absent'" in failure("{{ x.absent is " + name + " }}")


def test_any_value_becomes_the_same_text_by_every_route():
    rng = random.Random(1)

    def value(depth):
        if depth and rng.random() < 0.6:
            items = [value(depth - 1) for _ in range(rng.randrange(3))]
            return rng.choice([items, {f"é'{index}": each for index, each in enumerate(items)}])
        return rng.choice([None, True, False, rng.randrange(-99, 99), rng.uniform(-9, 9), "<'é\">"])

    routes = ["v", "'' ~ v", "v | string", "[v] | join", "'%s' % (v,)", "'%s' | format(v)", "'{}'.format(v)"]
    source = "\n".join("{{ " + route + " }}" for route in [*routes, "v | trim", "'?' | replace('?', v)"])
    for each in (value(3) for _ in range(60)):
        assert set(evaluate(source, v=each).split("\n")) == {each if isinstance(each, str) else dump(each)}
        assert json.loads(evaluate("{{ v | tojson(indent=1) }}", v=each)) == each


def test_amounts_come_out_as_on_paper():
    rng = random.Random(2)
    source = "{{ [(a * 100) | int, a + b, a - b, [a, b, a] | sum, (a * 0.5) | round(2), '%.2f' % (a / 2)] }}"
    expression = ExpressionCompiler({"a", "b"}, (), []).value(source, ())
    for _ in range(1000):
        a, b = (Decimal(rng.randrange(-(10**9), 10**9)) / 100 for _ in "ab")
        half = (a / 2).quantize(Decimal("0.01"), ROUND_HALF_UP)
        numbers = [int(a * 100), *map(float, (a + b, a - b, a + b + a, half))]
        assert expression.evaluate({"a": float(a), "b": float(b)}) == [*numbers, str(half)]


def test_a_number_sent_as_text_gives_the_same_answer_or_none():
    rng = random.Random(3)
    sources = ["a == b", "a != b", "a < b", "a >= b", "a in [b]", "a + b", "a * b", "[a, b] | sum"]
    sources += ["a | float > b | float", "[a, b] | max | float", "[a] | select('gt', b) | length"]
    compiler = ExpressionCompiler({"a", "b"}, (), [])
    answered = 0
    for expression in [compiler.value("{{ " + source + " }}", ()) for source in sources]:
        for _ in range(200):
            numbers = {name: rng.choice([-20, -10, 0, 2, 9, 10, 900, 1000, 1250.5]) for name in "ab"}
            spell = rng.choice([str, "{:,}".format, "{:.2f}".format])
            sent = {name: rng.choice([each, spell(each)]) for name, each in numbers.items()}
            try:
                answer = expression.evaluate(sent)
            except ToolError:
                continue
            answered += sent != numbers
            assert answer == expression.evaluate(numbers), sent
    assert answered > 200
