"""Idempotency keys: whether a start repeats an earlier one."""

import json
from contextlib import suppress

from engine import access
from engine.actors import Actor, ScopedToken
from engine.core.definition.schemas import Schema
from engine.core.errors import Conflict, Fault, InvalidInput
from engine.core.values import digest, dump, load
from engine.models import StartKey
from engine.subjects.digests import erased_key, keyed_digest

_LONGEST_KEY = 255
_BEFORE_USER = "\x1f"
"""It is not printable, so no key that is sent can have it."""


class KeyReused(InvalidInput):
    """The key was first sent with another input."""


class RunPruned(Conflict):
    """The start repeats one whose run no longer exists."""

    def __init__(self, used: StartKey) -> None:
        super().__init__(
            f"This was already started as the run {used.first_run}, which has been pruned or erased. "
            "It was not started again."
        )
        self.run_id = used.first_run


def _check_key(key: str) -> None:
    if not (0 < len(key) <= _LONGEST_KEY and key.isprintable()):
        raise InvalidInput(
            Fault(("idempotency_key",), f"It must have 1 to {_LONGEST_KEY} printable characters.")
        )


def stored_key(key: str, user: Actor) -> str:
    """Checks a key that was sent, and gives the form in which it is stored, which must never change.

    The scoped tokens of one user have keys of their own, so they can neither find nor use up anybody else's.
    They share them with each other, so that a start which is sent again with a new token is not repeated.
    """
    _check_key(key)
    return scoped_key(key, user.pk) if isinstance(user, ScopedToken) else key


def scoped_key(key: str, user_id: int) -> str:
    ending = f"{_BEFORE_USER}{user_id}"
    return key + ending if len(key + ending) <= _LONGEST_KEY else f"{_BEFORE_USER}{digest(key)}{ending}"


def earlier_use(flow_id: int, key: str, sent: str, user: Actor) -> StartKey | None:
    """The stored key's record, if it was used with this JSON text. Raises `KeyReused` if that was another."""
    used = StartKey.objects.filter(flow=flow_id, key__in=[key, erased_key(key)]).first()
    if used and isinstance(user, ScopedToken) and not access.has_started(user, used.first_run):
        raise Conflict(
            "This idempotency key was already used, by another token of this user or for a run that no "
            "longer exists. Nothing was started."
        )
    if used and not _matches(used, sent):
        message = f"It was already used with another input (run {used.first_run}). Nothing was started."
        raise KeyReused(Fault(("idempotency_key",), message))
    return used


def webhook_start_key(webhook_id: int, message_digest: str) -> str:
    """The key with which a webhook's message starts its run. Keys are stored, so this must never change."""
    return f"webhook:{webhook_id}:{message_digest}"


def input_digest(text: str) -> str:
    """Ignores the order of keys, and takes 20.0 for 20. Digests are stored, so this must never change."""
    return digest(json.loads(text, parse_float=_number))


def _number(text: str) -> int | float:
    value = float(text)
    return int(value) if value.is_integer() else value


def _matches(used: StartKey, sent: str) -> bool:
    if _has_input(used, sent):
        return True
    if used.coerced_by and (schema := used.coerced_by.definition.get("input_schema")):
        with suppress(InvalidInput):
            return _has_input(used, dump(Schema(schema, defaults=False).coerce(load(sent))))
    return False


def _has_input(used: StartKey, text: str) -> bool:
    plain = input_digest(text)
    return used.input_digest in (plain, keyed_digest(plain))  # Erasure leaves the keyed one.
