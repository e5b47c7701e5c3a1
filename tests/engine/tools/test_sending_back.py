"""A retry with a comment: what the tool and the model are given, and what is not repeated."""

import json

import pytest

from engine.core.limits import LIMITS
from tests.engine.tools.test_llm import SCHEMA, completion

ALWAYS = {"when": "{{ output is not none }}"}
WRITE = {"tool": "llm", "input": {"system": "Be kind.", "prompt": "Write."}}


@pytest.fixture
def model(serve, settings):
    """Gives these replies in turn. Returns a function that lists the messages of each request so far."""

    def model(*replies):
        waiting = list(replies)
        server = serve(lambda seen: waiting.pop(0))
        settings.TOOLSNODE_LLM_URL, settings.TOOLSNODE_LLM_MODEL = f"{server.url}/v1/", "small"
        return lambda: [json.loads(seen.body)["messages"] for seen in server.seen]

    return model


def send_back(flows, run, comment, **body):
    [task] = flows.api.tasks(run)
    flows.api.decide(task, "retry", comment=comment, **body)
    return flows.settle(run)


def ask_to_send_back(flows, run, comment):
    [task] = flows.api.tasks(run)
    return flows.api.post(f"/tasks/{task['id']}/decision", json={"action": "retry", "comment": comment})


def test_the_tool_gets_each_draft_and_comment_under_the_same_key_until_a_rerun(flows, probe):
    run = flows.run({"draft": {"tool": "probe", "review": ALWAYS}}, {"v": 1})
    send_back(flows, run, "Shorter.", input={"v": 2})
    send_back(flows, run, " ")
    send_back(flows, run, "Warmer.")
    flows.api.post(f"/runs/{run['id']}/rerun", json={"node": "draft"})
    flows.settle(run)
    first, second = {"output": {"v": 1}, "comment": "Shorter."}, {"output": {"v": 2}, "comment": "Warmer."}
    calls = probe.calls("draft")
    assert [call["feedback"] for call in calls] == [[], [first], [first], [first, second], []]
    assert len({call["idempotency_key"] for call in calls[1:4]}) == 1


def test_the_model_sees_its_answers_and_the_comments_and_no_name(flows, model):
    requests = model(*map(completion, ["One.", "Two.", "Three."]))
    run = flows.run({"write": WRITE | {"review": ALWAYS}})
    send_back(flows, run, "Say {{ more }}.")
    send_back(flows, run, "Less.")
    system, prompt, one, more, two, less = requests()[2]
    assert [system, prompt] == requests()[0]
    assert [one, two] == [{"role": "assistant", "content": text} for text in ("One.", "Two.")]
    assert "Say {{ more }}." in more["content"] and "Less." in less["content"]
    assert "admin" not in json.dumps(requests())
    assert flows.api.tasks(run)[0]["output"]["text"] == "Three."


def test_an_answer_in_fields_or_in_calls_or_none_at_all_is_shown_in_a_form_that_servers_take(flows, model):
    called = [{"id": "c1", "type": "function", "function": {"name": "pay", "arguments": '{"n": 9}'}}]
    requests = model(
        *[completion('{"label": "spam"}')] * 2,
        *[completion(None, tool_calls=called, finish="tool_calls")] * 2,
        *[completion("cut", finish="length")] * 2,
    )
    for config in ({"schema": SCHEMA, "confidence": "none"}, {}, {}):
        send_back(flows, flows.run({"write": WRITE | {"config": config, "review": ALWAYS}}), "No.")
    fields, calls, failed = requests()[1::2]
    assert fields[2] == {"role": "assistant", "content": '{"label":"spam"}'}
    assert "tool_calls" not in calls[2] and "pay" in calls[2]["content"]
    assert [each["role"] for each in failed] == ["system", "user"] and failed[1]["content"].endswith("No.")


