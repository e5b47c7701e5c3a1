"""Compares a test's run with what the test expects."""

from collections.abc import Iterator
from typing import Any

from engine.core.definition.agreement import same
from engine.core.errors import Fault, unknown
from engine.core.scheduling.event_waits import open_event_wait
from engine.core.scheduling.steps import StepData
from engine.core.values import JsonObject, Path, dump, load_optional
from engine.flows.testing.reading import Case
from engine.flows.testing.running import RunInMemory
from engine.flows.testing.step_names import matches

_LONGEST_VALUE = 500


def failures(case: Case, run: RunInMemory) -> list[Fault]:
    """A run that stopped unexpectedly is reported alone, because all other differences follow from that."""
    steps = {name: each.step for name, each in run.tree.by_name.items() if name}
    if stopped := list(_unanswered(case, run, steps)) or list(_unexpected_failure(case, run)):
        return stopped
    state = run.tree.run
    actual = {
        "status": state.status.value,
        "output": load_optional(state.output),
        "error": _error(state.error),
    }
    found = list(_differences({key: each for key, each in case.expect.items() if key != "steps"}, actual))
    for name, expected in case.expected_steps.items():
        place = ("expect", "steps", name)
        fitting = [step for step in steps.values() if matches(name, step.name)]
        if not fitting:
            found.append(Fault(place, "The run has no such step: its map, loop or sub-flow did not make it."))
        for step in fitting:
            which = "" if step.name == name else f"In {step.name}: "
            differences = _differences(expected, _facts(step, run), place)
            found += (Fault(each.path, which + each.message) for each in differences)
    stand_ins = (case.outputs, case.errors, case.events, case.decisions)
    return found + [fault for each in stand_ins for fault in each.unused()]


def _unanswered(case: Case, run: RunInMemory, steps: dict[str, StepData]) -> Iterator[Fault]:
    def is_expected(step: StepData, status_of_run: str) -> bool:
        statuses = (
            each.get("status") for name, each in case.expected_steps.items() if matches(name, step.name)
        )
        return case.expect.get("status") == status_of_run or step.status.value in statuses

    for name, step in steps.items():
        if step.question and not is_expected(step, "waiting"):
            error = _error(step.error)
            why = f"{run.tasks[name]['reason']}: {error['message']}" if error else run.tasks[name]["reason"]
            yield Fault(("decisions",), f"The step '{name}' waits for a person ({why}), and has no decision.")
        elif (wait := open_event_wait(step)) and not is_expected(step, "running"):
            awaited = f"the event '{wait['name']}' with the key {dump(wait['key'])}"
            yield Fault(("events",), f"The step '{name}' waits for {awaited}, and the test gives it none.")


def _unexpected_failure(case: Case, run: RunInMemory) -> Iterator[Fault]:
    error = _error(run.tree.run.error)
    if error and case.expect.get("status") != "failed" and not case.expect.get("error"):
        where = f" at '{error['node']}'" if error["node"] else ""
        status = case.expect.get("status") or "succeeded"
        yield Fault(
            ("expect", "status"), f'Expected "{status}", but the run failed{where}: {error["message"]}'
        )


def _facts(step: StepData, run: RunInMemory) -> JsonObject:
    return {
        "status": step.status.value,
        "input": run.caller.received.get(step.name, load_optional(step.input)),
        "output": load_optional(step.output),
        "error": _error(step.error),
        "attempts": step.attempts,
        "task": run.tasks.get(step.name),
    }


def _error(text: str | None) -> JsonObject | None:
    error = load_optional(text)
    return error and {key: value for key, value in error.items() if key != "traceback"}


def _differences(expected: Any, actual: Any, place: Path = ("expect",)) -> Iterator[Fault]:
    """An object may have more keys than are expected, unless it is expected to be empty."""
    if isinstance(expected, dict) and isinstance(actual, dict) and (expected or place == ("expect",)):
        for key, each in expected.items():
            if key in actual:
                yield from _differences(each, actual[key], (*place, key))
            else:
                lack = f"{unknown('field', key, actual)} The object is {_shown(actual)}."
                yield Fault((*place, key), f"Expected {_shown(each)}, but it is absent. {lack}")
    elif isinstance(expected, list) and isinstance(actual, list) and len(expected) == len(actual):
        for index, pair in enumerate(zip(expected, actual, strict=True)):
            yield from _differences(*pair, (*place, index))
    elif not same(expected, actual):
        yield Fault(place, f"Expected {_shown(expected)}, but it is {_shown(actual)}.")


def _shown(value: Any) -> str:
    text = dump(value)
    return text if len(text) <= _LONGEST_VALUE else f"{text[:_LONGEST_VALUE]}…"
