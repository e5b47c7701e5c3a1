import asyncio
import time
from contextlib import suppress

import pytest

from engine import HumanInterventionRequired, ToolError
from engine.core import secrets
from engine.middleware.cache import remove_expired
from engine.models import CachedOutput
from engine.runtime import clock
from tests.engine.middleware.onions import Recorder, onion


async def test_the_key_is_the_tool_its_version_its_config_and_the_typed_input():
    async def hit(input_data, config=None, **attributes):
        call = onion(Recorder(**attributes), config=config, cache_ttl=60)
        assert await call(input_data) == input_data
        return call.context.cached

    assert not await hit({"a": 1, "b": 2})
    assert await hit({"b": 2, "a": 1})
    for value in ("1", True, 1.0):
        assert not await hit({"a": value, "b": 2})
    assert not await hit({"a": 1, "b": 2}, {"mode": "x"})
    assert not await hit({"a": 1, "b": 2}, name="other")
    assert not await hit({"a": 1, "b": 2}, version="2")
    assert not await hit({"a": 1, "b": 2}, version_for=lambda config: "3")


async def test_a_repeat_calls_the_tool_and_replaces_the_entry():
    recorder = Recorder({"n": 1})
    call = onion(recorder, cache_ttl=60)
    await call()
    recorder.result = {"n": 2}
    assert [await call(), await call(repeat=True), await call()] == [{"n": 1}, {"n": 2}, {"n": 2}]


@pytest.mark.parametrize(
    "result",
    [
        HumanInterventionRequired("?", {"n": 1}),
        ToolError("no"),
        {"n": "x"},
        {"x": float("inf")},
        {"x": 'a "key"'},
    ],
)
def test_pauses_errors_bad_outputs_and_credentials_are_not_stored(result, monkeypatch):
    monkeypatch.setattr(secrets, "_secrets", ['"key"'])
    recorder = Recorder(result, output_schema={"properties": {"n": {"type": "integer"}}})
    with suppress(ToolError, HumanInterventionRequired):
        asyncio.run(onion(recorder, cache_ttl=60)())
    assert (len(recorder.inputs), CachedOutput.objects.count()) == (1, 0)


def test_entries_expire_by_the_readers_lifetime_too_and_are_removed(monkeypatch):
    def hit(input_data, ttl):
        call = onion(Recorder(), cache_ttl=ttl)
        asyncio.run(call(input_data))
        return call.context.cached

    assert not hit({"n": 1}, 10)
    assert not hit({"n": 2}, 100)
    later = time.time() + 50
    monkeypatch.setattr(clock, "now", lambda: later)
    assert hit({"n": 2}, 100)
    assert not hit({"n": 2}, 10)
    assert CachedOutput.objects.count() == 2
    remove_expired()
    assert CachedOutput.objects.count() == 1
