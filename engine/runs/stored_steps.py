"""Reads a run's steps by name, and each large value only when it is asked for."""

from collections.abc import Collection
from contextlib import suppress
from typing import Any

from pydantic_core import from_json

from engine.core.scheduling.step_state import StepState
from engine.core.scheduling.steps import StepData
from engine.core.states import Source, StepStatus
from engine.core.values import load_optional
from engine.models import Run
from engine.runs.waiting import read_waiting_steps
from engine.sql.reads import Row
from engine.sql.step_reads import START_CHARACTERS, ValueColumn, first_step_rows, named_step_rows, step_value

SMALL_RUN = 100
"""A run with at most this many stored steps is read in one query."""
_LARGE_VALUES_KEPT = 3


class StoredStep:
    """A step's row. The values in `data` may be only the starts of the stored ones."""

    __slots__ = ("data", "notes")

    def __init__(self, data: StepData, notes: str | None = None) -> None:
        self.data, self.notes = data, notes

    def start_of(self, column: ValueColumn) -> str | None:
        return self.notes if column == "notes" else getattr(self.data, column)


class StoredSteps:
    def __init__(self, run: Run) -> None:
        self._run_id = run.id
        rows = first_step_rows(run.id, SMALL_RUN + 1) if run.revision else []
        self.is_small = len(rows) <= SMALL_RUN
        self._all = {row[0]: row for row in rows} if self.is_small else {}
        self._large: dict[tuple[str, str], Any] = {}

    def read(self, names: Collection[str]) -> list[StoredStep]:
        """One for each name, in one query at most. A step without a row is pending."""
        rows = self._all
        if names and not self.is_small:
            rows = {row[0]: row for row in named_step_rows(self._run_id, names)}
        return [self._step(rows[name]) if name in rows else StoredStep(StepData(name)) for name in names]

    def waiting(self, most: int, *, for_people: bool) -> list[StepData]:
        """The steps that may wait for something. A small run needs no query for them."""
        if not self.is_small:
            return read_waiting_steps([self._run_id], most, for_people=for_people)[self._run_id]
        unsettled = (StepStatus.PENDING, StepStatus.WAITING) if for_people else (StepStatus.PENDING,)
        return [self._step(row).data for row in self._all.values() if row[1] in unsettled]

    def value(self, step: StoredStep, column: ValueColumn) -> Any:
        """The whole value. Only the last few large ones are kept, so a caller may go through any number."""
        start = step.start_of(column)
        if not _may_be_cut(start):
            return load_optional(start)
        key = step.data.name, column
        if key not in self._large:
            if len(self._large) >= _LARGE_VALUES_KEPT:
                del self._large[next(iter(self._large))]
            self._large[key] = load_optional(step_value(self._run_id, step.data.name, column))
        return self._large[key]

    def state(self, step: StoredStep) -> StepState:
        """The whole state, with what `_step` leaves out of a large one."""
        if _may_be_cut(step.notes):
            return StepState.decode(step_value(self._run_id, step.data.name, "notes"))
        return step.data.state

    def _step(self, row: Row) -> StoredStep:
        name, status, source, attempts, started, finished, wake_at, epoch, input, output, error, notes = row
        try:
            data = StepData(
                name=name,
                status=StepStatus(status),
                input=input,
                output=output,
                source=Source(source) if source else None,
                attempts=attempts,
                error=error,
                started_at=started,
                finished_at=finished,
                wake_at=wake_at,
                epoch=epoch,
            )
            step = StoredStep(data, notes)
            if _may_be_cut(notes):
                data.state = _without_values(self.state(step))
            elif notes:
                data.state = StepState.decode(notes)
            data.stored_question = data.question
        except (ValueError, KeyError, TypeError, AttributeError):
            return StoredStep(StepData(name))  # The run's error says that it is corrupt.
        return step


def start_of_value(step: StoredStep, column: ValueColumn) -> Any:
    """The value, or as much of it as came with the row. It costs no query."""
    return load_start(step.start_of(column))


def load_start(text: str | None) -> Any:
    """As much of a value as the first `START_CHARACTERS` of its JSON hold."""
    if text is None or not _may_be_cut(text):
        return load_optional(text)
    with suppress(ValueError):
        return from_json(text, allow_partial="trailing-strings")
    return None


def _may_be_cut(start: str | None) -> bool:
    return start is not None and len(start) >= START_CHARACTERS


def _without_values(state: StepState) -> StepState:
    state.proposal = state.memo = state.original_input = state.saved_correction = None
    state.earlier_errors = state.feedback = ()
    return state
