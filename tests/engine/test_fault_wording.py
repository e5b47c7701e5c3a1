import pytest
from django.utils import translation

from engine import fault_wording
from engine.core.definition.schemas import Schema
from engine.core.errors import Fault, InvalidInput
from engine.core.limits import LIMITS
from engine.core.values import encode
from engine.fault_wording import worded
from engine.runner import execute_batch

NULL = {"type": "null"}
LINE = {"type": "object", "properties": {"n": {"minimum": 1}}}


@pytest.fixture(autouse=True)
def english():
    """A request leaves its language active, for whatever runs next in this process."""
    with translation.override("en"):
        yield


@pytest.mark.parametrize(
    ("schema", "value", "said"),
    [
        ({"type": "integer"}, "x", "it: Enter a whole number, such as 12."),
        ({"type": ["number", "null"]}, "x", "it: Enter a number, such as 12 or 0.5."),
        ({"required": ["due"]}, {}, "it.due: Enter a value."),
        ({"enum": ["a", 2, None]}, "x", "it: Choose one of these: a, 2, null."),
        ({"enum": list(range(99))}, "x", "it: Choose one of these: 0, 1, 2, 3, 4, 5, 6, 7, …."),
        ({"const": [1]}, 2, "it: This must be [1]."),
        ({"minimum": 0.5}, 0, "it: Enter 0.5 or more."),
        ({"exclusiveMaximum": 5}, 5, "it: Enter less than 5."),
        ({"multipleOf": 0.01}, 0.001, "it: Enter a multiple of 0.01."),
        ({"minLength": 1}, "", "it: Enter a value."),
        ({"maxLength": 2}, "abc", "it: This is too long. The most characters allowed is 2."),
        ({"maxItems": 1}, [1, 2], "it: Remove items. The most allowed is 1."),
        ({"uniqueItems": True}, [1, 1], "it: Remove the items that are repeated."),
        ({"pattern": "^100%$"}, "a", "it: Enter text that matches the pattern ^100%$"),
        ({"format": "time"}, "09:", "it: Enter a time, such as 09:30."),
        ({"format": "uuid"}, "a", "it: Enter text in the format uuid."),
        (LINE | {"additionalProperties": False}, {"m": 1}, "it: Remove the fields that are not expected: m."),
        ({"anyOf": [{"type": "integer"}, NULL]}, "x", "it: Enter a whole number, such as 12."),
        ({"anyOf": [LINE, NULL]}, {"n": 0}, "it.n: Enter 1 or more."),
        ({"not": {"const": 1}}, 1, "it: This does not meet the flow's rule “not”."),
    ],
)
def test_a_broken_rule_says_what_to_do(schema, value, said):
    [fault] = Schema(schema).faults(value, "it")
    assert str(worded(fault)) == said


def test_limits_are_worded_and_other_faults_are_kept():
    with pytest.raises(InvalidInput) as refused:
        encode("a" * LIMITS.max_value_bytes, "it")
    assert str(worded(refused.value.faults[0])).startswith("it: This is too large.")
    assert worded(Fault(("a",), "As written.", 3)) == Fault(("a",), "As written.", 3)


FLOW = """
name: counted
input_schema: &schema {type: object, properties: {n: {type: integer, minimum: 1}}}
nodes:
  first: {tool: echo, output_schema: *schema, review: {when: "{{ output.n == 1 }}"}}
"""


def test_pages_say_a_bad_value_in_their_language_and_the_api_in_english(
    transactional_db, api_as, client, users, monkeypatch
):
    # A catalogue of its own, which shows that the sentence is looked up in the page's language.
    chinese = {"Enter %(limit)s or more.": "请输入不小于 %(limit)s 的数。"}
    monkeypatch.setattr(
        fault_wording, "_", lambda text: chinese[text] if translation.get_language() == "zh-hans" else text
    )
    api = api_as("admin")
    flow = api.publish(FLOW)
    paused, done = api.start(flow, {"n": 1}), api.start(flow, {"n": 2})
    execute_batch()
    [task] = api.tasks(paused)
    client.force_login(users["admin"])

    for url, posted in {
        f"/runs/new/?flow={flow}": {"field0": "0"},
        f"/runs/{done['id']}/rerun/?step=first&edit=output": {"value": '{"n": 0}'},
        f"/inbox/{task['id']}/decision/": {"intent": "answer", "output-0": "0"},
    }.items():
        page = client.post(url, posted, headers={"Accept-Language": "zh-CN"})
        assert (page.status_code, "请输入不小于 1 的数。" in page.text) == (422, True), url
        assert "minimum of" not in page.text
    refused = api.post(f"/flows/{flow}/runs", json={"input": {"n": 0}})
    assert "0 is less than the minimum of 1" in refused.text
