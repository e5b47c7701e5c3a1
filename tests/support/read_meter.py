from contextlib import closing, contextmanager
from dataclasses import dataclass

from django.db import connection


@dataclass
class Read:
    queries: int = 0
    rows: int = 0
    characters: int = 0
    sent: int = 0
    """The characters in the statements' parameters."""


@contextmanager
def read_meter():
    """Counts what this thread gets from the database. It learns that by making each SELECT a second time."""
    read = Read()

    def count(execute, sql, parameters, many, context):
        read.queries += 1
        read.sent += len(str(parameters))
        if sql.lstrip().startswith("SELECT"):
            with closing(connection.create_cursor()) as cursor:
                cursor.execute(sql, parameters)
                for row in cursor.fetchall():
                    read.rows += 1
                    read.characters += sum(len(cell) for cell in row if isinstance(cell, str))
        return execute(sql, parameters, many, context)

    with connection.execute_wrapper(count):
        yield read
