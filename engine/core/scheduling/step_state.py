"""The scheduler state that only some steps need, and its JSON form in the `notes` column."""

from __future__ import annotations

from collections.abc import Sequence
from copy import deepcopy
from typing import NotRequired, TypedDict

from engine.core.scheduling.stored import StoredValue
from engine.core.states import Reason
from engine.core.values import JsonObject, dump, load


class Route(TypedDict):
    """Who decides a pause, as its node's `review` came out. It is stored as it is, so never rename a key."""

    queue: str
    """The queue before any escalation."""
    priority: int
    quorum: int
    assignee: str
    guest: str
    excluded: list[str]
    """The names of the people whom `exclude_deciders_of` keeps from it."""
    problem: str
    """What was wrong with an expression, if anything. The task is then for operators alone."""


class Pause(TypedDict):
    """Why and since when a step waits for a person. It is stored as it is, so never rename a key."""

    reason: str
    prompt: str
    queue: str
    confidence: float | None
    at: float
    route: NotRequired[Route]
    """Only if the node's review `is_routed`."""
    until: NotRequired[float]
    """The task's deadline."""
    suspended: NotRequired[bool]
    """The deadline's action is put off, because a decision is in its undo hold."""
    source: NotRequired[str]
    """Where the proposal came from."""
    neutral: NotRequired[bool]
    """Only operators may see the reason, because it would tell a reviewer whether this is an audit."""
    drawn: NotRequired[bool]
    """The step was drawn for an audit."""
    passable: NotRequired[bool]
    """The drawn proposal is the tool's own output, and a low enough threshold would have let it pass."""


class Decided(TypedDict):
    """The last decision on a step. It is stored as it is, so never rename a key."""

    by: str | None
    """The user's name, or None for a deadline."""
    action: str
    comment: str
    at: float
    ticket: int | None
    """The ticket of the task that was decided, or None if a rerun replaced the output."""
    reused_from: NotRequired[int]
    """The earlier task on which a person made this decision about the same input."""


class Correction(TypedDict):
    """An input that a person gave, with the input from the definition that it replaced."""

    original: str
    input: str


class AwaitedEvent(TypedDict):
    """A step's last wait for an event. It is stored as it is, so never rename a key."""

    name: str
    key: str
    at: float
    until: float | None
    ended_at: NotRequired[float]
    arrived: NotRequired[bool]
    """Whether the wait ended with an event, and not because its time was up."""
    taken: NotRequired[int]
    """The id of that event. One that was given by hand to a test run has none."""


class StoredProgress(TypedDict):
    """The stored form of `engine.core.scheduling.progress.Progress`. Never rename a key."""

    marks: str
    deadlines: dict[str, float]


class EarlierReads(TypedDict):
    """What a step read, other than its input, in the version that its run has left. Never rename a key."""

    names: list[str]
    digest: str


class _ProposalInNotes:
    """The default of `StepState.proposal`: None, unless a large proposal was left in the database."""

    def __get__(self, state: StepState | None, owner: type) -> JsonObject | None:
        notes = state and state.notes_with_proposal
        return notes.parsed()["proposal"] if notes else None


