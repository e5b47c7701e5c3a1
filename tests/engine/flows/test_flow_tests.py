"""None of these has the `db` fixture, so any query fails them."""

import re
from pathlib import Path

import pytest

from engine.flows.folders import InvalidFiles
from engine.flows.testing.suite import run_tests
from tests.support.documents import text_pdf

PAY = "tool: http, config: {url: 'https://erp.example/pay', method: POST, credential: unset}"
GET = "tool: http, config: {url: 'https://erp.example/'}"
FLOWS = {
    "pay": f"""
  label:
    tool: classify
    config: {{examples: absent}}
    input: {{text: "{{{{ input.text | default('x') }}}}"}}
    review: {{below: 0.8, audit: 0.99}}
  pay: {{{PAY}, input: {{json: {{kind: "{{{{ label.label }}}}", sum: 5}}}},
        review: {{before: true, editable: [json.sum], exclude_deciders_of: [label], on_reject: skip}}}}
output: {{by: "{{{{ run.decisions.pay.by }}}}", why: "{{{{ run.decisions.pay.comment }}}}"}}""",
    "inner": f"{{get: {{{GET}, retry: {{attempts: 3, backoff: 3600}}}}}}",
    "many": "{each: {flow: inner, map: [{}, {}]}}",
    "rounds": "{ask: {tool: human, loop: {until: '{{ output.ok }}', max: 3}}}",
    "spare": f"{{get: {{{GET}, retry: {{attempts: 2}}, fallback: {{tool: llm}}, input: {{prompt: Hi}}}}}}",
    "once": f"{{pay: {{{PAY}}}}}",
    "slow": """
  nap: {tool: wait, config: {seconds: 86400}}
  paid: {tool: event, config: {name: paid, seconds: 86400}, input: {key: 7}, needs: [nap]}""",
    "late": """
  nap: {tool: wait, config: {seconds: 86400}}
  ok: {tool: echo, review: {before: true, quorum: 2, deadline: 60, on_deadline: reject}}""",
    "read": "{read: {tool: read_document}}",
    "agent": f"{{bot: {{tool: agent, input: {{prompt: Hi}}, config: {{tools: {{get: {{{GET}}}}}}}}}}}",
}
SURE = "outputs: {label: {label: a, confidence: 0.9}, pay: {status: 200}}"
UNSURE = SURE.replace("0.9", "0.1")
OK = "expect: {status: succeeded}"
CALL = "{message: {role: assistant, tool_calls: [{id: '1', function: {name: get, arguments: '{}'}}]}}"


@pytest.fixture
def failures(tmp_path):
    def run(flow, *lines):
        for name in {flow, "inner"}:
            (tmp_path / f"{name}.yaml").write_text(f"name: {name}\nnodes: {FLOWS[name]}")
        (tmp_path / f"{flow}.one.test.yaml").write_text("\n".join(lines))
        (result,) = run_tests(tmp_path)
        return [str(each.fault) for each in result.failures]

    return run


@pytest.mark.parametrize(
    "test",
    [
        (
            "pay",
            UNSURE,
            "decisions:",
            "  label: {action: edit, output: {label: b}, by: clerk}",
            "  pay: {action: edit, input: {json: {kind: b, sum: 4}}, by: boss, comment: Less}",
            "expect:",
            "  output: {by: boss, why: Less}",
            "  steps: {pay: {input: {json: {kind: b, sum: 4}}, task: {reason: approval, excluded: [clerk]}}}",
        ),
        ("pay", UNSURE, "decisions: {label: accept, pay: accept}", OK),
        ("pay", SURE, "decisions: {pay: accept}", "expect: {steps: {label: {task: null}}}"),
        ("pay", SURE.replace(", pay: {status: 200}", ""), "decisions: {pay: reject}", OK),
        ("pay", SURE.replace(", pay: {status: 200}", ""), "expect: {steps: {pay: waiting}}"),
        (
            "many",
            "outputs: {'each[*].get': {status: 200}, 'each[1].get': {status: 201}}",
            "errors: {'each[1].get': [Busy, Busy]}",
            "expect:",
            "  output: {each: {items: [{get: {status: 200}}, {get: {status: 201}}]}}",
            "  steps: {'each[*].get': succeeded, 'each[1].get': {attempts: 3}}",
        ),
        ("inner", "errors: {get: Down}", "expect: {error: {node: get, message: Down}}"),
        ("spare", "errors: {get: Down}", "outputs: {get: {text: Hello}}", OK),
        (
            "once",
            "errors: {pay: {outcome_unknown: true}}",
            "expect: {status: waiting, steps: {pay: {task: {reason: unknown_outcome}}}}",
        ),
        (
            "rounds",
            "decisions: {'ask[*]': [{action: edit, output: {ok: false}},",
            "  {action: edit, output: {ok: true}}]}",
            "expect: {steps: {'ask[1]': succeeded}}",
        ),
        ("slow", "events: {paid: {sum: 5}}", "expect: {output: {paid: {data: {sum: 5}}}}"),
        ("slow", "events: {paid: timeout}", "expect: {error: {kind: timeout}}"),
        ("late", "decisions: {ok: deadline}", "expect: {error: {kind: rejected}}"),
        ("late", "decisions: {ok: {action: accept, by: [one, two]}}", OK),
        (
            "agent",
            f"outputs: {{'bot[0]': {CALL}, 'bot[1][0]': {{status: 200}},",
            "  'bot[2]': {message: {role: assistant, content: Done}}}",
            "expect: {output: {bot: {text: Done, turns: 2}}}",
        ),
    ],
)
def test_a_true_test_passes(failures, test):
    assert failures(*test) == []


