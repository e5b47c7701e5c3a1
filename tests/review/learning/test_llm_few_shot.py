import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from engine.actors import SYSTEM
from engine.flows.drafts import EditorState, save_draft
from engine.models import Flow
from engine.models.tallies import UsageTally
from engine.tools import _few_shot
from engine.tools.llm import Llm
from review.learning.replaying import replay_queued
from review.learning.replays import start_replay

SCHEMA = {"type": "object", "properties": {"label": {"type": "string"}}, "required": ["label"]}


def judge(examples=0, **review):
    node = {
        "tool": "llm",
        "config": {"schema": SCHEMA, "confidence": "none", "examples": examples},
        "input": {"system": "Label it.", "prompt": "{{ input.text }}"},
        "review": {"below": 1, **review},
    }
    return {"name": "judge", "nodes": {"verdict": node}}


@pytest.fixture
def asked(settings, team):
    """The messages of each request to the model, after some decisions of which two must stay unseen."""
    requests = []

    class Model(BaseHTTPRequestHandler):
        def do_POST(self):
            requests.append(json.loads(self.rfile.read(int(self.headers["Content-Length"])))["messages"])
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps({"choices": [{"message": {"content": '{"label": "?"}'}}]}).encode())

    with ThreadingHTTPServer(("127.0.0.1", 0), Model) as server:
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        settings.TOOLSNODE_LLM_URL = f"http://127.0.0.1:{server.server_port}/v1"
        team.api.publish(judge())
        for text, label in [("red apple pie", "a"), ("red car", "b"), ("blue sky", "c"), ("red apple", "d")]:
            team.teach(text, label, "judge")
        team.api.publish(judge(audit=1))
        team.teach("red apple", "d", "judge")
        team.teach("red apples", "e", "judge")
        _few_shot._index.cache_clear()
        yield requests
        server.shutdown()


def test_the_model_sees_the_most_similar_decisions_but_no_audit_and_not_the_question_itself(team, asked):
    team.api.publish(judge(examples=2))
    team.ask("red apple", "judge")
    assert [each["content"] for each in asked[-1][1:]] == [
        *("red car", '{"label":"b"}', "red apple pie", '{"label":"a"}', "red apple")
    ]
    assert asked[-1][0]["content"].startswith("Label it.")
    team.ask("red car", "judge")
    assert '{"label":"b"}' not in [each["content"] for each in asked[-1]]


def test_a_replay_with_a_new_prompt_is_not_shown_its_own_answer(team, asked):
    draft = judge(examples=5)
    draft["nodes"]["verdict"]["input"]["prompt"] = "Text: {{ input.text }}"
    save_draft(json.dumps(draft), EditorState(Flow.objects.get(name="judge").pk), user=SYSTEM)
    start_replay("judge", "verdict", user=SYSTEM)
    replay_queued()
    [shown] = [[turn["content"] for turn in each] for each in asked if each[-1]["content"] == "Text: red car"]
    assert "red apple pie" in shown and "red car" not in shown
    assert sum(UsageTally.objects.values_list("requests", flat=True)) == len(asked)


def test_the_chat_export_has_what_may_be_learned(team, asked, api_as):
    def export(**filters):
        answer = team.api.get("/decisions/export", {"format": "chat", **filters})
        return [json.loads(line)["messages"] for line in b"".join(answer.streaming_content).splitlines()]

    team.teach("Send it back", "refund")
    chats = export(flow="judge")
    assert [chat[1]["content"] for chat in chats] == ["blue sky", "red car", "red apple pie"]
    assert [turn["role"] for turn in chats[0]] == ["system", "user", "assistant"]
    assert export()[3:] == [
        [{"role": "user", "content": "Send it back"}, {"role": "assistant", "content": '{"label":"refund"}'}]
    ]
    assert api_as("reviewer").get("/decisions/export", {"format": "chat"}).status_code == 403
    assert team.api.get("/decisions/export", {"format": "chat", "flow": "nope"}).status_code == 404


def test_the_chat_export_has_the_tools_and_trains_only_on_the_reviewed_turn(team, monkeypatch, settings):
    tools = [{"type": "function", "function": {"name": "refund"}}]
    calls = [{"id": "c1", "type": "function", "function": {"name": "refund", "arguments": "{}"}}]
    reply = {"role": "assistant", "content": None, "tool_calls": calls}
    earlier = [{"role": "user", "content": "Hello"}, {"role": "assistant", "content": "Hello to you"}]

    async def execute(self, input_data, context):
        return {"text": "", "message": reply | {"reasoning_content": "Hm."}}

    settings.TOOLSNODE_LLM_URL = "http://127.0.0.1/v1"
    monkeypatch.setattr(Llm, "execute", execute)
    given = {"messages": earlier, "prompt": "{{ input.text }}"}
    node = {"tool": "llm", "config": {"tools": tools}, "input": given, "review": {"below": 1}}
    team.api.publish({"name": "agent", "nodes": {"plan": node}})
    team.api.decide(team.api.tasks(team.ask("Refund it", "agent"))[0], "accept")
    export = team.api.get("/decisions/export", {"format": "chat", "flow": "agent"})
    assert json.loads(b"".join(export.streaming_content)) == {
        "messages": [earlier[0], earlier[1] | {"weight": 0}, {"role": "user", "content": "Refund it"}, reply],
        "tools": tools,
    }
