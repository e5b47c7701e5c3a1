"""Reads and inserts model instances by raw SQL, where the ORM's query is slower to build than to run."""

from collections.abc import Callable, Sequence
from functools import cache, cached_property
from typing import Any, Generic, NamedTuple, TypeVar

from django.db import DEFAULT_DB_ALIAS, connection
from django.db.models import Field, Model
from pydantic_core import to_json

from engine.sql.reads import Row, fetch

_M = TypeVar("_M", bound=Model)


class Condition(NamedTuple):
    """An SQL condition that a caller adds to another package's statement, to save a query of its own."""

    sql: str
    parameters: Sequence[object] = ()


ALWAYS = Condition("TRUE")


class InstanceQuery(Generic[_M]):
    """Selects one instance, with a statement that PostgreSQL prepares."""

    def __init__(self, model: type[_M], sql: str, *, alias: str, deferred: Sequence[str] = ()) -> None:
        """`sql` begins with `SELECT {columns}`, which stands for the columns of the table named `alias`."""
        self._model = model
        self._fields = [each for each in model._meta.concrete_fields if each.name not in deferred]
        self._names = [each.attname for each in self._fields]
        self._sql = sql.replace("{columns}", ", ".join(f'{alias}."{each.column}"' for each in self._fields))

    def first(self, *parameters: Any) -> tuple[_M, Row] | None:
        """The instance, and the further columns that the statement selects."""
        for row in fetch(self._sql, parameters, prepare=True):
            values = list(row[: len(self._fields)])
            for index, column, convert in self._converters:
                values[index] = convert(values[index], column, connection)
            return self._model.from_db(DEFAULT_DB_ALIAS, self._names, values), row[len(values) :]
        return None

    @cached_property
    def _converters(self) -> list[tuple[int, Any, Callable[..., Any]]]:
        """The functions with which Django turns each column's value into a field's, in order."""
        columns = [field.get_col(self._model._meta.db_table) for field in self._fields]
        return [
            (index, column, convert)
            for index, column in enumerate(columns)
            for convert in connection.ops.get_db_converters(column) + column.get_db_converters(connection)
        ]


@cache
def insert_from_json(model: type[Model]) -> str:
    """PostgreSQL's statement to insert the row that `row_as_json` gives. A WHERE clause may follow it."""
    table, columns = model._meta.db_table, ", ".join(f'"{each.column}"' for each in _inserted(model))
    return (
        f"INSERT INTO {table} ({columns}) SELECT {columns} FROM json_populate_record(NULL::{table}, %s::json)"
    )


def row_as_json(instance: Model) -> str:
    row = {
        each.column: each.get_prep_value(each.pre_save(instance, True)) for each in _inserted(type(instance))
    }
    return to_json(row).decode()


def mark_inserted(instance: Model, key: int) -> None:
    instance.pk = key
    instance._state.adding, instance._state.db = False, DEFAULT_DB_ALIAS


@cache
def _inserted(model: type[Model]) -> "list[Field[Any, Any]]":
    return [each for each in model._meta.concrete_fields if not each.primary_key]
