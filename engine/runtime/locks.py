"""Named locks across all processes. They are database rows, so they work without Redis."""

from collections.abc import Iterator
from contextlib import contextmanager

from django.db import transaction

from engine.models import Gate


@contextmanager
def lock_row(key: str) -> Iterator[Gate]:
    """Opens a transaction and locks the row with this key, which is created on first use.

    The `Gate` model is only a lock row with counters. It has nothing to do with review gates.
    """
    with transaction.atomic():
        yield Gate.objects.select_for_update().get_or_create(key=key)[0]
