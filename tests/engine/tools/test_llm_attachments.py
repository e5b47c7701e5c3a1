"""Attachments of `llm` and `agent`. The refusals are stand-ins for those of hosted servers."""

import base64
import json
import random
from types import SimpleNamespace

import pytest

from engine import ToolError
from engine.flows.drafts import EditorState, save_draft
from engine.hooks import review
from engine.models import Flow, Step
from engine.tools import _few_shot
from engine.tools._content_parts import check_sendable
from engine.tools.llm import Llm
from review.learning.replaying import replay_queued
from review.learning.replays import start_replay
from tests.support.model import calls

LLM = Llm()
PNG = b"\x89PNG\r\n\x1a\n" + random.Random(1).randbytes(900_001)
PDF = b"%PDF-1.4\n" + random.Random(2).randbytes(30_000)
WAV = b"RIFF\0\0\0\0WAVEfmt \0"
MP3 = b"ID3\3\0\0\0"
ANSWER = (200, {}, {"choices": [{"message": {"content": "Yes."}}]})


def encoded(data):
    return base64.b64encode(data).decode()


def image_part(data, type="image/png"):
    return {"type": "image_url", "image_url": {"url": f"data:{type};base64,{encoded(data)}"}}


async def test_each_type_goes_in_its_own_kind_of_part(call, files, model):
    model.script = ["Yes."]
    contents = {"a.png": PNG, "b.pdf": PDF, "c.wav": WAV, "d.mp3": MP3, "e.csv": "\ufeffé,1".encode()}
    attached = [await files.attach(data, name) | {"type": "forged"} for name, data in contents.items()]
    await call(LLM, {"prompt": "Paid?", "attachments": attached}, confidence="agreement", samples=3)
    first, *samples = (each["messages"] for each in model.requests)
    assert samples == [first, first]
    parts = first[0]["content"]
    assert parts[0] == {"type": "text", "text": 'Attachment: "a.png"'}
    assert parts[1:8:2] == [
        image_part(PNG),
        {
            "type": "file",
            "file": {"filename": "b.pdf", "file_data": f"data:application/pdf;base64,{encoded(PDF)}"},
        },
        {"type": "input_audio", "input_audio": {"data": encoded(WAV), "format": "wav"}},
        {"type": "input_audio", "input_audio": {"data": encoded(MP3), "format": "mp3"}},
    ]
    assert [each["text"] for each in parts[8:]] == [
        'Attachment: "e.csv"\né,1\n(End of the attachment.)',
        "Paid?",
    ]


async def test_text_files_alone_make_a_plain_message(call, files, model):
    model.script = ["Yes."]
    await call(LLM, {"attachments": [await files.attach(b"Hello", "a.txt")]})
    assert model.requests[0]["messages"] == [
        {"role": "user", "content": 'Attachment: "a.txt"\nHello\n(End of the attachment.)'}
    ]


@pytest.mark.parametrize(
    ("contents", "cause"),
    [
        ([b"PK\3\4\0\0"], "'a' is application/zip. A model takes PNG"),
        ([PDF, PDF], "over the limit of 50,000 (TOOLSNODE_LLM_ATTACHMENT_BYTES)"),
        ([b"a" * 9000 + b"\xff"], "The text of 'a' is not UTF-8"),
        ([b"a"] * 101, "TOOLSNODE_CALL_ATTACHMENTS"),
    ],
    ids=["type", "size", "encoding", "count"],
)
async def test_what_cannot_be_sent_fails_before_any_request(failure, files, model, settings, contents, cause):
    settings.TOOLSNODE_LLM_ATTACHMENT_BYTES = 50_000
    error = await failure(LLM, {"attachments": [await files.attach(each, "a") for each in contents]})
    assert cause in str(error)
    assert (error.retryable, model.requests) == (False, [])


async def test_a_pdf_is_not_sent_to_a_server_that_would_ignore_it(files):
    async with files.open(await files.attach(PDF, "a.pdf")) as file:
        with pytest.raises(ToolError, match=r"would answer without 'a\.pdf'"):
            check_sendable(file, "api.anthropic.com")


@pytest.mark.parametrize("kind", ["image_url", "document_url"])
async def test_a_pdf_is_sent_in_the_part_that_the_server_takes(call, files, serve, settings, kind):
    def answer(seen):
        parts = json.loads(seen.body)["messages"][0]["content"]
        if parts[1]["type"] == kind:
            return ANSWER
        if kind == "image_url":
            return 400, {}, [{"error": {"message": "Invalid content part type: file"}}]
        return 422, {}, {"detail": [{"type": "string_type", "loc": ["body", "messages"], "input": parts}]}

    server, settings.TOOLSNODE_HTTP_MAX_BYTES = serve(answer), 10_000
    settings.TOOLSNODE_LLM_URL = server.url
    for _ in range(2):
        assert (await call(LLM, {"attachments": [await files.attach(PDF, "a.pdf")]}))["text"] == "Yes."
    assert len(server.seen) == 3
    assert encoded(PDF).encode() in server.seen[-1].body
    assert b"pdf_part" not in server.seen[-1].body


