"""The state of a run and of its steps, as plain data. Values are JSON text, and times Unix seconds."""

from dataclasses import dataclass, field
from typing import Any, NotRequired, TypedDict

from engine.core.states import Action, RunStatus, Source, StepStatus
from engine.core.values import JsonObject, load


class Pause(TypedDict):
    reason: str
    prompt: str
    queue: str
    confidence: float | None
    at: float
    until: NotRequired[float]
    suspended: NotRequired[bool]
    """The deadline's action is put off, because an answer is being held."""
    source: NotRequired[str]
    """Where the proposal came from."""
    neutral: NotRequired[bool]
    """Only operators may learn the reason."""
    drawn: NotRequired[bool]
    passable: NotRequired[bool]
    """Of a drawn step: the tool's own answer, which a low enough threshold would have let pass."""


class Decided(TypedDict):
    by: str | None
    """None for a deadline."""
    action: str
    comment: str
    at: float
    ticket: int | None
    """The question that it answered. None for a rerun."""
    reused_from: NotRequired[int]
    """The task on which a person gave this answer to the same input."""


class Correction(TypedDict):
    original: str
    """The input that the definition gave."""
    input: str


class Notes(TypedDict, total=False):
    """What few steps need. It is stored, so a key's meaning never changes."""

    ticket: int
    """Counts the questions that the step has put to people."""
    pause: Pause
    proposal: JsonObject
    decision: Decided
    approved: bool
    mapped: str | None
    """The input that the definition gave, where a person has since given another."""
    also: str
    """A digest of what the step read beside its input."""
    errors: list[JsonObject]
    spent: int
    """The attempts made before a person last asked for more."""
    fallback: bool
    """The attempts are spent, and the fallback tool has taken over."""
    memo: JsonObject
    once: bool
    """A `once` tool is being called."""
    opened: bool
    """It holds other steps, and they have been laid out."""
    was: str
    """The status that cancelling interrupted."""
    stale: bool
    """Something upstream was replaced: the step stands only if what it reads is still the same."""
    standing: bool
    """A failure from before a rerun. It lets the rerun's work finish before it fails the run again."""
    correction: Correction
    """A person's input from before a rerun. It applies again if the definition gives the same input."""
    had_effect: bool
    """The step, or one in it, may have had a side effect before a rerun or a restore."""
    doubt: bool
    """An earlier attempt may have taken effect. Only a success or a person settles that."""
    must_ask: bool
    """Its review asks whatever its conditions say: a person rejected it, or gave it a value by hand."""
    asked_at: float
    """When it had last asked a person, before a rerun replaced its output. Only its times need this."""
    checked_after_restore: bool
    """A person has said that its `once` call was not made between the backup and the restore."""


@dataclass(slots=True)
class Step:
    name: str
    status: StepStatus = StepStatus.PENDING
    input: str | None = None
    output: str | None = None
    source: Source | None = None
    attempts: int = 0
    """Those that have ended."""
    error: str | None = None
    started_at: float | None = None
    finished_at: float | None = None
    wake_at: float | None = None
    epoch: int = 0
    """How many times a rerun has replaced it."""
    notes: Notes = field(default_factory=Notes)
    history: str | None = None

    stored_question: tuple[int, str] | None = None
    """`question` as the database has it."""
    _parsed: tuple[str, JsonObject] | None = None

    @property
    def question(self) -> tuple[int, str] | None:
        """The ticket and the queue of the task that the step waits on."""
        if self.status is StepStatus.WAITING:
            return self.notes["ticket"], self.notes["pause"]["queue"]
        return None

    @property
    def is_rejected(self) -> bool:
        """Whether a person or a deadline rejected this very step."""
        return (
            self.status is StepStatus.FAILED and self.notes.get("decision", {}).get("action") == Action.REJECT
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
    """The paths of the nodes whose threshold has been withdrawn, and which so pass nothing."""
    restored: bool = False
    """It comes from a backup, so each `once` step asks a person before it is called."""