class StepState:
    """Optional scheduler state of one step.

    The defaults are class attributes, and an instance has only the values that were set on it. Most steps
    set none, and so their state is as cheap to make as an empty dict, and is stored as NULL.
    """

    ticket: int = 0
    """How many tasks the step has opened. A decision names its ticket, so that a late one is refused."""
    pause: Pause | None = None
    """The last pause. It stays after its task is decided."""
    proposal: JsonObject | None = _ProposalInNotes()  # type: ignore[assignment]
    notes_with_proposal: StoredValue | None = None
    decision: Decided | None = None
    approved: bool = False
    approval: Decided | None = None
    """The decision that approved a container, once a rerun inside it has cleared `decision`."""
    deciders: Sequence[str] = ()
    """Everyone who has decided it or a step in it, or given one a value in a rerun. No rerun clears this."""
    suppliers: Sequence[str] = ()
    """If it, or a step in it, separates duties: who gave it, or a step before it, a value by hand."""
    rejected_items: Sequence[str] = ()
    """Of a map: digests of the items and inputs whose rejections a rerun set aside. They ask again."""
    highest_quorum: int = 0
    """The highest value that an expression in `review.quorum` has given for it."""
    feedback: Sequence[JsonObject] = ()
    """Each time that a person sent the step back, oldest first: `{output, comment}`. It names nobody."""
    key_epoch: int | None = None
    """Its epoch before a container around it was retried, so that its idempotency key stays."""
    keeps_key: bool = False
    """A container around it was retried. Until a rerun reaches it, replacing it leaves its key as it is."""
    decided_output: str | None = None
    """A digest of the output that a person decided before such a retry. Any other output needs a person."""
    follow_up: str | None = None
    """Of an agent's last request: a person had the agent go on after it. It is their comment, or empty."""
    must_ask: bool = False
    """Its review applies whatever its conditions say: a person rejected it, or gave a value by hand."""
    asked_at: float | None = None
    """When it last paused, before a rerun replaced its output. Only the run's timeline needs this."""
    earlier_waits: Sequence[Sequence[float]] = ()
    """The start and end of its latest pauses before the last one, also for the timeline."""

    input_is_corrected: bool = False
    """A person has replaced the input that the definition gave."""
    original_input: str | None = None
    """The input that a person replaced. It is None if the definition could not give one."""
    input_comment: str = ""
    """The comment of the decision that gave the input. `decision` may by now be one on a later task."""
    saved_correction: Correction | None = None
    """A person's input from before a rerun. It applies again if the definition gives the same input."""
    dependency_digest: str | None = None
    """A digest of what the step read other than its input, to tell after a rerun whether that changed."""

    earlier_errors: Sequence[JsonObject] = ()
    attempts_before_retry: int | None = None
    """How many attempts had been made when a person last chose `retry`. None if nobody has."""
    uses_fallback: bool = False
    """All attempts have failed, and the fallback tool has taken over."""
    memo: JsonObject | None = None
    """What an attempt saved when it raised `Deferred`, for when it resumes."""
    event: AwaitedEvent | None = None

    once_call_begun: bool = False
    """A call that must not be repeated unasked has begun, and has no outcome yet."""
    in_doubt: bool = False
    """An earlier attempt may have taken effect. Only a success or a person's decision clears this."""
    had_effect: bool = False
    """The step, or one inside it, may have had a side effect before a rerun or a restore."""
    may_have_acted: bool = False
    """In a model's call: its `once` tool ended without a result, and did not vouch that nothing happened."""
    repeats: str | None = None
    """In an agent: the step whose `once` call this one would repeat, as its approval says."""
    admitted: str | None = None
    """In an agent: the digest of the `once` call with which it has passed the check for repeats."""
    checked_after_restore: bool = False
    """A person has said that its `once` call was not made between the backup and the restore."""

    is_expanded: bool = False
    """It is a container whose children have been created."""
    last_child: int = 0
    """Of a container that grows by one child at a time: the index of the last that it has."""
    current_child: int = 0
    """The index of the child under way, or with which it ended. Only a rerun takes this below the last."""
    child_was_corrected: bool = False
    """A person gave one of its children an input, which the later ones may have inherited."""
    progress: StoredProgress | None = None
    """The summary of a container that has many children."""
    status_before_cancel: str | None = None
    is_stale: bool = False
    """A value upstream was replaced, so the result is kept only if what the step reads is unchanged."""
    reads_before_move: EarlierReads | None = None
    """Stands in for `dependency_digest`, after a move or a rerun for which fewer names count."""
    dropped_once_call: bool = False
    """A move discarded the result of its `once` call, which a step of another name may now make again."""
    failed_before_rerun: bool = False
    """Its failure is older than a rerun, whose work may finish before the failure ends the run again."""

    unknown_keys: JsonObject | None = None
    """Stored keys that this version does not know. They are written back unchanged."""

    @classmethod
    def decode(cls, text: str | None) -> StepState:
        state = cls()
        if not text:
            return state
        for key, value in load(text).items():
            if key == _ORIGINAL_INPUT:
                state.input_is_corrected, state.original_input = True, value
            elif key in _ATTRIBUTES:
                setattr(state, _ATTRIBUTES[key], value)
            else:
                state.unknown_keys = (state.unknown_keys or {}) | {key: value}
        return state

    def encode(self) -> str | None:
        """The JSON text to store, which leaves out defaults. None if there is nothing to store."""
        if not (values := self.__dict__):
            return None
        stored = {
            _STORED_KEYS[name]: value
            for name, value in values.items()
            if name in _STORED_KEYS and value != getattr(StepState, name)
        }
        if self.unloaded_proposal:
            stored["proposal"] = self.proposal
        if self.input_is_corrected:
            stored[_ORIGINAL_INPUT] = self.original_input
        if self.unknown_keys:
            stored |= self.unknown_keys
        return dump(stored) if stored else None

    def copy(self) -> StepState:
        copied = deepcopy(self) if self.__dict__ else StepState()
        if self.unloaded_proposal:
            copied.proposal = self.proposal
        return copied

    @property
    def unloaded_proposal(self) -> StoredValue | None:
        """The stored notes, if the proposal is to be read from there."""
        return self.notes_with_proposal if "proposal" not in self.__dict__ else None

    def unload_proposal(self, notes: StoredValue) -> None:
        """Drops the proposal from memory. It must be the one in these notes."""
        if self.__dict__.get("proposal") is not None:
            del self.proposal
            self.notes_with_proposal = notes

    def after_rerun(self, *, keep_input: bool) -> StepState:
        """The part that outlasts a rerun. `keep_input` adds what belongs to an input that stays in place."""
        kept = StepState()
        kept.ticket, kept.saved_correction = self.ticket, self.saved_correction
        kept.had_effect, kept.must_ask = self.had_effect, self.must_ask
        kept.keeps_key, kept.decided_output = self.keeps_key, self.decided_output
        kept.deciders, kept.highest_quorum = self.deciders, self.highest_quorum
        kept.suppliers, kept.rejected_items = self.suppliers, self.rejected_items
        kept.may_have_acted = self.may_have_acted and self.keeps_key
        kept.dropped_once_call = self.dropped_once_call
        if keep_input:
            kept.input_is_corrected, kept.original_input = self.input_is_corrected, self.original_input
            kept.dependency_digest, kept.reads_before_move = self.dependency_digest, self.reads_before_move
            kept.approved, kept.is_expanded = self.approved, self.is_expanded
            if self.approved:
                is_approval = self.pause and self.pause["reason"] == Reason.APPROVAL
                kept.approval = self.decision if is_approval else self.approval
            kept.repeats = self.repeats
            kept.feedback = self.feedback
            kept.last_child, kept.current_child = self.last_child, self.current_child
            kept.child_was_corrected = self.child_was_corrected
        return kept

    def __repr__(self) -> str:
        return f"StepState({self.encode() or ''})"


