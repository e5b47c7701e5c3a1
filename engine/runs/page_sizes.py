"""Ends a page of a list at a size, which is found out before any large value is loaded."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from django.conf import settings
from django.db import models

_T = TypeVar("_T")
_MEASURED_AT_ONCE = 250


class StoredBytes(models.Func):
    """The size of some text columns together. PostgreSQL knows it without reading them."""

    template = "(coalesce(octet_length(%(expressions)s), 0))"
    arg_joiner = "), 0)::bigint + coalesce(octet_length("
    output_field = models.BigIntegerField()

    def as_sqlite(self, compiler: Any, connection: Any, **context: Any) -> Any:
        template = "(coalesce(length(CAST(%(expressions)s AS BLOB)), 0))"
        joiner = " AS BLOB)), 0) + coalesce(length(CAST("
        return self.as_sql(compiler, connection, template=template, arg_joiner=joiner, **context)


def first_that_fit(entries: Sequence[_T], sizes_of: Callable[[Sequence[_T]], Sequence[int]]) -> list[_T]:
    """As many as fit in `TOOLSNODE_MAX_PAGE_BYTES`, and always one, so that paging gets on."""
    room = settings.TOOLSNODE_MAX_PAGE_BYTES
    for start in range(0, len(entries), _MEASURED_AT_ONCE):
        for place, size in enumerate(sizes_of(entries[start : start + _MEASURED_AT_ONCE]), start):
            if (room := room - size) < 0:
                return list(entries[: max(place, 1)])
    return list(entries)
