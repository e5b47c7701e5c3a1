"""Starting runs."""

import secrets
from collections.abc import Callable, Collection, Sequence
from contextlib import nullcontext
from datetime import UTC, datetime
from typing import Any
from uuid import UUID

from django.db import transaction

from engine import access
from engine.actors import Actor, ScopedToken
from engine.core.definition.compiler import too_deep
from engine.core.definition.ignored_rejections import ignored_rejections
from engine.core.errors import Fault, InvalidInput, TooLarge
from engine.core.limits import LIMITS
from engine.core.states import RunStatus
from engine.core.values import JsonObject, dump, encode_object, load
from engine.flows import versions
from engine.models import Attachment, FlowVersion, Run, StartKey
from engine.models.token_runs import TokenRun
from engine.runtime import clock, live, wakeups
from engine.sql.writes import insert_runs
from engine.subjects.storing import storing_subjects
from engine.transitions.idempotency_keys import RunPruned, earlier_use, input_digest, stored_key
from engine.transitions.start_attachments import StartAttachments

_MOST_FAULTS = 100


def start_run(
    flow: str,
    input: JsonObject,
    *,
    user: Actor,
    idempotency_key: str | None = None,
    attachments: Collection[Attachment] | None = None,
) -> tuple[Run, bool]:
    """The run, and whether it is new. A key that the flow has seen with this input gives that key's run.

    `KeyReused` if the key came with another input, and `RunPruned` if its run is gone.
    Where the user is not who wrote the input, `attachments` are the only ones that the run may come to hold.
    """
    start = _Start(flow, user, attachments)
    sent = encode_object(input, "input")
    if used := start.unless_repeated(idempotency_key, [sent], bulk=False):
        if run := Run.objects.filter(id=used.first_run).first():
            return run, False
        raise RunPruned(used)
    return Run(id=start.ids[0], input=load(start.inputs[0]), status=RunStatus.QUEUED, **start.fields), True


def start_runs(flow: str, inputs: Sequence[JsonObject], *, user: Actor) -> list[UUID]:
    """Starts a run for each input, or none at all. The ids are in the inputs' order."""
    return start_bulk(flow, inputs, user=user)[0]


def start_bulk(
    flow: str, inputs: Sequence[JsonObject], *, user: Actor, idempotency_key: str | None = None
) -> tuple[list[UUID], bool]:
    """The ids as from `start_runs`, and whether they are new. The key stands for the whole list."""
    start = _Start(flow, user)
    if len(inputs) > LIMITS.max_items:
        raise TooLarge(Fault(("inputs",), f"There are {len(inputs):,}, over {LIMITS.describe('max_items')}."))
    try:
        sent = _convert_each(inputs, encode_object)
    except InvalidInput:  # The refusal also lists the inputs that do not fit the schema.
        check = InputCheck(start.fields["version_id"])
        _convert_each(inputs, lambda value, *path: check(encode_object(value, *path), *path))
        raise
    if used := start.unless_repeated(idempotency_key, sent, bulk=True):
        return used.run_ids(len(inputs)), False
    return start.ids, True


def start_test_run(version: FlowVersion, input: JsonObject, *, user: Actor) -> UUID:
    start = _Start(version, user)
    start.unless_repeated(None, [encode_object(input, "input")], bulk=False)
    return start.ids[0]


def ids_to_start(flow: str, user: Actor) -> tuple[int, int]:
    """The ids of the flow and of its current version, if the user may start it."""
    access.require_start(user, flow)  # First, because the refusal of an unknown flow names those that exist.
    flow_id, version_id = versions.current_ids(flow)
    if isinstance(user, ScopedToken):  # Another flow may have taken the name since the token was read.
        access.require_start(user, flow, flow_id)
    return flow_id, version_id


