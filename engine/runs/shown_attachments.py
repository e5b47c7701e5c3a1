"""Which attachments a reviewer sees in the runs behind their tasks. `visibility` has the rules."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from itertools import chain
from typing import Any
from uuid import UUID

from django.db.models import Q, QuerySet, TextField
from django.db.models.functions import Cast

from engine.actors import Actor
from engine.core.definition.plan import Plan
from engine.core.values import dump
from engine.flows import versions
from engine.hooks import review
from engine.models import Attachment, EarlierResult, Run, RunAttachment, Step
from engine.runs.visibility import RunVisibility
from engine.sql.attachment_places import one_run_of_each_kind

_START = '{"attachment":"'
_REFERENCE = re.compile(re.escape(_START) + "(.{36})")
_NEWEST_RUNS = 5
"""One file may be in any number of runs. Beyond this many, only one of each kind is searched."""
_NAMES_A_QUERY = 500


def shown_in_runs(user: Actor, attachments: Sequence[Attachment]) -> list[Attachment]:
    """Those that a run holds, and has in the part of its input or in the steps that the user sees."""
    left = {str(each.id): dump(each.reference) for each in attachments}
    for run_id in _runs_to_search(user, left):
        if not (run := Run.objects.filter(id=run_id).only("version", "pins", "input", "error").first()):
            continue
        links = RunAttachment.objects.filter(run=run, attachment__in=list(left))
        held = {str(id): left[str(id)] for id in links.values_list("attachment", flat=True)}
        for id in _shown(user, run, held) if held else ():
            del left[id]
        if not left:
            break
    return [each for each in attachments if str(each.id) not in left]


def _runs_to_search(user: Actor, left: dict[str, str]) -> Iterator[UUID]:
    """The caller takes the files that it has found out of `left`, and those are then not sought further."""
    most = _NEWEST_RUNS * len(left)
    newest = list(_runs_holding(user, left).order_by("-id").values_list("id", flat=True)[: most + 1])
    yield from newest
    if len(newest) <= most:
        return
    seen, tasks = set(newest), review.task_access.get().task_rows()
    for id in list(left):
        if id in left:
            runs = _runs_holding(user, [id])
            plans = (versions.plan_of(*each) for each in runs.values_list("version", "pins").distinct())
            agents = {name for plan in plans for name in _agents(plan)}
            others = [run for run in one_run_of_each_kind(runs, tasks, left[id], agents) if run not in seen]
            seen.update(others)
            yield from others


def _agents(plan: Plan) -> Iterator[str]:
    """The steps of the agents that are in no item."""
    for name, node in plan.nodes.items():
        if node.turn:
            yield name
        elif node.flow:
            yield from (f"{name}.{inner}" for inner in _agents(node.flow))


def _runs_holding(user: Actor, ids: Collection[str]) -> QuerySet[Run]:
    links = RunAttachment.objects.filter(attachment__in=list(ids))
    return review.task_access.get().runs_behind_tasks(user, Run.objects.filter(id__in=links.values("run")))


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