@pytest.mark.parametrize(
    ("test", "said"),
    [
        (("inner", OK), "The step 'get' calls 'http', which could reach outside, and has no stand-in."),
        (("spare", "errors: {get: Down}", OK), "calls its fallback 'llm'"),
        (("inner", "errors: {get: [Down]}", OK), "has no stand-in for attempt 2"),
        (("inner", "outputs: {get: {status: fine}}", OK), "line 1: outputs.get.status: "),
        (("inner", "outputs: {gte: {}}", OK), "outputs.gte: Unknown step 'gte'. Did you mean 'get'?"),
        (("inner", "expect: {steps: {gte: failed}}"), "Unknown step 'gte'"),
        (("inner", "output: {}", OK), "Unknown key 'output'. Did you mean 'outputs'?"),
        (("inner", "flow: iner", OK), "Unknown flow 'iner'"),
        (("inner", "input: {}"), "The test expects nothing."),
        (("inner", "expect: {steps: {get: {}}}"), "It expects nothing of this step."),
        (("inner", "expect: {steps: {get: {stauts: failed}}}"), "Did you mean 'status'?"),
        (("inner", "[1]"), "object"),
        (("inner", "a: ["), "Not valid YAML"),
        (("inner", "errors: {get: Down}", "expect: {steps: {get: failed}}"), "the run failed at 'get': Down"),
        (("inner", "outputs: {get: [{status: 1}, {status: 2}]}", OK), "outputs.get[1]: The run never used"),
        (("inner", "outputs: {get: {status: 1}}", "decisions: {get: accept}", OK), "decisions.get: The run"),
        (
            ("inner", "outputs: {get: {status: 500}}", "expect: {output: {get: {status: 200}}}"),
            "line 2: expect.output.get.status: Expected 200, but it is 500.",
        ),
        (("inner", "outputs: {get: {status: 1}}", "expect: {output: {gte: null}}"), "but it is absent"),
        (("many", "outputs: {each.get: {}}", OK), "Say which, as each[0] or each[*]."),
        (("many", "outputs: {'each[0]': {}}", OK), "Name those, such as each[0].get."),
        (
            ("many", "outputs: {'each[*].get': {status: 1}}", "expect: {steps: {'each[2]': failed}}"),
            "no such",
        ),
        (("pay", UNSURE, OK), "The step 'label' waits for a person (low_confidence), and has no decision."),
        (("pay", UNSURE, "decisions: {label: retry}", OK), "The step 'label' waits for a person"),
        (("pay", UNSURE, "decisions: {label: {action: edit, output: {label: 1}}}", OK), "label.output.label"),
        (("pay", SURE, "decisions: {pay: {action: edit, input: {json: {sum: 5}}}}", OK), "changes json.kind"),
        (("pay", SURE, "decisions: {pay: deadline}", OK), "has no `on_deadline`"),
        (("pay", SURE, "decisions: {pay: approve}", OK), "decisions.pay.action: It must be 'accept'"),
        (
            ("pay", UNSURE, "decisions: {label: {action: accept, by: x}, pay: {action: accept, by: x}}", OK),
            "exclude_deciders_of",
        ),
        (("late", "expect: {status: failed}"), "The step 'ok' waits for a person (approval)"),
        (("late", "decisions: {ok: {action: accept, by: [one, one]}}", OK), "needs 2 people"),
        (("slow", OK), "The step 'paid' waits for the event 'paid' with the key \"7\""),
        (("read", "input: {document: {$file: gone.pdf}}", OK), "Cannot attach gone.pdf: No such file"),
        (("read", "input: {document: {$file: ../other.pdf}}", OK), "outside the folder"),
    ],
)
def test_a_false_or_faulty_test_fails_with_one_reason(failures, test, said):
    (failure,) = failures(*test)
    assert said in failure


def test_a_file_is_an_attachment_that_a_tool_can_read(failures, tmp_path):
    (tmp_path / "a.pdf").write_bytes(text_pdf(["Total 12.50"]))
    expect = "expect: {steps: {read: {input: {document: {$file: a.pdf}}, output: {text: Total 12.50}}}}"
    assert failures("read", "input: {document: {$file: a.pdf}}", expect) == []


def test_a_folder_without_tests_fails(tmp_path):
    with pytest.raises(InvalidFiles, match="The folder has no tests"):
        list(run_tests(tmp_path))


def test_the_example_in_the_docs_passes(tmp_path):
    page = (Path(__file__).parents[3] / "docs/flow-tests.md").read_text()
    for name, text in re.findall(r"`flows/(\S+)`:\n\n```yaml\n(.*?)```", page, re.DOTALL):
        (tmp_path / name).write_text(text)
    assert [result.failures for result in run_tests(tmp_path)] == [[]]
