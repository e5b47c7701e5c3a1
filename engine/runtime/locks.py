"""The rows that workers lock to count against a limit. They are in the database, so Redis plays no part."""

from collections.abc import Iterator
from contextlib import contextmanager

from django.db import transaction

from engine.models import Gate


@contextmanager
def locked_gate(key: str) -> Iterator[Gate]:
    """One transaction that holds the gate's row, which is made on first use."""
    with transaction.atomic():
        yield Gate.objects.select_for_update().get_or_create(key=key)[0]