# Databases hold these keys, so never rename one or change its meaning.
_STORED_KEYS = {
    "ticket": "ticket",
    "pause": "pause",
    "proposal": "proposal",
    "decision": "decision",
    "approved": "approved",
    "approval": "approval",
    "deciders": "deciders",
    "suppliers": "suppliers",
    "rejected_items": "rejected_items",
    "highest_quorum": "highest_quorum",
    "feedback": "feedback",
    "key_epoch": "key_epoch",
    "keeps_key": "keeps_key",
    "decided_output": "decided_output",
    "follow_up": "follow_up",
    "must_ask": "must_ask",
    "asked_at": "asked_at",
    "earlier_waits": "waits",
    "input_comment": "input_comment",
    "saved_correction": "correction",
    "dependency_digest": "also",
    "earlier_errors": "errors",
    "attempts_before_retry": "spent",
    "uses_fallback": "fallback",
    "memo": "memo",
    "event": "event",
    "once_call_begun": "once",
    "in_doubt": "doubt",
    "had_effect": "had_effect",
    "may_have_acted": "may_have_acted",
    "repeats": "repeats",
    "admitted": "admitted",
    "checked_after_restore": "checked_after_restore",
    "is_expanded": "opened",
    "progress": "progress",
    "last_child": "last_child",
    "current_child": "current_child",
    "child_was_corrected": "child_was_corrected",
    "status_before_cancel": "was",
    "is_stale": "stale",
    "reads_before_move": "reads_before_move",
    "dropped_once_call": "dropped_once_call",
    "failed_before_rerun": "standing",
}
_ATTRIBUTES = {key: name for name, key in _STORED_KEYS.items()}
_ORIGINAL_INPUT = "mapped"
"""One key for two attributes: it is present if the input is corrected, and its value may be null."""
