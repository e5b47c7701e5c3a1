"""`llm` against stand-ins for seven servers. Each refuses, and answers, in that server's own way."""

import json
import re
from dataclasses import dataclass, field

import pytest

from engine.core.definition.tool_calls import calls_in
from engine.tools.llm import Llm

LLM = Llm()
ASK = {"prompt": "Tag it."}
TAGS = {"type": "array", "items": {"type": "string"}}
PLAIN = {"type": "object", "properties": {"tags": TAGS}, "required": ["tags"], "additionalProperties": False}
UNIQUE = PLAIN | {"properties": {"tags": TAGS | {"uniqueItems": True}}}
ANSWER = '{"tags": ["</think>"]}'
TOOLS = [{"type": "function", "function": {"name": "refund"}}]
CALL = {"id": "a1b2c3d4e", "type": "function", "function": {"name": "refund", "arguments": '{"n":1}'}}
SIGNATURE = {"extra_content": {"google": {"thought_signature": "c2ln"}}}


@dataclass
class Provider:
    refuses: list = field(default_factory=list)
    """A pattern of the request's JSON, then the status and the message that it gets."""
    says: object = lambda text: {"content": text}
    limit: str = "max_tokens"
    bad_endings: tuple = ("length",)
    call: dict = field(default_factory=dict)
    """How its tool calls differ from OpenAI's."""
    needs_back: str = ""


PROVIDERS = {
    "OpenAI": Provider(
        [
            (
                '"max_tokens"',
                400,
                "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.",
            ),
            ('"temperature":0', 400, "Unsupported value: 'temperature' does not support 0 with this model."),
            ('"logprobs"', 403, "You are not allowed to request logprobs from this model"),
            ('"uniqueItems".*"strict":true', 400, "'uniqueItems' is not permitted."),
        ],
        limit="max_completion_tokens",
        bad_endings=("length", "content_filter"),
    ),
    "Anthropic": Provider(
        [
            ('"temperature"', 400, "`temperature` is deprecated for this model."),
            ('"strict":false', 400, "response_format.json_schema.strict: Input should be True"),
            ('"json_object"', 400, "response_format.type: Input should be 'json_schema'"),
        ],
        says=lambda text: {"content": f"Here it is:\n```json\n{text}\n```\nDone." if "{" in text else text},
    ),
    "Gemini": Provider(
        [('"logprobs"', 400, 'Invalid JSON payload received. Unknown name "logprobs": Cannot find field.')],
        says=lambda text: {"content": f"<thought>Hm.</thought>{text}"},
        bad_endings=("length", "content_filter: RECITATION", "function_call_filter: MALFORMED_FUNCTION_CALL"),
        call={"id": "", **SIGNATURE},
        needs_back="c2ln",
    ),
    "Mistral": Provider(
        [
            ('"max_completion_tokens"', 422, "extra_forbidden: body, max_completion_tokens"),
            ('"logprobs"', 422, "extra_forbidden: body, logprobs"),
        ],
        says=lambda text: {
            "content": [
                {"type": "thinking", "thinking": [{"type": "text", "text": "Hm."}]},
                {"type": "text", "text": text},
            ]
        },
        bad_endings=("length", "model_length", "error"),
        call={"index": 0, "function": {"name": "refund", "arguments": {"n": 1}}},
    ),
    "DeepSeek": Provider(
        [
            ('"json_schema"', 400, "This response_format type is unavailable now"),
            ('"logprobs"', 400, "deepseek-reasoner does not support the parameter `logprobs`"),
        ],
        says=lambda text: {"content": text, "reasoning_content": "Hm."},
        bad_endings=("length", "content_filter", "insufficient_system_resource"),
        needs_back='"reasoning_content":"Hm."',
    ),
    "vLLM": Provider(
        [('"uniqueItems"', 400, "The provided JSON schema contains features not supported by xgrammar.")],
        says=lambda text: {"content": f'Perhaps {{"tags": []}}?\n</think>\n\n{text}', "reasoning": None},
        bad_endings=("length", "abort", "error"),
    ),
    "Ollama": Provider(
        says=lambda text: {"content": f"<think>\nHm.\n</think>\n\n{text}"},
        bad_endings=("length", None),
        call={"index": 0},
    ),
}


@pytest.fixture
def start(serve, settings):
    def start(provider, text="Hello"):
        def answer(seen):
            for pattern, status, message in provider.refuses:
                if re.search(pattern, seen.body.decode()):
                    return status, {}, {"error": {"message": message}}
            body = json.loads(seen.body)
            server.taken.append(body)
            message = provider.says(ANSWER if "tags" in str(body["messages"]) else text)
            if "tools" in body:
                message = provider.says("") | {"tool_calls": [CALL | provider.call] * 2}
            return 200, {}, {"choices": [{"message": message, "finish_reason": server.ending}]}

        server = serve(answer)
        server.taken, server.ending, settings.TOOLSNODE_LLM_URL = [], "stop", server.url
        return server

    return start


