"""What a run does with a condition that is text, a date that does not exist, and a field left out."""

from datetime import datetime, timedelta

import pytest
from pydantic import SecretStr

from engine import ToolsNode, tool

DUE = {"type": "object", "properties": {"due": {"type": "string", "format": "date"}}}
CURRENCY = {"properties": {"currency": {"type": "string", "default": "EUR"}}, "required": ["currency"]}
CALL = {"role": "assistant", "tool_calls": [{"id": "1", "function": {"name": "echo", "arguments": "{}"}}]}


def test_a_folded_expression_keeps_a_large_payment_from_running(site, probe):
    nodes = """
    check:
      tool: echo
      input:
        small: >
          {{ input.amount < 100 }}
    pay: {tool: probe, when: "{{ check.small }}"}
    """
    run = site.run(nodes, {"amount": 5000})
    assert (run["output"], run["status"], probe.count("pay")) == ({}, "succeeded", 0)


@pytest.mark.parametrize(
    "keys",
    [
        {"when": "{{ input.go }}"},
        {"when": "{{ not input.go }}"},
        {"when": "{{ item }}", "map": ["false"]},
        {"review": {"before": "{{ input.go }}", "on_error": False}},
    ],
)
def test_a_condition_that_gives_text_fails_its_step_uncalled(site, probe, keys):
    run = site.run({"pay": {"tool": "probe", "config": {"key": "pay"}, **keys}}, {"go": "false"})
    assert (run["status"], run["error"]["kind"], probe.count("pay")) == ("failed", "expression", 0)
    assert 'the text "false", not true or false' in run["error"]["message"]


@pytest.mark.parametrize("rule", ["{{ output.amount | float > 1000 }}", "{{ output.amount }}"])
def test_a_review_rule_that_has_no_answer_lets_nothing_pass(site, rule):
    run = site.run({"check": {"tool": "echo", "review": {"when": rule}}}, {"amount": "1,250.00"})
    task = site.tasks(run)["check"]
    assert (run["status"], task["reason"]) == ("waiting", "error")
    assert 'the text "1,250.00"' in task["error"]["message"]


def test_a_date_that_does_not_exist_is_refused_in_input_output_and_edits(site):
    bad = {"due": "2027-02-31"}
    site.publish("a: {tool: echo}", input_schema=DUE)
    started = site.api.post("/flows/flow/runs", json={"input": bad})
    assert (started.status_code, "input.due" in started.text) == (422, True)

    run = site.run({"a": {"tool": "echo", "output_schema": DUE, "review": {"on_error": True}}}, bad)
    task = site.tasks(run)["a"]
    assert 'output.due: "2027-02-31" is not a "date"' in task["error"]["message"]
    edited = site.api.post(f"/tasks/{task['id']}/decision", json={"action": "edit", "output": bad})
    assert (edited.status_code, site.ask_rerun(run, "a", output=bad).status_code) == (422, 422)
    assert site.decide(run, "a", "edit", output={"due": "2027-02-28"})["status"] == "succeeded"


def test_defaults_reach_a_flow_a_sub_flow_and_a_tool(site, install):
    class Convert(ToolsNode):
        name, input_schema = "convert", CURRENCY

        def execute(self, input_data, context):
            return input_data

    install(Convert())
    install(tool(name="quote", input_schema=CURRENCY)(lambda **given: given))
    run = site.run("a: {tool: echo}", name="inner", input_schema=CURRENCY)
    assert run["input"] == run["output"]["a"] == {"currency": "EUR"}
    run = site.run("{sub: {flow: inner}, own: {tool: convert}, function: {tool: quote}}")
    filled = {"currency": "EUR"}
    assert run["output"] == {"sub": {"a": filled}, "own": filled, "function": filled}


def test_a_function_keeps_its_own_defaults_and_pythons_times(site, install):
    secret = SecretStr("own")

    @install
    @tool
    def later(at: datetime, by: timedelta, key: SecretStr = secret) -> dict[str, str]:
        return {"at": (at + by).isoformat(), "key": key.get_secret_value()}

    run = site.run("a: {tool: later}", {"at": "2027-01-31T09:30:00", "by": "PT1H1S"})
    assert run["output"]["a"] == {"at": "2027-01-31T10:30:01", "key": "own"}


def test_a_default_that_its_field_refuses_is_a_fault_at_publishing(site):
    schema = {"properties": {"count": {"type": "integer", "default": "many"}}, "required": ["other"]}
    with pytest.raises(AssertionError, match=r"input_schema\.properties\.count\.default"):
        site.publish("a: {tool: echo}", input_schema=schema)


@pytest.mark.parametrize(
    "node",
    [
        {"tool": "echo", "input": {"to": "Ann"}},
        {"tool": "echo", "map": [{"to": "Ann"}]},
        {"tool": "tool_calls", "config": {"tools": ["echo"]}, "input": {"message": CALL}},
    ],
)
def test_a_changed_value_that_only_before_reads_asks_for_approval(site, node):
    review = {"before": "{{ order.total > 1000 }}"}
    run = site.run({"order": {"tool": "echo"}, "pay": node | {"review": review}}, {"total": 5})
    assert run["status"] == "succeeded"
    run = site.rerun(run, "order", output={"total": 5000})
    assert [task["reason"] for task in site.api.tasks(run)] == ["approval"]
