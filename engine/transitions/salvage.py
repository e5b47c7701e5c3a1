"""Makes a corrupt run fit to show, so that it cannot break the pages and lists that it is on."""

from django.db import connection

from engine.core.values import dump, load
from engine.flows import versions
from engine.transitions.records import RunRecord, fetch, key_of


def quote_unreadable(record: RunRecord) -> None:
    """Each value that is not JSON becomes `{"unreadable": its text}`. Lost pins become today's."""
    run = key_of(record.id)
    with connection.cursor() as cursor:
        for column in ("input", "shared_data", "pins"):
            if _is_unreadable(text := getattr(record, column)):
                value = versions.pins_for(record.version_id) if column == "pins" else {"unreadable": text}
                cursor.execute(f"UPDATE engine_run SET {column} = %s WHERE id = %s", [dump(value), run])
        for column in ("input", "output", "error"):
            for name, text in fetch(f"SELECT name, {column} FROM engine_step WHERE run_id = %s", [run]):
                if _is_unreadable(text):
                    cursor.execute(
                        f"UPDATE engine_step SET {column} = %s WHERE run_id = %s AND name = %s",
                        [dump({"unreadable": text}), run, name],
                    )


def _is_unreadable(text: str | None) -> bool:
    try:
        load("null" if text is None else text)
    except ValueError:
        return True
    return False
