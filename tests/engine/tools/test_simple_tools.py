import pytest

from engine import Deferred, ExecutionContext, HumanInterventionRequired
from engine.core.definition.registry import check_tool
from engine.runtime import clock
from engine.tools import command, echo, email, http, human, keywords, llm, mcp, sql, wait

TOOLS = [
    command.Command,
    echo.Echo,
    email.Email,
    http.Http,
    human.Human,
    keywords.Keywords,
    llm.Llm,
    mcp.Mcp,
    sql.Sql,
    wait.Wait,
]


@pytest.mark.parametrize("tool", TOOLS)
def test_every_field_has_words_for_a_form(tool):
    check_tool(tool())
    assert tool.description
    for schema in filter(None, (tool.config_schema, tool.input_schema, tool.output_schema)):
        assert all(each["title"] and each["description"] for each in schema.get("properties", {}).values())


async def test_echo_returns_its_input(call):
    assert await call(echo.Echo(), {"a": [0, None]}) == {"a": [0, None]}


@pytest.mark.parametrize(
    ("text", "word", "found"),
    [
        ("Buy SPAM!", "spam", True),
        ("a classic", "ass", False),
        ("a class ass", "ass", True),
        ("free\n  money", "Free money", True),
        ("STRASSE", "straße", True),
        ("cafe\u0301", "café", True),
        ("café", "caf", False),
        ("\uff53\uff50\uff41\uff4d", "spam", True),
        ("don\u2019t", "don't", True),
        ("I like c++.", "c++", True),
        ("abc", "a.c", False),
        ("这是垃圾邮件", "垃圾", True),
        ("这是spam吗", "spam", True),
        ("นี่คือสแปมนะ", "สแปม", True),
        ("바보는", "바보", True),
        ("कमी", "कम", False),
        pytest.param("word " * 10_000 + "spam", "spam", True, id="long"),
    ],
)
async def test_keywords_finds_whole_words_in_any_case(call, text, word, found):
    output = await call(keywords.Keywords(), {"text": text}, words=[word, word])
    assert output == {"hits": [word] * found, "count": int(found)}


async def test_keywords_without_words_finds_none(call):
    assert await call(keywords.Keywords(), {"text": "anything"}) == {"hits": [], "count": 0}


async def test_a_wait_keeps_its_end_when_it_is_woken_early(monkeypatch):
    async def wake(now, memo):
        monkeypatch.setattr(clock, "now", lambda: now)
        return await wait.Wait().execute({"seconds": 60}, ExecutionContext(memo=memo))

    with pytest.raises(Deferred) as first:
        await wake(1000, {})
    with pytest.raises(Deferred) as second:
        await wake(1045, first.value.memo)
    assert (first.value.seconds, second.value.seconds) == (60, 15)
    assert await wake(1060, second.value.memo) == {"until": "1970-01-01T00:17:40+00:00"}


async def test_a_wait_for_a_past_time_ends_at_once(call):
    assert await call(wait.Wait(), until="2020-01-01T02:00:00+02:00") == {
        "until": "2020-01-01T00:00:00+00:00"
    }


@pytest.mark.parametrize(
    ("input", "words"),
    [
        ({}, "either"),
        ({"until": "2030-01-01T00:00"}, "offset"),
        ({"until": "soon"}, "offset"),
        ({"until": "9999-01-01T00:00Z"}, "ten years"),
    ],
)
async def test_a_bad_wait_is_refused(failure, input, words):
    error = await failure(wait.Wait(), input)
    assert words in str(error)
    assert error.retryable is False


async def test_human_asks_with_its_proposal(call):
    with pytest.raises(HumanInterventionRequired) as caught:
        await call(human.Human(), {"proposal": {"amount": 3}}, prompt="How much?")
    assert (caught.value.prompt, caught.value.output) == ("How much?", {"amount": 3})
