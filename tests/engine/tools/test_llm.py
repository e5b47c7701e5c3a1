import json
import math

import pytest
from hypothesis import given
from hypothesis import settings as examples
from hypothesis import strategies as st

from engine.tools._confidence import from_logprobs
from engine.tools.llm import Llm

LLM = Llm()
ASK = {"prompt": "Judge {{ this }}"}
SCHEMA = {
    "type": "object",
    "properties": {"label": {"enum": ["spam", "ok"]}, "why": {"type": "string"}},
    "required": ["label"],
    "additionalProperties": False,
}


def tokens(*pieces):
    return [
        {"token": text.decode(errors="replace"), "bytes": list(text), "logprob": math.log(p)}
        for text, p in pieces
    ]


def completion(content, logprobs=None, finish="stop", **message):
    choice = {"finish_reason": finish, "message": {"role": "assistant", "content": content, **message}}
    choice["logprobs"] = logprobs and {"content": logprobs}
    return 200, {}, {"choices": [choice], "usage": {"prompt_tokens": 10, "completion_tokens": 4}}


@pytest.fixture
def model(serve, settings):
    """The operator's endpoint, which gives these replies in turn."""

    def model(*replies):
        waiting = list(replies)
        server = serve(lambda seen: waiting.pop(0))
        settings.TOOLSNODE_LLM_URL, settings.TOOLSNODE_LLM_MODEL = f"{server.url}/v1/", "small"
        return server

    return model


# As llama.cpp answers: a fence that the content lacks, and surprise at what the schema forced.
SCORED = completion(
    '{"label": "spam", "why": "é"}',
    tokens(
        (b"```json\n", 0.01),
        (b'{"label', 0.01),
        (b'": "', 0.01),
        (b"sp", 0.9),
        (b"am", 0.8),
        (b'", "why": "', 0.01),
        (b"\xc3", 0.5),
        (b"\xa9", 0.5),
        (b'"}', 0.01),
        (b"\n```", 0.1),
    ),
)


async def test_the_weakest_value_decides_the_confidence(call, model):
    server = model(SCORED)
    assert await call(LLM, ASK | {"system": "Be fair."}, schema=SCHEMA) == {
        "label": "spam",
        "why": "é",
        "confidence": 0.25,
        "confidence_method": "logprobs",
        "confidence_by_field": {"label": 0.72, "why": 0.25},
        "usage": {"prompt_tokens": 10, "completion_tokens": 4, "total_tokens": 14},
    }
    body = json.loads(server.seen[0].body)
    assert (server.seen[0].path, body["model"], body["logprobs"]) == ("/v1/chat/completions", "small", True)
    system, prompt = (each["content"] for each in body["messages"])
    assert (system.splitlines()[0], json.loads(system.splitlines()[-1])) == ("Be fair.", SCHEMA)
    assert prompt == "Judge {{ this }}"
    assert body["response_format"]["json_schema"] == {"name": "answer", "schema": SCHEMA, "strict": False}


async def test_a_free_text_field_can_be_left_out_of_the_confidence(call, model):
    model(SCORED)
    assert (await call(LLM, ASK, schema=SCHEMA, confidence_fields=["label"]))["confidence"] == 0.72


@pytest.mark.parametrize("first", [[], [(400, {}, {"error": "logprobs is not supported"})]])
async def test_without_logprobs_the_samples_vote(call, model, first):
    answers = [
        '{"label": "ok"}',
        '```json\n{"label":"ok"}\n```',
        '{"label": "spam"}',
        "nonsense",
        '{"label": "ok"}',
    ]
    server = model(*first, *map(completion, answers))
    output = await call(LLM, ASK, schema=SCHEMA)
    assert (output["label"], output["confidence"], output["confidence_method"]) == ("ok", 0.6, "agreement")
    assert output["usage"]["total_tokens"] == 70
    assert [json.loads(each.body)["temperature"] for each in server.seen[-5:]] == [0, 1, 1, 1, 1]


