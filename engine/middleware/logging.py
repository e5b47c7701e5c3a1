"""One log line for each attempt, with its outcome and duration. Values appear only at debug level."""

import asyncio
import logging
from time import perf_counter
from typing import Any

from engine.core.definition.context import ExecutionContext
from engine.core.definition.onion import Handler
from engine.core.definition.tool import ToolsNode
from engine.core.errors import Deferred, HumanInterventionRequired, InvalidInput, ToolError
from engine.core.secrets import redact
from engine.core.values import JsonObject, encode, load
from engine.runtime.log_formats import STEPS, sole_text_handler

logger = logging.getLogger(STEPS)

_LINE = (
    "step %(outcome)s: flow=%(flow)s step=%(step)s tool=%(tool)s run=%(run)s attempt=%(attempt)d"
    " duration_ms=%(duration_ms).3f"
)
_LEVELS = {"failed": logging.WARNING, "deferred": logging.DEBUG}


def outcome_of(error: BaseException) -> str:
    """The word for an attempt that raised this, in logs, metrics and traces alike."""
    if isinstance(error, HumanInterventionRequired) or (
        isinstance(error, BaseExceptionGroup) and error.subgroup(HumanInterventionRequired)
    ):
        return "paused"
    if isinstance(error, Deferred):
        return "deferred"
    return "cancelled" if isinstance(error, asyncio.CancelledError) else "failed"


def kind_of(error: BaseException) -> str:
    return error.kind if isinstance(error, ToolError) else type(error).__name__


async def log_attempt(
    node: ToolsNode, input_data: JsonObject, context: ExecutionContext, next_fn: Handler
) -> JsonObject:
    started = perf_counter()
    try:
        output = await next_fn(node, input_data, context)
    except BaseException as error:
        outcome = outcome_of(error)
        more: dict[str, Any] = {"error": kind_of(error)} if outcome == "failed" else {}
        if logger.isEnabledFor(logging.DEBUG):  # An error's message often quotes the input.
            more |= {"input": input_data, "detail": str(error)}
        _log(_LEVELS.get(outcome, logging.INFO), outcome, node, context, started, more)
        raise
    outcome = "cached" if context.cached else "succeeded"
    if logger.isEnabledFor(logging.DEBUG):
        _log(logging.INFO, outcome, node, context, started, {"input": input_data, "output": output})
    elif logger.isEnabledFor(logging.INFO) and (handler := sole_text_handler(logger)):
        handler.write_step(  # As `_LINE`.
            f"step {outcome}: flow={context.flow} step={context.node} tool={node.name}"
            f" run={context.request_id} attempt={context.attempt}"
            f" duration_ms={(perf_counter() - started) * 1000:.3f}"
        )
    else:
        _log(logging.INFO, outcome, node, context, started, {})
    return output


def _log(
    level: int, outcome: str, node: ToolsNode, context: ExecutionContext, started: float, more: JsonObject
) -> None:
    if not logger.isEnabledFor(level):
        return
    line = _LINE
    fields = {
        "outcome": outcome,
        "flow": context.flow,
        "step": context.node,
        "tool": node.name,
        "run": context.request_id,
        "attempt": context.attempt,
        "duration_ms": int((perf_counter() - started) * 1e6) / 1000,
    }
    for key, value in more.items():
        line += f" {key}=%({key})r"
        fields[key] = _loggable(value)
    # Calling `logger.handle` directly skips `logger.log`'s search of the stack for its caller.
    logger.handle(logger.makeRecord(logger.name, level, "", 0, line, (fields,), None))


def _loggable(value: object) -> Any:
    try:
        return redact(load(encode(value)))
    except InvalidInput as error:
        return redact(f"(not shown: {error})")
