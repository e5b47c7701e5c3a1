"""A step's optional state, as databases hold it."""

import pytest

from engine.core.scheduling.step_state import StepState
from engine.core.scheduling.steps import StepData
from engine.core.states import StepStatus, WaitKind
from engine.core.values import dump, load

FLAGS = [
    "approved",
    "must_ask",
    "fallback",
    "once",
    "doubt",
    "had_effect",
    "checked_after_restore",
    "opened",
    "stale",
    "standing",
]
EVERY_KEY = dict.fromkeys(FLAGS, True) | {
    "ticket": 2,
    "pause": {"reason": "rule", "prompt": "", "queue": "default", "confidence": None, "at": 1.5},
    "proposal": {"v": 1},
    "decision": {"by": "ann", "action": "retry", "comment": "", "at": 2.5, "ticket": 1},
    "asked_at": 0.5,
    "mapped": '{"v":0}',
    "correction": {"original": "{}", "input": '{"v":2}'},
    "also": "digest",
    "errors": [{"kind": "timeout", "message": "Too slow."}],
    "spent": 3,
    "memo": {"page": 2},
    "was": "running",
}


def test_every_stored_key_is_known_and_written_back():
    state = StepState.decode(dump(EVERY_KEY))
    assert state.unknown_keys is None
    assert (state.original_input, state.dependency_digest) == ('{"v":0}', "digest")
    assert (state.attempts_before_retry, state.status_before_cancel) == (3, "running")
    assert load(state.encode()) == EVERY_KEY


@pytest.mark.parametrize("stored", [{"mapped": None}, {"spent": 0}, {"proposal": {}}, {"memo": {}}])
def test_an_empty_value_is_not_the_same_as_none(stored):
    assert load(StepState.decode(dump(stored)).encode()) == stored


def test_a_key_from_a_later_version_survives_a_read_and_a_write():
    state = StepState.decode('{"event": {"name": "paid"}, "encode": 1, "once": true}')
    state.once_call_begun = False
    assert load(state.copy().encode()) == {"event": {"name": "paid"}, "encode": 1}


def test_a_state_with_only_defaults_is_stored_as_null():
    assert StepState.decode(None).encode() is None
    assert StepState().after_rerun(keep_input=True).encode() is None


@pytest.mark.parametrize(
    ("status", "wake_at", "kind"),
    [
        (StepStatus.WAITING, None, WaitKind.PERSON),
        (StepStatus.WAITING, 9.0, WaitKind.PERSON),
        (StepStatus.PENDING, 9.0, WaitKind.TIME),
        (StepStatus.PENDING, None, None),
        (StepStatus.CANCELLED, 9.0, None),
    ],
)
def test_a_wait_has_a_kind(status, wake_at, kind):
    assert StepData("step", status, wake_at=wake_at).waits_for is kind
