"""Makes a corrupt run readable, so that it cannot break the pages and lists that it is on."""

from django.db.models import TextField
from django.db.models.functions import Cast

from engine.core.values import load
from engine.flows import versions
from engine.models import Run, Step
from engine.transitions.records import RunRecord


def quote_unreadable(record: RunRecord) -> None:
    """Each value that is not JSON becomes `{"unreadable": its text}`, which keeps the text as evidence.

    Unreadable pins are replaced by the sub-flows' current versions, because a page needs a plan to draw.
    """
    run = Run.objects.filter(id=record.id)
    for column in ("input", "shared_data", "pins"):
        if _is_unreadable(text := run.values_list(Cast(column, TextField()), flat=True).first()):
            value = versions.pins_for(record.version_id) if column == "pins" else {"unreadable": text}
            run.update(**{column: value})
    steps = Step.objects.filter(run_id=record.id)
    for column in ("input", "output", "error"):
        values = steps.values_list("name", Cast(column, TextField())).iterator(chunk_size=16)
        for name, text in [(name, text) for name, text in values if _is_unreadable(text)]:
            steps.filter(name=name).update(**{column: {"unreadable": text}})


def _is_unreadable(text: str | None) -> bool:
    try:
        load("null" if text is None else text)
    except ValueError:
        return True
    return False
