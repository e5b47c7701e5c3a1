"""Reads a test, and checks it against its flow before anything runs."""

from collections.abc import Callable
from typing import Any, TypeVar

from engine.core.definition.plan import Plan
from engine.core.definition.section_reader import read_section
from engine.core.errors import Fault, InvalidInput, unknown
from engine.core.values import JsonObject, Path, type_name
from engine.flows.testing import sections
from engine.flows.testing.stand_ins import StandIn, StandIns
from engine.flows.testing.step_names import nodes_named

_T = TypeVar("_T")


class Case:
    """One test. `file_name` says which flow it is of, if it has no `flow` key. Raises `InvalidInput`."""

    def __init__(self, written: JsonObject, plans: dict[str, Plan], file_name: str) -> None:
        self._faults: list[Fault] = []
        test = read_section(sections.FlowTest, written, (), self._faults)
        self.plan = self._plan(test.flow, plans, file_name)
        self.input, self.expect = test.input, test.expect
        self.outputs = self._stand_ins("outputs", test.outputs, self._output, repeats=True)
        self.errors = self._stand_ins("errors", test.errors, self._error, repeats=True)
        self.events = self._stand_ins("events", test.events, self._event, repeats=True)
        self.decisions = self._stand_ins("decisions", test.decisions, self._decision, repeats=False)
        self.expected_steps = self._expected_steps()
        if self._faults:
            raise InvalidInput(*self._faults)

    def _plan(self, name: str | None, plans: dict[str, Plan], file_name: str) -> Plan:
        if name is None:
            named = (each for each in plans if file_name.startswith(f"{each}."))
            name = max(named, key=len, default=next(iter(plans)) if len(plans) == 1 else None)
        if name is not None and name in plans:
            return plans[name]
        message = unknown("flow", name, plans) if name else f"Say which flow to run: {', '.join(plans)}."
        raise InvalidInput(*self._faults, Fault(("flow",), message))

    def _stand_ins(
        self, key: str, written: JsonObject, read: Callable[[Any, Path], _T], *, repeats: bool
    ) -> StandIns[_T]:
        def one(value: Any, *place: str | int) -> StandIn[_T]:
            return StandIn(place, read(value, place))

        found = StandIns[_T](repeats=repeats)
        for name, given in written.items():
            self._check_name(name, (key, name), calls_tool=key != "decisions")
            if isinstance(given, list):
                found.add(name, [one(each, key, name, index) for index, each in enumerate(given)])
            else:
                found.add(name, one(given, key, name))
        return found

    def _check_name(self, name: str, place: Path, *, calls_tool: bool = False) -> None:
        try:
            nodes = nodes_named(self.plan, name, place)
        except InvalidInput as error:
            self._faults += error.faults
            return
        if calls_tool and not any(node.use or node.fallback_use for node in nodes):
            inner = f"{name}.{next(iter(nodes[0].flow.nodes))}" if nodes[0].flow else f"{name}[0]"
            self._faults.append(Fault(place, f"'{name}' has steps of its own. Name those, such as {inner}."))

    def _output(self, value: Any, place: Path) -> Any:
        if not isinstance(value, dict):
            self._faults.append(Fault(place, f"It must be an object, not {type_name(value)}."))
        return value

    def _error(self, value: Any, place: Path) -> sections.Error:
        written = {"message": value} if isinstance(value, str) else value
        return read_section(sections.Error, written, place, self._faults)

    def _event(self, value: Any, place: Path) -> Any:
        if value != sections.TIMEOUT and not isinstance(value, dict):
            self._faults.append(Fault(place, f"Give the event's data as an object, or `{sections.TIMEOUT}`."))
        return value

    def _decision(self, value: Any, place: Path) -> sections.Decision:
        written = {"action": value} if isinstance(value, str) else value
        return read_section(sections.Decision, written, place, self._faults, {"action": "accept"})

    def _expected_steps(self) -> dict[str, JsonObject]:
        steps = read_section(sections.ExpectedRun, self.expect, ("expect",), self._faults).steps
        if not steps and not self.expect.keys() - {"steps"}:
            message = "The test expects nothing. Give `expect` a status, an output, an error or steps."
            self._faults.append(Fault(("expect",), message))
        expected = {name: {"status": each} if isinstance(each, str) else each for name, each in steps.items()}
        for name, each in expected.items():
            self._check_name(name, place := ("expect", "steps", name))
            if each:
                read_section(sections.ExpectedStep, each, place, self._faults)
            else:
                self._faults.append(Fault(place, "It expects nothing of this step."))
        return expected
