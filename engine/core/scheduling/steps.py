"""The state of a run and of its steps, as plain data. Values are JSON text, and times Unix seconds."""

from dataclasses import dataclass, field
from typing import Any, Literal, Protocol

from engine.core.scheduling.step_state import Pause, StepState
from engine.core.scheduling.stored import StepSource, StoredValue, size_of, text_of
from engine.core.states import Action, RunStatus, Source, StepStatus, WaitKind
from engine.core.values import JsonObject, dump, load

_Value = Literal["input", "output"]
_VALUES: tuple[_Value, ...] = ("input", "output")


@dataclass(frozen=True, slots=True, kw_only=True)
class ReplacedResult:
    """What a step had when a rerun replaced it."""

    facts: JsonObject
    """The small part: its status, source, attempts, decision and times, and who replaced it."""
    input: str | StoredValue | None
    output: str | StoredValue | None
    proposal: JsonObject | StoredValue | None
    """The proposal, or the stored notes that have it."""
    error: str | None

    def content(self) -> str:
        """The part that may be large, as the text of one object. Ask before the step's row is written."""
        proposal = (
            self.proposal.parsed()["proposal"] if isinstance(self.proposal, StoredValue) else self.proposal
        )
        return (
            f'{{"input":{text_of(self.input) or "null"},"output":{text_of(self.output) or "null"},'
            f'"proposal":{dump(proposal)},"error":{self.error or "null"}}}'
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
    notes_size: int = 0
    """The length of `state` when it was last read or stored."""
    _parsed: tuple[str, JsonObject] | None = None
    _parsed_input: tuple[str, JsonObject] | None = None
    _unloaded: dict[str, StoredValue] | None = None

    @property
    def waits_for(self) -> WaitKind | None:
        """What must happen before the step can go on, apart from its dependencies.

        A step that waits for a person may have a `wake_at` too, which is its task's deadline.
        """
        if self.status is StepStatus.WAITING:
            return WaitKind.PERSON
        if self.status is StepStatus.PENDING:
            if self.wake_at is not None:
                return WaitKind.TIME
            if self.state.event and "ended_at" not in self.state.event:
                return WaitKind.EVENT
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
        has_ended = self.status in (StepStatus.FAILED, StepStatus.SKIPPED)
        return has_ended and decision is not None and decision["action"] == Action.REJECT

    @property
    def result(self) -> JsonObject | None:
        """The output as a value, which callers share and must not change."""
        if self.output is None:
            return None
        if self._parsed is None or self._parsed[0] is not self.output:
            self._parsed = self.output, load(self.output)
        return self._parsed[1]

    @property
    def input_value(self) -> JsonObject:
        """The input as a value, which callers share and must not change. It is empty if there is none."""
        if self.input is None:
            return {}
        if self._parsed_input is None or self._parsed_input[0] is not self.input:
            self._parsed_input = self.input, load(self.input)
        return self._parsed_input[1]

    def reference(self, column: _Value) -> str | StoredValue | None:
        """The input or the output as it is in memory, or else where it is stored. This reads nothing."""
        text: str | None = getattr(self, column)
        return text

    def size_of(self, column: _Value) -> int:
        return size_of(self.reference(column))

    def loaded_size(self) -> int:
        """About how many characters of its values are in memory."""
        return len(self.input or "") + len(self.output or "") + self.notes_size

    def leave_stored(self, value: StoredValue) -> None:
        """Drops the input or the output from memory. From now on it is read whenever it is used."""
        delattr(self, value.column)
        self._unloaded = (self._unloaded or {}) | {value.column: value}
        self._parsed = self._parsed_input = None
        self.__class__ = PartlyLoadedStep

    def unload(self, source: StepSource, longer_than: int) -> None:
        """Drops the long values of a step that has no unsaved change."""
        # The scheduler gives a step its input, and calls it, without marking it as changed.
        input_is_stored = (
            self.status not in (StepStatus.PENDING, StepStatus.RUNNING)
            or self.wake_at is not None
            or self.waits_for is WaitKind.EVENT
            or self.state.is_expanded
        )
        for column in _VALUES if input_is_stored else _VALUES[1:]:
            if isinstance(text := self.reference(column), str) and len(text) > longer_than:
                self.leave_stored(StoredValue(source, self.name, column, size_of(text)))
        if self.notes_size > longer_than:
            self.state.unload_proposal(StoredValue(source, self.name, "notes", self.notes_size))
            self.notes_size = 0


class PartlyLoadedStep(StepData):
    """A step whose input or output is in the database only, until it is given another.

    `StepData.leave_stored` turns a step into one. It is a class apart because `__getattr__` slows the reading
    of every attribute, and few steps need it.
    """

    __slots__ = ()

    def __getattr__(self, name: str) -> str:
        if self._unloaded and name in self._unloaded:
            return self._unloaded[name].text()
        raise AttributeError(name)

    def reference(self, column: _Value) -> str | StoredValue | None:
        try:
            text: str | None = object.__getattribute__(self, column)
        except AttributeError:
            return (self._unloaded or {})[column]
        return text

    @property
    def result(self) -> JsonObject | None:
        output = self.reference("output")
        return output.parsed() if isinstance(output, StoredValue) else super().result

    @property
    def input_value(self) -> JsonObject:
        given = self.reference("input")
        return given.parsed() if isinstance(given, StoredValue) else super().input_value

    def loaded_size(self) -> int:
        texts = (self.reference(column) for column in _VALUES)
        return sum(len(text) for text in texts if isinstance(text, str)) + self.notes_size


class RunRecords(Protocol):
    """What the database knows of a run, and so few runs need that it is not read with them."""

    def times(self, run_id: str) -> tuple[float | None, float | None]:
        """Its `created_at` and `scheduled_for`."""

    def is_for_operators(self, run_id: str, step: str, ticket: int) -> bool:
        """Whether the task could not be routed. The scheduler knows no queues or users."""


@dataclass(slots=True, kw_only=True)
class RunState:
    """The part of a run's row that the scheduler reads and changes."""

    id: str
    input: str | StoredValue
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
    records: RunRecords | None = None
    """None for a run in memory."""
    created_at: float | None = None
    scheduled_for: float | None = None
    """A stored run gets these two from `records`, when an expression first names one."""
