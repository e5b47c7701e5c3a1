"""The time limit of expressions, on a clock that moves one tick each time that it is read."""

from itertools import count
from types import SimpleNamespace

import pytest

from engine import ToolError
from engine.core.expressions import bounds
from engine.core.expressions.compiler import ExpressionCompiler

TICKS = 200
DATA = {
    "ids": list(range(20_000)),
    "rows": [{"n": n} for n in range(20_000)],
    "amounts": [n + 0.5 for n in range(20_000)],
    "word": "a" * 100_000,
    "words": "a b " * 20_000,
    "tags": "<b>a" * 20_000,
}


def evaluate(value):
    faults = []
    expression = ExpressionCompiler(["x"], [], faults).value(value, ())
    assert not faults
    return expression.evaluate({"x": DATA})


@pytest.fixture
def _ticking(monkeypatch):
    ticks = count()
    clock = SimpleNamespace(monotonic=lambda: next(ticks) / TICKS, thread_time=lambda: next(ticks) / TICKS)
    monkeypatch.setattr(bounds, "time", clock)


@pytest.mark.usefixtures("_ticking")
@pytest.mark.parametrize(
    "source",
    [
        "x.ids | reject('in', x.amounts) | length",
        "x.ids | select('odd') | length",
        "x.rows | map(attribute='n') | length",
        "x.rows | groupby('n') | length",
        "x.ids | sort | length",
        "x.ids | max",
        "x.ids | unique | length",
        "x.ids | join(',') | length",
        "x.amounts | sum",
        "x.rows | tojson | length",
        "x.rows | list",
        "x.word | wordwrap | length",
        "x.words | title | length",
        "x.words | urlize | length",
        "x.tags | striptags | length",
        "('%%' * 9999) | format",
    ],
    ids=lambda source: source[:40],
)
def test_work_that_grows_with_the_data_is_stopped_at_the_limit(source):
    with pytest.raises(ToolError, match="It took over 1 s"):
        evaluate(f"{{{{ {source} }}}}")


@pytest.mark.usefixtures("_ticking")
def test_the_strings_of_one_value_share_the_limit():
    source = "{{ x.ids[:20] | select('odd') | length }}"
    assert [evaluate(source) for _ in range(20)] == [10] * 20
    with pytest.raises(ToolError, match="It took over 1 s"):
        evaluate([source] * 20)


def test_time_in_which_the_thread_did_not_run_is_not_counted(monkeypatch):
    monkeypatch.setattr(bounds, "time", SimpleNamespace(monotonic=count().__next__, thread_time=lambda: 0))
    assert evaluate("{{ x.ids | select('odd') | length }}") == 10_000


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("x.word | trim(x.words)", "`trim` could take over 1 s"),
        ("x.word.rfind(x.words)", "`rfind` could take over 1 s"),
        ("x.word.rsplit(sep=x.words)", "`rsplit` could take over 1 s"),
        ("x.word | urlize", "a word of over 5,000"),
        ("x.word.join(x.words)", "TOOLSNODE_MAX_VALUE_BYTES"),
        ("x.word.translate({97: x.word})", "TOOLSNODE_MAX_VALUE_BYTES"),
        ("('\n' * 999) | indent(x.word, blank=true)", "TOOLSNODE_MAX_VALUE_BYTES"),
        ("x.words | wordwrap(9, wrapstring=x.word)", "TOOLSNODE_MAX_VALUE_BYTES"),
    ],
)
def test_a_call_that_could_not_be_stopped_is_refused(source, words):
    with pytest.raises(ToolError, match=words):
        evaluate(f"{{{{ {source} }}}}")
