"""The words that the product uses for states, in code, in the database and in the API."""

from enum import StrEnum


class RunStatus(StrEnum):
    QUEUED = "queued"
    RUNNING = "running"
    WAITING = "waiting"
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    CANCELLED = "cancelled"


class StepStatus(StrEnum):
    PENDING = "pending"
    RUNNING = "running"
    WAITING = "waiting"
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    SKIPPED = "skipped"
    CANCELLED = "cancelled"


class WaitKind(StrEnum):
    """What a step waits for. It is derived from the step's status and times, and is not stored."""

    PERSON = "person"
    """A decision on its task. The step's status is `waiting`."""
    EVENT = "event"
    """An event that another system posts. The step's status is `pending`."""
    TIME = "time"
    """The end of a back-off, or of a delay that its attempt asked for. The step's status is `pending`."""


class Source(StrEnum):
    """Where a step's output came from."""

    TOOL = "tool"
    CACHE = "cache"
    FALLBACK = "fallback"
    HUMAN = "human"


class Effect(StrEnum):
    NONE = "none"
    REPEATABLE = "repeatable"
    ONCE = "once"


class Reason(StrEnum):
    LOW_CONFIDENCE = "low_confidence"
    RULE = "rule"
    ERROR = "error"
    REQUESTED = "requested"
    APPROVAL = "approval"
    UNKNOWN_OUTCOME = "unknown_outcome"
    AUDIT = "audit"
    WITHDRAWN = "withdrawn"
    """The answer would have passed, but the certificate of the node's threshold has been withdrawn."""
    CHECK = "check"
    """On an audited node, what all but operators see in place of a reason that would reveal an audit."""


class Action(StrEnum):
    ACCEPT = "accept"
    EDIT = "edit"
    RETRY = "retry"
    REJECT = "reject"


ENDED = frozenset({RunStatus.SUCCEEDED, RunStatus.FAILED, RunStatus.CANCELLED})
"""Runs that only a rerun can move."""

SETTLED = frozenset({StepStatus.SUCCEEDED, StepStatus.FAILED, StepStatus.SKIPPED})
"""Steps that their dependents no longer wait for."""
