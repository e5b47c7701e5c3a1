import asyncio
import json
import logging
import re
import sys
from contextlib import suppress
from types import SimpleNamespace

import pytest
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from prometheus_client.parser import text_string_to_metric_families

from engine import HumanInterventionRequired, ToolError
from engine.core import secrets
from engine.metrics.store import render_metrics
from engine.runtime.log_formats import STEPS, JsonFormatter, StderrHandler, TextFormatter
from tests.engine.middleware.onions import Recorder, onion

RESULTS = [{"n": 1}, ToolError("private words"), HumanInterventionRequired("private words")]


def attempt_each(input_data=None, **fields):
    for result in RESULTS:
        with suppress(ToolError, HumanInterventionRequired):
            asyncio.run(onion(Recorder(result))(input_data, **fields))


def test_each_attempt_is_logged_with_its_duration_and_without_values(caplog):
    attempt_each({"text": "private words"}, request_id="r1")
    lines = [json.loads(JsonFormatter().format(record)) for record in caplog.records]
    assert [(line["outcome"], line["level"], line.get("error")) for line in lines] == [
        ("succeeded", "INFO", None),
        ("failed", "WARNING", "tool_error"),
        ("paused", "INFO", None),
    ]
    assert all(line["run"] == "r1" and line["duration_ms"] >= 0 for line in lines)
    assert "private" not in caplog.text + str(lines)


@pytest.mark.parametrize("formatter", [TextFormatter(), JsonFormatter()])
def test_debug_shows_values_but_no_credential_and_no_forged_line(caplog, monkeypatch, formatter):
    monkeypatch.setattr(secrets, "_secrets", ["hunter\\2"])
    caplog.set_level(logging.DEBUG, "toolsnode")
    attempt_each({"text": "hello hunter\\2\nINFO forged"}, node="a\r\n\u2028\x1b[2Jb")
    hostile = "hunter\\2\nINFO forged"
    try:
        raise ValueError(hostile)
    except ValueError:
        logging.getLogger("django.request").exception("Failed: %s", hostile)
    written = [formatter.format(record) for record in caplog.records]
    lines = "\n".join(written).splitlines()
    assert len([line for line in lines if not line.startswith("  | ")]) == len(written) == 4
    assert "hello [redacted]" in lines[0]
    assert not any("hunter" in line or "\x1b" in line for line in lines)


@pytest.mark.parametrize("node", ["pay", "付款", "a\nINFO forged hunter2!"])
def test_a_line_is_the_same_whether_or_not_another_handler_needs_its_record(monkeypatch, node):
    ours, theirs, writes, records = StderrHandler(), logging.Handler(), [], []
    ours.setFormatter(TextFormatter())
    theirs.emit = records.append
    monkeypatch.setattr(sys, "stderr", SimpleNamespace(write=writes.append))
    monkeypatch.setattr(secrets, "_secrets", ["hunter2!"])
    with monkeypatch.context() as patch:
        patch.setattr(logging.root, "handlers", [ours])
        for others in ([], [theirs]):
            patch.setattr(logging.getLogger("toolsnode"), "handlers", others)
            asyncio.run(onion(Recorder({"n": 1}))(None, request_id="r1", node=node))
    alone, shared = (re.sub(r"=\d+\.", "=0.", each) for each in writes)
    assert re.sub(r"\d", "0", alone) == re.sub(r"\d", "0", shared)
    assert (len(records), alone.count("\n"), "hunter" in alone) == (1, 1, False)


def test_steps_that_end_together_share_whole_writes_in_order(monkeypatch):
    handler, writes = StderrHandler(), []
    monkeypatch.setattr(sys, "stderr", SimpleNamespace(write=writes.append))
    lines = [f"step {n:<99}" for n in range(100)]

    def log(line, level=logging.INFO):
        handler.handle(logging.makeLogRecord({"name": STEPS, "levelno": level, "msg": line}))

    async def steps():
        for line in lines:
            log(line)
        log("failed", logging.WARNING)
        assert "".join(writes).splitlines() == [*lines, "failed"]
        log("last")
        await asyncio.sleep(0)
        assert writes[-1] == "last\n"

    asyncio.run(steps())
    assert len(writes) == 5
    assert all(len(each) <= 4096 and each.endswith("\n") for each in writes)


def test_request_errors_reach_standard_error_with_debug_off(capsys):
    logging.getLogger("django.request").error("Internal Server Error: /runs/")
    assert capsys.readouterr().err.count("ERROR django.request Internal Server Error: /runs/\n") == 1


def test_metrics_add_up_over_loops():
    attempt_each()
    attempt_each()
    (family,) = text_string_to_metric_families(render_metrics().decode())
    counts = {s.labels["outcome"]: s.value for s in family.samples if s.name.endswith("_count")}
    assert counts == {"succeeded": 2, "failed": 2, "paused": 2}


def test_there_is_one_span_an_attempt_once_an_sdk_is_set_up(monkeypatch):
    exporter, provider = InMemorySpanExporter(), TracerProvider(shutdown_on_exit=False)
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    monkeypatch.setattr(trace, "_TRACER_PROVIDER", provider)
    attempt_each()
    spans = exporter.get_finished_spans()
    assert [(span.name, span.attributes["toolsnode.outcome"], span.status.is_ok) for span in spans] == [
        ("step step", "succeeded", True),
        ("step step", "failed", False),
        ("step step", "paused", True),
    ]
