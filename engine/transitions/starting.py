"""Starting runs."""

import secrets
import time
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any
from uuid import UUID

from django.db import connection

from engine import access, doorbell, flows, live
from engine.core.compiler import too_deep
from engine.core.errors import Fault, InvalidInput, TooLarge
from engine.core.limits import LIMITS
from engine.core.plan import Plan
from engine.core.states import RunStatus
from engine.core.values import JsonObject, Path, dump, encode_object, load
from engine.models import FlowVersion, Run
from engine.transitions.statements import insert_runs

_LONGEST_KEY = 255
_MOST_FAULTS = 100


def start_run(
    flow: str, input: JsonObject, *, user: Any = None, idempotency_key: str | None = None
) -> tuple[Run, bool]:
    """The run, and whether it is new: a key that the flow has seen before gives that key's run."""
    key = idempotency_key
    if key is not None and not (0 < len(key) <= _LONGEST_KEY and key.isprintable()):
        raise InvalidInput(
            Fault(("idempotency_key",), f"It must have 1 to {_LONGEST_KEY} printable characters.")
        )
    start = _Start(flow, user)
    text = start.checked(input, ("input",))
    if ids := start.insert([text], key):
        return Run(id=ids[0], input=load(text), status=RunStatus.QUEUED, **start.fields), True
    return Run.objects.get(flow_id=start.fields["flow_id"], idempotency_key=key), False


def start_runs(flow: str, inputs: Sequence[JsonObject], *, user: Any = None) -> list[UUID]:
    """Starts a run for each input, or none at all. The ids are in the inputs' order."""
    start = _Start(flow, user)
    if len(inputs) > LIMITS.max_items:
        raise TooLarge(Fault(("inputs",), f"There are {len(inputs):,}, over {LIMITS.describe('max_items')}."))
    texts: list[str] = []
    faults: list[Fault] = []
    for index, value in enumerate(inputs):
        try:
            texts.append(start.checked(value, ("inputs", index)))
        except TooLarge:
            raise
        except InvalidInput as error:
            faults += error.faults
            if len(faults) >= _MOST_FAULTS:
                break
    if faults:
        raise InvalidInput(*faults)
    return start.insert(texts, None) if texts else []


def start_test_run(version: FlowVersion, input: JsonObject, *, user: Any = None) -> UUID:
    start = _Start(version, user)
    return start.insert([start.checked(input, ("input",))], None)[0]


class _Start:
    def __init__(self, flow: str | FlowVersion, user: Any) -> None:
        access.require(user, access.OPERATE_RUNS)
        flow_id, version_id = flows.current_ids(flow) if isinstance(flow, str) else (flow.flow_id, flow.pk)
        pins = flows.pins_for(version_id)
        self._plan: Plan = flows.plan_of(version_id, pins)
        if message := too_deep(self._plan):  # A sub-flow may have deepened since this flow was published.
            raise InvalidInput(Fault((), message))
        self.fields: dict[str, Any] = {
            "flow_id": flow_id,
            "version_id": version_id,
            "pins": pins,
            "started_by_id": user.pk if user else None,
        }

    def checked(self, value: JsonObject, path: Path) -> str:
        text = encode_object(value, *path)
        if schema := self._plan.input_schema:
            given = load(text)
            if (coerced := schema.coerce(given, *path)) is not given:
                return encode_object(coerced, *path)
        return text

    def insert(self, inputs: list[str], key: str | None) -> list[UUID]:
        return insert_queued(self.fields, inputs, key)


def insert_queued(
    fields: dict[str, Any], inputs: list[str], key: str | None = None, *, ids: list[UUID] | None = None
) -> list[UUID]:
    """Inserts a run for each input, which the caller has checked. It completes `fields`."""
    now = time.time()
    fields |= {"idempotency_key": key, "created_at": datetime.fromtimestamp(now, UTC)}
    ids = ids or ordered_ids(now, len(inputs))
    shared = [
        fields["flow_id"],
        fields["version_id"],
        fields["pins"] and dump(fields["pins"]),
        fields["started_by_id"],
        key,
        connection.ops.adapt_datetimefield_value(fields["created_at"]),
        now,
    ]
    if not insert_runs(
        [{"id": str(id), "input": text} for id, text in zip(ids, inputs, strict=True)], shared
    ):
        return []
    doorbell.ring()
    live.announce(live.RUNS)
    return ids


def ordered_ids(now: float, count: int) -> list[UUID]:
    """Version 7 UUIDs (RFC 9562) with sub-millisecond time, counting up from a random start."""
    milliseconds, fraction = divmod(int(now * 1000 * 4096), 4096)
    first = milliseconds << 80 | 0x7 << 76 | fraction << 64 | 0b10 << 62 | secrets.randbits(61)
    return [UUID(int=first + offset) for offset in range(count)]
