"""Idempotency keys: whether a start repeats an earlier one."""

import json
from contextlib import suppress

from engine.core.definition.schemas import Schema
from engine.core.errors import Conflict, Fault, InvalidInput
from engine.core.values import digest, dump, load
from engine.models import StartKey

_LONGEST_KEY = 255


class KeyReused(InvalidInput):
    """The key was first sent with another input."""


class RunPruned(Conflict):
    """The start repeats one whose run no longer exists."""

    def __init__(self, used: StartKey) -> None:
        super().__init__(
            f"This was already started as the run {used.first_run}, which has ended and been pruned. "
            "It was not started again."
        )
        self.run_id = used.first_run


def check_key(key: str) -> None:
    if not (0 < len(key) <= _LONGEST_KEY and key.isprintable()):
        raise InvalidInput(
            Fault(("idempotency_key",), f"It must have 1 to {_LONGEST_KEY} printable characters.")
        )


def earlier_use(flow_id: int, key: str, sent: str) -> StartKey | None:
    """The key's record, if it was used with this JSON text. Raises `KeyReused` if the text was another."""
    check_key(key)
    used = StartKey.objects.filter(flow=flow_id, key=key).first()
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
    if input_digest(sent) == used.input_digest:
        return True
    if used.coerced_by and (schema := used.coerced_by.definition.get("input_schema")):
        with suppress(InvalidInput):
            return input_digest(dump(Schema(schema, defaults=False).coerce(load(sent)))) == used.input_digest
    return False