def test_the_cache_gives_no_run_the_draft_that_was_sent_back_nor_the_answer_to_the_comment(flows, model):
    model(*map(completion, ["Rude.", "For Ann.", "Fresh."]))
    nodes = {"write": WRITE | {"cache": {"ttl": 600}, "review": ALWAYS}}
    runs = [send_back(flows, flows.run(nodes), "Mention Ann."), flows.run(nodes)]
    assert [flows.api.tasks(run)[0]["output"]["text"] for run in runs] == ["For Ann.", "Fresh."]


def test_each_tool_of_a_sub_flow_gets_the_comment_with_its_own_output(flows, probe):
    inner = {name: {"tool": "probe", "input": {"by": name}} for name in ("a", "b")}
    flows.api.publish({"name": "inner", "nodes": inner})
    run = flows.run({"sub": {"flow": "inner", "review": {"when": True}}})
    send_back(flows, run, "Again.")
    send_back(flows, run, "Once more.")
    for name in inner:
        expected = [{"output": {"by": name}, "comment": each} for each in ("Again.", "Once more.")]
        assert probe.calls(f"sub.{name}")[-1]["feedback"] == expected


def test_the_steps_of_a_sub_flow_keep_their_keys_until_a_rerun(flows, probe):
    twice = {"until": "{{ index == 1 }}", "max": 2}
    inner = {"put": {"tool": "probe_repeatable"}, "again": {"tool": "probe_repeatable", "loop": twice}}
    flows.api.publish({"name": "inner", "nodes": inner})
    run = flows.run({"sub": {"flow": "inner", "review": {"when": True}}})
    send_back(flows, run, "Again.")
    send_back(flows, run, "Once more.")
    flows.api.ask_rerun(run, "sub", confirm_effects=True)
    flows.settle(run)
    for step in ("sub.put", "sub.again[0]", "sub.again[1]"):
        first, second, third, rerun = [call["idempotency_key"] for call in probe.calls(step)]
        assert first == second == third != rerun
        assert [len(call["feedback"]) for call in probe.calls(step)] == [0, 1, 2, 0]


def test_a_sub_flow_keeps_its_comments_through_a_retry_that_has_none(flows, probe):
    flows.api.publish({"name": "inner", "nodes": {"a": {"tool": "probe"}}})
    run = flows.run({"sub": {"flow": "inner", "review": {"when": True}}})
    send_back(flows, run, "Shorter.")
    send_back(flows, run, "")
    assert probe.calls("sub.a")[2]["feedback"] == [{"output": {}, "comment": "Shorter."}]


def test_a_comment_belongs_to_its_round(flows, probe):
    run = flows.run({"draft": {"tool": "probe", "review": ALWAYS, "loop": {"until": False, "max": 2}}})
    send_back(flows, run, "Shorter.")
    flows.api.decide(flows.api.tasks(run)[0])
    flows.settle(run)
    calls = [*probe.calls("draft[0]"), *probe.calls("draft[1]")]
    assert [len(call["feedback"]) for call in calls] == [0, 1, 0]


def test_a_once_call_is_made_again_only_when_that_is_confirmed(flows, probe):
    run = flows.run({"pay": {"tool": "probe_once", "review": ALWAYS}})
    assert ask_to_send_back(flows, run, "Less.").status_code == 409
    send_back(flows, run, "Less.", confirm_effects=True)
    first, second = probe.calls("pay")
    assert (first["idempotency_key"], len(second["feedback"])) == (second["idempotency_key"], 1)


def test_an_exchange_that_has_grown_too_large_is_refused_and_the_task_stays(flows, probe, monkeypatch):
    monkeypatch.setattr(LIMITS, "max_value_bytes", 3000)
    run = send_back(
        flows, flows.run({"draft": {"tool": "probe", "review": ALWAYS}}, {"v": "x" * 2000}), "No."
    )
    refusal = ask_to_send_back(flows, run, "No.")
    assert refusal.status_code == 413 and "TOOLSNODE_MAX_VALUE_BYTES" in refusal.text
    assert len(flows.api.tasks(run)) == 1