async def test_tool_calls_come_as_an_assistant_message(call, model):
    calls = [{"id": "c1", "type": "function", "function": {"name": "refund", "arguments": '{"amount": 3}'}}]
    server = model(completion(None, tool_calls=calls, finish="tool_calls"))
    tools = [{"type": "function", "function": {"name": "refund"}}]
    output = await call(LLM, ASK, tools=tools)
    assert output["message"] == {"role": "assistant", "content": None, "tool_calls": calls}
    assert (output["confidence"], output["confidence_method"]) == (None, "none")
    assert json.loads(server.seen[0].body)["tools"] == tools


@pytest.mark.parametrize(
    ("reply", "words", "retryable"),
    [
        (completion('{"label": "sp', finish="length"), "max_tokens", None),
        (completion('{"label": "ham"}'), "does not fit the schema: label", None),
        (completion(None, refusal="No."), "declined", False),
        ((200, {}, b"<html>"), "chat completion", None),
        ((429, {}, b"busy"), "429", True),
        ((429, {}, {"error": {"code": "insufficient_quota"}}), "insufficient_quota", False),
        ((403, {"Retry-After": "7"}, b"slow down"), "403", True),
        ((403, {}, b"not in this country"), "403", False),
        (completion("<think>It looks like"), "no answer", None),
        (completion(None, reasoning_content="Hm."), "no answer", None),
        ((401, {}, b"bad key"), "401", False),
    ],
)
async def test_a_bad_reply_names_its_cause(failure, model, reply, words, retryable):
    model(reply)
    error = await failure(LLM, ASK, schema=SCHEMA)
    assert words in str(error)
    assert error.retryable is retryable


async def test_a_flows_endpoint_is_guarded_and_gets_no_default_key(
    call, failure, model, serve, settings, monkeypatch
):
    monkeypatch.setenv("TOOLSNODE_CREDENTIAL_MODEL", "the-key")
    settings.TOOLSNODE_LLM_CREDENTIAL = "model"
    own, other = model(completion("Hello")), serve(completion("Hi"))
    assert (await call(LLM, ASK))["text"] == "Hello"
    assert (await failure(LLM, ASK, base_url=other.url)).kind == "address_refused"
    settings.TOOLSNODE_HTTP_ALLOW = ["127.0.0.1"]
    await call(LLM, ASK, base_url=other.url)
    assert [each.headers["Authorization"] for each in own.seen + other.seen] == ["Bearer the-key", None]


@pytest.mark.parametrize(
    ("config", "words"),
    [
        ({"schema": {"type": "string"}}, "type: object"),
        ({"schema": {"type": 3}}, "Not a valid JSON Schema"),
        ({"schema": {"type": "object", "properties": {"confidence": {}}}}, "adds its own"),
        ({"schema": SCHEMA, "confidence_fields": ["lable"]}, "Did you mean 'label'"),
        ({"extra": {"stream": True}}, "stream"),
    ],
)
def test_a_bad_config_is_refused_at_publishing(config, words):
    assert words in " ".join(LLM.check_config(config))


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=5,
)


@examples(derandomize=True, max_examples=60, deadline=None, database=None)
@given(st.dictionaries(st.text(), VALUES, min_size=1, max_size=4), st.data())
def test_doubt_about_one_value_lowers_that_field_alone(answer, data):
    doubted = data.draw(st.sampled_from(list(answer)))
    pieces = []
    for name, value in answer.items():
        pieces.append((f"{',' if pieces else '{'}{json.dumps(name)} : ".encode(), 0.001))
        pieces.append((json.dumps(value, ensure_ascii=False).encode(), 0.5 if name == doubted else 1))
    pieces.append((b"}", 0.001))
    scores = from_logprobs(b"".join(text for text, _ in pieces).decode(), tokens(*pieces), structured=True)
    assert scores == pytest.approx({name: 0.5 if name == doubted else 1 for name in answer})
