"""Which attachments a reviewer sees in the runs behind their tasks. `visibility` has the rules."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any

from django.db.models import Q, QuerySet, TextField
from django.db.models.functions import Cast

from engine.actors import Actor
from engine.core.values import dump
from engine.hooks import review
from engine.models import Attachment, EarlierResult, Run, RunAttachment, Step
from engine.runs.visibility import RunVisibility

_START = '{"attachment":"'
_REFERENCE = re.compile(re.escape(_START) + "(.{36})")
_RUNS_A_GROUP = 20
"""One file may be in any number of runs. Of those with a task at one node, only the newest are searched."""
_NAMES_A_QUERY = 500


def shown_in_runs(user: Actor, attachments: Sequence[Attachment]) -> list[Attachment]:
    """Those that a run holds, and has in the part of its input or in the steps that the user sees."""
    left = {str(each.id): dump(each.reference) for each in attachments}
    for run in _runs_holding(user, attachments):
        links = RunAttachment.objects.filter(run=run, attachment__in=list(left))
        held = {str(id): left[str(id)] for id in links.values_list("attachment", flat=True)}
        for id in _shown(user, run, held) if held else ():
            del left[id]
        if not left:
            break
    return [each for each in attachments if str(each.id) not in left]


def _runs_holding(user: Actor, attachments: Sequence[Attachment]) -> Iterator[Run]:
    links = RunAttachment.objects.filter(attachment__in=attachments)
    runs = Run.objects.filter(id__in=links.values("run"))
    seen = set()
    for group in review.task_access.get().runs_by_task_node(user, runs):
        for id in group.order_by("-id").values_list("id", flat=True)[: _RUNS_A_GROUP * len(attachments)]:
            if id in seen:
                continue
            seen.add(id)
            yield from Run.objects.filter(id=id).only("version", "pins", "input", "error")


def _shown(user: Actor, run: Run, references: dict[str, str]) -> set[str]:
    """`references` has each one's JSON text by id. Only a reference has that text: strings escape quotes."""
    visibility = RunVisibility(user, run)
    if visibility.outside_items.everything:
        return set(references)
    sought = next(iter(references.values())) if len(references) == 1 else _START
    texts = chain(
        [dump(visibility.outside_items.run(run).input)],
        _shown_texts(visibility, Step.objects.filter(run=run), "name", ("input", "output", "notes"), sought),
        _shown_texts(visibility, EarlierResult.objects.filter(run=run), "step", ("content",), sought),
    )
    found: set[str] = set()
    for text in texts:
        for match in _REFERENCE.finditer(text):
            if match[1] in references and text.startswith(references[match[1]], match.start()):
                found.add(match[1])
        if len(found) == len(references):
            break
    return found


def _shown_texts(
    visibility: RunVisibility, rows: QuerySet[Any], step: str, columns: Sequence[str], sought: str
) -> Iterator[str]:
    """The values of the shown steps that contain `sought`. The database does the searching."""
    texts = {f"{column}_text": Cast(column, TextField()) for column in columns}
    contains = Q.create([(f"{text}__contains", sought) for text in texts], Q.OR)
    rows = rows.annotate(**texts).filter(contains)
    names = list(rows.values_list(step, flat=True))
    for start in range(0, len(names), _NAMES_A_QUERY):
        shown = _shown_steps(visibility, names[start : start + _NAMES_A_QUERY])
        for row in rows.filter(**{f"{step}__in": shown}).values_list(*texts).iterator(chunk_size=20):
            yield from filter(None, row)


def _shown_steps(visibility: RunVisibility, names: list[str]) -> list[str]:
    shown = [name for name in names if "[" not in name and visibility.outside_items.shows(name)]
    by_container = defaultdict(list)
    for name in names:
        if "[" in name:
            by_container[name.partition("[")[0]].append(name)
    for container, inside in by_container.items():
        items = {name[: name.index("]") + 1] for name in inside}
        shown += filter(visibility.of_items(container, items, hold_steps=True).shows, inside)
    return shown