class _Start:
    """One request to start runs of a flow."""

    inputs: list[str]
    ids: list[UUID]
    """`inputs` and `ids` are set once the runs have been inserted."""

    def __init__(
        self, flow: str | FlowVersion, user: Actor, attachments: Collection[Attachment] | None = None
    ) -> None:
        self._user, self._attachments = user, attachments
        if isinstance(flow, str):
            flow_id, version_id = ids_to_start(flow, user)
        else:
            access.require(user, access.OPERATE_RUNS)
            flow_id, version_id = flow.flow_id, flow.pk
        self.fields: dict[str, Any] = {
            "flow_id": flow_id,
            "version_id": version_id,
            "started_by_id": user.pk,
        }

    def unless_repeated(self, key: str | None, sent: list[str], *, bulk: bool) -> StartKey | None:
        """Starts a run for each JSON text. If the key has done so before, returns its record instead."""
        if key is None:
            self._check(sent, bulk)
            self._insert()
            return None
        key = stored_key(key, self._user)
        flow_id, whole = self.fields["flow_id"], f"[{','.join(sent)}]" if bulk else sent[0]
        # The key comes before the check: the flow may have changed since, and would refuse this input now.
        if used := earlier_use(flow_id, key, whole, self._user):
            return used
        self._check(sent, bulk)
        values = {"input_digest": input_digest(whole), "first_run": ordered_ids(clock.now(), 1)[0]}
        with transaction.atomic():
            record, is_new = StartKey.objects.get_or_create(flow_id=flow_id, key=key, defaults=values)
            if is_new:
                self._insert(record.run_ids(len(sent)))
        return None if is_new else earlier_use(flow_id, key, whole, self._user)

    def _insert(self, ids: list[UUID] | None = None) -> None:
        token = self._user.key if isinstance(self._user, ScopedToken) else None
        with transaction.atomic() if token else nullcontext():
            self.ids = insert_queued(self.fields, self.inputs, ids=ids, given=self._given)
            if token:
                TokenRun.objects.bulk_create(TokenRun(run_id=each, token=token) for each in self.ids)

    def _check(self, sent: list[str], bulk: bool) -> None:
        check = InputCheck(self.fields["version_id"])
        self.fields["pins"] = check.pins
        self._given = StartAttachments(sent)
        if self._attachments is None:
            self._given.give_all(self._user, bulk=bulk)
        else:
            self._given.give(self._attachments)
        sent = self._given.inputs
        self.inputs = _convert_each(sent, check) if bulk else [check(sent[0], "input")]


class InputCheck:
    """Turns JSON text as it was sent into the input of a run of this version, or raises `InvalidInput`."""

    def __init__(self, version_id: int) -> None:
        self.pins = versions.pins_for(version_id)
        plan = versions.plan_of(version_id, self.pins)
        if message := too_deep(plan):  # A sub-flow may have deepened since this flow was published.
            raise InvalidInput(Fault((), message))
        # Publishing has not seen an older version together with today's sub-flows, nor two published at once.
        if self.pins and not plan.unreadable and (faults := ignored_rejections(plan)):
            raise InvalidInput(Fault((), f"With its present sub-flows, the flow has a fault. {faults[0]}"))
        self._schema = plan.input_schema

    def __call__(self, text: str, *path: str | int) -> str:
        if self._schema:
            given = load(text)
            if (coerced := self._schema.coerce(given, *path)) is not given:
                return encode_object(coerced, *path)
        return text


def _convert_each(inputs: Sequence[Any], convert: Callable[..., str]) -> list[str]:
    """Calls `convert(input, *path)` on each, and raises their faults together."""
    texts: list[str] = []
    faults: list[Fault] = []
    for index, value in enumerate(inputs):
        try:
            texts.append(convert(value, "inputs", index))
        except TooLarge:
            raise
        except InvalidInput as error:
            faults += error.faults
            if len(faults) >= _MOST_FAULTS:
                break
    if faults:
        raise InvalidInput(*faults)
    return texts


def insert_queued(
    fields: dict[str, Any],
    inputs: list[str],
    *,
    ids: list[UUID] | None = None,
    given: StartAttachments,
) -> list[UUID]:
    """Inserts a run for each input, which the caller has checked. It adds `created_at` to `fields`."""
    if not inputs:
        return []
    now = clock.now()
    fields["created_at"] = datetime.fromtimestamp(now, UTC)
    ids = ids or ordered_ids(now, len(inputs))
    with storing_subjects(fields, ids, inputs), given.linking(ids):
        insert_runs(
            [{"id": str(id), "input": text} for id, text in zip(ids, inputs, strict=True)],
            flow_id=fields["flow_id"],
            version_id=fields["version_id"],
            pins=fields["pins"] and dump(fields["pins"]),
            started_by_id=fields["started_by_id"],
            created_at=fields["created_at"],
            due_at=now,
        )
    wakeups.wake()
    live.announce(live.RUNS)
    return ids


def ordered_ids(now: float, count: int) -> list[UUID]:
    """Version 7 UUIDs (RFC 9562) with sub-millisecond time, counting up from a random start."""
    milliseconds, fraction = divmod(int(now * 1000 * 4096), 4096)
    first = milliseconds << 80 | 0x7 << 76 | fraction << 64 | 0b10 << 62 | secrets.randbits(61)
    return [UUID(int=first + offset) for offset in range(count)]