@pytest.mark.parametrize("status", [400, 413, 500])
async def test_an_error_that_quotes_the_request_has_none_of_the_bytes(
    failure, files, serve, settings, status
):
    settings.TOOLSNODE_LLM_URL = serve(lambda seen: (status, {}, seen.body)).url
    error = await failure(LLM, {"attachments": [await files.attach(PNG, "a.png")]})
    assert f"answered {status}" in str(error)
    assert "data:image/png;base64,[base64]" in str(error)


async def test_a_draft_that_is_sent_back_keeps_the_files_in_the_first_message(files, model):
    model.script, files.feedback = (
        ["Yes."],
        [{"output": None, "comment": "Look."}, {"output": {"text": "No."}, "comment": "Again."}],
    )
    await LLM.execute({"prompt": "Paid?", "attachments": [await files.attach(PNG, "a.png")]}, files)
    question, draft, comment = model.requests[0]["messages"]
    assert question["content"][1] == image_part(PNG)
    assert "Look." in question["content"][-1]["text"]
    assert (draft["content"], type(comment["content"])) == ("No.", str)


async def test_a_decision_about_another_runs_file_is_no_example(files, monkeypatch):
    decided = [
        ({"prompt": "Is bill 1 paid?", "attachments": [await files.attach(PNG, "a.png")]}, {"text": "Yes."}),
        ({"prompt": "Is bill 2 paid?"}, {"text": "No."}),
    ]
    monkeypatch.setattr(review.labels, "get", lambda: SimpleNamespace(for_node=lambda flow, node: decided))
    shown = _few_shot._Index("flow", "node", {"examples": 5}).nearest("Is bill 3 paid?")
    assert [each["content"] for each in shown] == ["Is bill 2 paid?", "No."]


def test_an_agent_shows_the_file_in_every_turn_and_stores_only_its_reference(flows, model, serve):
    model.script = [calls(("echo", {"a": 1})), "Paid."]
    get = {"tool": "http", "config": {"url": f"{serve((200, {}, PNG)).url}/a.png", "response": "attachment"}}
    agent = {
        "tool": "agent",
        "config": {"tools": ["echo"]},
        "input": {"prompt": "Paid?", "attachments": ["{{ get.body }}"]},
    }
    after = {"tool": "llm", "input": {"messages": "{{ agent.messages }}", "prompt": "Sure?"}}
    run = flows.run({"get": get, "agent": agent, "after": after})
    assert run["status"] == "succeeded"
    questions = [each["messages"][0]["content"] for each in model.requests]
    assert [each[1] for each in questions] == [image_part(PNG)] * 3
    assert (
        json.loads(questions[0][0]["text"].removeprefix("Attachment: "))
        == run["steps"]["get"]["output"]["body"]
    )
    assert encoded(PNG)[:40] not in repr(list(Step.objects.values()))


@pytest.mark.parametrize("node", [{"tool": "llm"}, {"tool": "agent", "config": {"tools": ["echo"]}}])
def test_sending_back_and_a_replay_show_the_file_again(flows, model, serve, users, node):
    model.script = ["No.", "Yes."]
    get = {"tool": "http", "config": {"url": serve((200, {}, PNG)).url, "response": "attachment"}}
    given = {"prompt": "Paid?", "attachments": ["{{ get.body }}"]}
    run = flows.run({"get": get, "ask": node | {"input": given, "review": {"when": True}}})
    for action, keys in (("retry", {"comment": "Look again."}), ("accept", {})):
        (task,) = flows.api.tasks(run=run["id"])
        flows.api.decide(task, action, **keys)
        run = flows.settle(run)
    flow = Flow.objects.get()
    draft = json.dumps(flow.current.definition).replace("Paid?", "Settled?")
    save_draft(draft, EditorState(flow.pk), user=users["admin"])
    start_replay("flow", "ask", user=users["admin"])
    replay_queued()
    questions = [each["messages"][0]["content"] for each in model.requests]
    assert [each[1] for each in questions] == [image_part(PNG)] * 3
    assert [each[2]["text"] for each in questions] == ["Paid?", "Paid?", "Settled?"]
