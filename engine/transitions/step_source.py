"""Turns rows into the scheduler's steps, and reads for a tree the steps and values that it comes to need."""

from collections.abc import Callable, Collection, Iterator
from itertools import islice

from engine.core.scheduling.step_state import StepState
from engine.core.scheduling.steps import StepData
from engine.core.scheduling.stored import Column, Outdated, StepSource, StoredValue
from engine.core.states import Source, StepStatus
from engine.sql.partial_reads import named_step_rows, stored_value
from engine.sql.reads import SIZE_MARK, Row

_NAMES_PER_QUERY = 1000


class DatabaseSteps(StepSource):
    """Each read checks that the run still has the revision that its reader expects."""

    def __init__(self, run_id: str, expected_revision: Callable[[], int]) -> None:
        super().__init__()
        self._run_id, self._expected_revision = run_id, expected_revision

    def read_steps(self, names: Collection[str]) -> Iterator[StepData]:
        remaining = iter(names)
        while part := list(islice(remaining, _NAMES_PER_QUERY)):
            revision, rows = named_step_rows(self._run_id, part)
            self._check(revision)
            yield from map(self.step_from, rows)

    def read_value(self, step: str, column: Column) -> str:
        revision, text = stored_value(self._run_id, step, column)
        self._check(revision)
        if text is None:
            raise LookupError(f"The step '{step}' has lost its {column}.")
        return text

    def step_from(self, row: Row) -> StepData:
        """Builds a step from a row that may have the sizes of its large values in their places."""
        name, notes = row[0], row[-1]
        if stored_notes := self.left_out(name, "notes", notes):
            step = step_from((*row[:-1], self.read_value(name, "notes")))
            step.state.unload_proposal(stored_notes)
            step.notes_size = 0
        else:
            step = step_from(row)
        for value in (self.left_out(name, "input", step.input), self.left_out(name, "output", step.output)):
            if value:
                step.leave_stored(value)
        return step

    def left_out(self, step: str, column: Column, text: str | None) -> StoredValue | None:
        """The value that `text` stands for, if it is only a size."""
        if text and text[0] == SIZE_MARK and text[1:].isdecimal():
            return StoredValue(self, step, column, int(text[1:]))
        return None

    def _check(self, revision: int | None) -> None:
        if self.checks_revision and revision != self._expected_revision():
            raise Outdated


def step_from(row: Row) -> StepData:
    """Builds a step from a row that has the columns of `STEP_COLUMNS`."""
    name, status, input, output, source, attempts, error, started, finished, wake_at, epoch, notes = row
    step = StepData(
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
        state=StepState.decode(notes),
        notes_size=len(notes or ""),
    )
    step.stored_question = step.question
    return step