@pytest.mark.parametrize("name", PROVIDERS)
async def test_a_provider_works_as_it_comes(call, failure, start, name):
    provider = PROVIDERS[name]
    server = start(provider)

    output = await call(LLM, ASK, max_tokens=50)
    assert (output["text"], output["message"]) == ("Hello", {"role": "assistant", "content": "Hello"})
    assert {key: value for key, value in server.taken[0].items() if "tokens" in key} == {provider.limit: 50}

    for schema in (PLAIN, UNIQUE):
        output = await call(LLM, ASK, schema=schema, samples=2)
        assert (output["tags"], output["confidence"]) == (["</think>"], 1)
        before = len(server.seen)
        await call(LLM, ASK, schema=schema, samples=2)
        assert len(server.seen) == before + 2, "A refusal is remembered."

    message = (await call(LLM, ASK, tools=TOOLS))["message"]
    calls = calls_in(message)
    assert [each["arguments"] for each in calls] == [{"n": 1}] * 2
    assert all(re.fullmatch("[A-Za-z0-9]{9}", each["id"]) for each in message["tool_calls"])
    results = [{"role": "tool", "tool_call_id": each["id"], "content": "{}"} for each in calls]
    await call(LLM, {"messages": [{"role": "user", "content": "Refund it."}, message, *results]})
    assert provider.needs_back in server.seen[-1].body.decode()
    assert b'"index"' not in server.seen[-1].body

    for server.ending in provider.bad_endings:
        assert f"finish_reason: {server.ending}" in str(await failure(LLM, ASK))


@pytest.mark.parametrize(
    ("content", "text"),
    [
        ("[THINK]Hm.[/THINK]Yes", "Yes"),
        ("<|channel|>analysis<|message|>Hm.<|end|><|start|>assistant<|channel|>final<|message|>Yes", "Yes"),
        ("<think>Hm.</think>Close it with </think>", "Close it with </think>"),
        ("The tag </think> ends the reasoning.", None),
        ("Write:\n<think>\nHm.\n</think>\nand then answer.", None),
    ],
)
async def test_reasoning_is_left_out_and_an_answer_about_it_is_not(call, start, content, text):
    start(Provider(), content)
    assert (await call(LLM, ASK))["text"] == (text or content)


async def test_what_the_author_set_is_sent_as_written_or_fails(call, failure, start):
    server, extra = start(Provider()), {"temperature": 0.7, "max_completion_tokens": 9}
    await call(LLM, ASK, max_tokens=50, extra=extra)
    await call(LLM, ASK)
    sent = [{key: value for key, value in each.items() if key != "messages"} for each in server.taken]
    assert sent == [extra, {"temperature": 0}]
    server = start(PROVIDERS["Anthropic"])
    for config in ({"extra": {"temperature": 0}}, {"temperature": 0.7}):
        assert "deprecated" in str(await failure(LLM, ASK, **config))
    assert len(server.seen) == 2


@pytest.mark.parametrize(
    ("tags", "strict"),
    [
        (TAGS | {"minItems": 1}, True),
        ({"anyOf": [TAGS, {"type": "null"}]}, True),
        ({"oneOf": [TAGS, {"type": "null"}]}, False),
        ({"type": "array"}, False),
        ({"type": ["array", "object"], "items": {"type": "string"}}, False),
        ({"type": "array", "items": {"type": "string", "default": ""}}, False),
    ],
)
async def test_strict_is_asked_only_for_a_schema_that_openai_takes(call, start, tags, strict):
    server = start(Provider())
    await call(LLM, ASK, schema=PLAIN | {"properties": {"tags": tags}}, confidence="none")
    assert server.taken[0]["response_format"]["json_schema"]["strict"] is strict


def test_the_calls_of_a_message_from_elsewhere_are_given_ids():
    calls = [CALL | {"id": ""}, CALL | {"id": ""}, CALL | {"id": None}, {"function": CALL["function"]}]
    assert len({each["id"] for each in calls_in({"tool_calls": calls})}) == 4


JUDGE = {"tool": "llm", "config": {"schema": PLAIN}, "input": ASK}


@pytest.mark.parametrize(
    ("nodes", "requests"),
    [
        ({"a": JUDGE, "b": {"tool": "echo", "input": {"x": "{{ a.tags }}"}, "review": {"below": 0}}}, 1),
        ({"a": JUDGE | {"config": {"schema": PLAIN, "confidence": "auto"}}}, 5),
        ({"a": JUDGE | {"review": {"below": 0.5}}}, 5),
        ({"a": JUDGE | {"review": {"audit": 1}}}, 5),
        ({"a": JUDGE | {"review": {"when": "{{ confidence < 0.5 }}"}}}, 5),
        ({"a": JUDGE, "b": {"tool": "echo", "when": "{{ a.confidence > 0.5 }}"}}, 5),
        ({"a": JUDGE, "b": {"tool": "echo", "needs": ["a"], "review": {"below": 0.5}}}, 5),
        ({"a": {"flow": "inner"}}, 1),
        ({"a": {"flow": "inner"}, "b": {"flow": "inner", "review": {"below": 0.5}}}, 6),
    ],
)
def test_samples_are_drawn_only_for_a_confidence_that_is_read(flows, start, nodes, requests):
    server = start(Provider())
    flows.api.publish({"name": "inner", "nodes": {"judge": JUDGE}})
    assert flows.run(nodes)["status"] != "failed"
    assert len(server.seen) == requests
