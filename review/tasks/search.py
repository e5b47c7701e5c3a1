"""Searching the values that a task shows: its own, its run's input, and the outputs of earlier steps.

They are stored as plain text when the task opens, without the names of their fields. What all items of a
map have in common is stored once, as a `RunText`.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from typing import Any, cast
from uuid import UUID

from django.db.models import Exists, OuterRef, Q

from engine.access import READ_RUNS
from engine.actors import Actor
from engine.core.definition.plan import Plan
from engine.core.values import JsonObject, dump
from engine.hooks.review import TaskStep
from engine.runs import input_audiences
from review.models import RunText, Task
from review.tasks import access
from review.tasks.call import CallDescription
from review.tasks.summary import look_up

# These match the limits on how much of one value a page shows.
_MOST_CHARACTERS = 20_000
_MOST_LEAVES = 1000
_MOST_IN_ALL = 200_000


def mentioning(text: str, user: Actor) -> Q:
    """The tasks that show this text to the user."""
    if not (wanted := _normalized(text)):
        return Q()
    queues = None if user.has_perm(READ_RUNS) else access.readable_queues(user)
    shown, withheld = Q(shown_input__contains=wanted), Q(withheld_input__contains=wanted)
    if queues is None:
        in_input = shown | withheld
    else:
        works_all = Q(planned_queues__regex=f"^(({'|'.join(map(re.escape, queues))}) )*$")
        elsewhere = RunText.objects.filter(run=OuterRef("run"), is_planned=False).exclude(queue__in=queues)
        unknown = Task.objects.filter(run=OuterRef("run"), search_text=None)
        in_input = (shown | (withheld & works_all)) & ~Exists(elsewhere) & ~Exists(unknown)
    shared = RunText.objects.filter(run=OuterRef("run"), node=OuterRef("node"), queue=OuterRef("queue"))
    return Q(search_text__contains=wanted) | Q(Exists(shared.filter(Q(upstream__contains=wanted) | in_input)))


def task_text(task: Task, upstream: JsonObject, call: CallDescription | None = None) -> str:
    """Earlier steps inside a sub-flow count as the task's own, because each item of a map has its own."""
    inner = [output for name, output in upstream.items() if "." in name]
    message = (task.error or {}).get("message")
    named = call and [call.name, call.target]
    return _text_of(
        [task.prompt, named, task.output, message, *(task.input or {}).values(), *reversed(inner)]
    )


def run_text(
    task: Task, plan: Plan, run_input: JsonObject, upstream: JsonObject, lead: Sequence[str]
) -> RunText:
    run_id = cast(UUID, task.run_id)
    step = TaskStep(run_id=run_id, step=task.step, queue=task.queue_id, is_approval=task.is_approval)
    audiences = input_audiences(plan, step, run_input)
    outer = {name: output for name, output in upstream.items() if "." not in name}
    certain = {name: value for name, value in run_input.items() if name in audiences.never_withheld}
    rest = {name: value for name, value in run_input.items() if name not in certain}
    leading = []
    for path in lead:
        with suppress(LookupError):
            leading.append(look_up(outer | {"input": certain}, path))
    return RunText(
        run_id=run_id,
        node=task.node,
        queue=task.queue_id,
        upstream=_text_of([*leading, *certain.values(), *reversed(outer.values())]),
        shown_input=_text_of(value for name, value in rest.items() if name not in audiences.withheld),
        withheld_input=_text_of(value for name, value in rest.items() if name in audiences.withheld),
        planned_queues="".join(f"{name} " for name in sorted(audiences.planned_queues)),
        is_planned=audiences.is_planned,
    )


def save_run_texts(texts: Iterable[RunText]) -> None:
    RunText.objects.bulk_create(
        texts,
        update_conflicts=True,
        unique_fields=["run", "node", "queue"],
        update_fields=["upstream", "shown_input", "withheld_input"],
    )


def _text_of(values: Iterable[Any]) -> str:
    """A line for each text and number, so that no match spans two of them."""
    lines: dict[str, None] = {}
    room = _MOST_IN_ALL
    for value in values:
        left = min(_MOST_CHARACTERS, room)
        for leaf in islice(_leaves(value), _MOST_LEAVES):
            start = ("" if leaf is None else leaf if isinstance(leaf, str) else dump(leaf))[:left]
            lines[_normalized(start)] = None
            left, room = left - len(start), room - len(start)
            if not left:
                break
        if not room:
            break
    return "\n".join(filter(None, lines))


def _leaves(value: Any) -> Iterator[Any]:
    if isinstance(value, dict | list):
        for child in value.values() if isinstance(value, dict) else value:
            yield from _leaves(child)
    else:
        yield value


def _normalized(text: str) -> str:
    """Without case or runs of white space, and without NUL and lone surrogates, which databases refuse."""
    return " ".join(text.casefold().split()).replace("\0", "␀").encode(errors="replace").decode()
