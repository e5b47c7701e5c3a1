"""The state of a run and of its steps, as plain data. Values are JSON text, and times Unix seconds."""

from dataclasses import dataclass, field
from typing import Any

from engine.core.scheduling.step_state import Pause, StepState
from engine.core.states import Action, RunStatus, Source, StepStatus, WaitKind
from engine.core.values import JsonObject, dump, load


@dataclass(frozen=True, slots=True, kw_only=True)
class ReplacedResult:
    """What a step had when a rerun replaced it."""

    facts: JsonObject
    """The small part: its status, source, attempts, decision and times, and who replaced it."""
    input: str | None
    output: str | None
    proposal: JsonObject | None
    error: str | None

    def content(self) -> str:
        """The part that may be large, as the text of one object. Stored values are not parsed for it."""
        return (
            f'{{"input":{self.input or "null"},"output":{self.output or "null"},'
            f'"proposal":{dump(self.proposal)},"error":{self.error or "null"}}}'
        )


@dataclass(slots=True)
class StepData:
    """One step as the scheduler works on it. The model `Step` stores it."""

    name: str
    status: StepStatus = StepStatus.PENDING
    input: str | None = None
    output: str | None = None
    source: Source | None = None
    attempts: int = 0
    """How many attempts have ended."""
    error: str | None = None
    started_at: float | None = None
    finished_at: float | None = None
    wake_at: float | None = None
    epoch: int = 0
    """How many times a rerun has replaced it."""
    state: StepState = field(default_factory=StepState)
    replaced: tuple[ReplacedResult, ...] = ()
    """The results that were replaced since the step was last stored. A commit adds them to its history."""

    stored_question: tuple[int, str] | None = None
    """The value of `question` in the database, from which a commit tells which tasks to open and close."""
    _parsed: tuple[str, JsonObject] | None = None

    @property
    def waits_for(self) -> WaitKind | None:
        """What must happen before the step can go on, apart from its dependencies.

        A step that waits for a person may have a `wake_at` too, which is its task's deadline.
        """
        if self.status is StepStatus.WAITING:
            return WaitKind.PERSON
        if self.status is StepStatus.PENDING and self.wake_at is not None:
            return WaitKind.TIME
        return None

    @property
    def pause(self) -> Pause:
        """The last pause of a step that is known to have paused. Raises if its stored state lacks one."""
        if self.state.pause is None:
            raise KeyError("pause")
        return self.state.pause

    @property
    def uncorrected_input(self) -> str | None:
        """The input that the definition gave, even if a person has since replaced it."""
        return self.state.original_input if self.state.input_is_corrected else self.input

    @property
    def question(self) -> tuple[int, str] | None:
        """The ticket and the queue of the task that the step waits on."""
        if self.status is StepStatus.WAITING:
            return self.state.ticket, self.pause["queue"]
        return None

    @property
    def is_rejected(self) -> bool:
        """Whether a person or a deadline rejected this very step."""
        decision = self.state.decision
        return (
            self.status is StepStatus.FAILED and decision is not None and decision["action"] == Action.REJECT
        )

    @property
    def result(self) -> JsonObject | None:
        """The output as a value, which callers share and must not change."""
        if self.output is None:
            return None
        if self._parsed is None or self._parsed[0] is not self.output:
            self._parsed = self.output, load(self.output)
        return self._parsed[1]


@dataclass(slots=True, kw_only=True)
class RunState:
    """The part of a run's row that the scheduler reads and changes."""

    id: str
    input: str
    version: int = 0
    user_id: Any = None
    status: RunStatus = RunStatus.RUNNING
    output: str | None = None
    error: str | None = None
    shared_data: str | None = None
    finished_at: float | None = None
    withdrawn: frozenset[str] = frozenset()
    """The paths of the nodes whose threshold has been withdrawn, so that all their outputs are reviewed."""
    restored: bool = False
    """The run comes from a backup, so each `once` step asks a person before it is called."""
