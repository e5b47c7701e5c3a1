"""Storing the starts of many requests with one statement, and so with one commit.

Each start is prepared from what the process remembers of its flow and its user, with no query. The statement
stores it only if all of that still holds. A start that it leaves out has changed nothing, and goes to
`start_run`, which has the rules for every other case.
"""

from engine import access
from engine.actors import Actor, ScopedToken
from engine.core.attachments import may_hold_references
from engine.core.states import RunStatus
from engine.core.values import JsonObject, dump, encode_object
from engine.flows import versions
from engine.models import Run
from engine.runtime import live, wakeups
from engine.sql.gathered_starts import insert_allowed
from engine.subjects.digests import erased_key
from engine.subjects.storing import is_known_at_start
from engine.transitions.idempotency_keys import input_digest, stored_key
from engine.transitions.starting import InputCheck, ids_to_start, ordered_ids


class FlowToStart:
    """A flow and its sub-flows, at the versions that were current when this was made."""

    def __init__(self, name: str, user: Actor) -> None:
        flow_id, version_id = ids_to_start(name, user)
        self._name = name
        self._check = InputCheck(version_id)
        pins = self._check.pins
        self._stores_subject = is_known_at_start(versions.plan_of(version_id, pins))
        self.blank_run = Run(
            flow_id=flow_id, version_id=version_id, pins=pins, input={}, status=RunStatus.QUEUED
        )
        """An unsaved run with what all new runs of the flow have in common."""
        self._shared = {
            "flow_id": flow_id,
            "version_id": version_id,
            "pins": pins and dump(pins),
            "versions": dump({**(pins or {}), name: version_id}),
        }

    def prepare(
        self, input: JsonObject, *, user: Actor, credential: str, idempotency_key: str | None, now: float
    ) -> JsonObject | None:
        """A start for `store_starts`, with the run's `id` and, as JSON text, its `input`.

        None if the input may refer to attachments or gives a subject, which only `start_run` stores.
        """
        access.require_start(user, self._name)
        sent = encode_object(input, "input")
        if self._stores_subject or may_hold_references(sent):
            return None
        key = None if idempotency_key is None else stored_key(idempotency_key, user)
        return self._shared | {
            "id": str(ordered_ids(now, 1)[0]),
            "input": self._check(sent, "input"),
            "started_by_id": user.pk,
            "credential": credential,
            "token": str(user.key) if isinstance(user, ScopedToken) else None,
            "key": key,
            "erased_key": key and erased_key(key),
            "input_digest": idempotency_key and input_digest(sent),
        }


def store_starts(starts: list[JsonObject], *, may_start: str, now: float) -> set[str]:
    """The ids of the runs that were started. If this raises, it is not known whether any were.

    `may_start` is an SQL condition on `given.credential`, `given.started_by_id`, `given.flow_id` and
    `moment.now`. It must hold only if that credential still lets that user start that flow.
    """
    stored = insert_allowed(starts, may_start, now) if starts else set()
    if stored:
        wakeups.wake()
        live.announce(live.RUNS)
    return stored
