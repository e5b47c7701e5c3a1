"""What a run should come to, worked out one step after another, with nothing of the scheduler's."""

from collections import Counter
from typing import NamedTuple

from tests.engine.core.graphs import roll, verdict

ANYTHING = object()
"""In place of what a step read: it stands regardless."""


class Result(NamedTuple):
    status: str  # succeeded, skipped, failed or rejected
    output: dict | None = None


class Reference:
    """It goes on past a failure, since which other steps get to finish first is a matter of timing."""

    def __init__(self, graph, given):
        self.graph, self.given = graph, given
        self.memory = {}
        """Each finished step's result, after what it read."""
        self.inputs = {}
        """The inputs that an operator gave, each after what the step read at the time."""
        self.corrections = {}
        """The inputs that people last gave, each after the definition's input at the time."""
        self.asked = {}
        """What each sub-flow's approval was about, until the sub-flow starts afresh."""
        self.approved = {}
        """What each sub-flow that needs approval read when it last ran."""

    def forget(self, step):
        """Forgets a step and all that it holds."""
        for known in (self.memory, self.asked):
            for each in list(known):
                if each == step or each.startswith((f"{step}.", f"{step}[")):
                    del known[each]

    def run(self):
        self.results, self.calls, self.doomed = {}, Counter(), set()
        self.racy = False
        """Whether a failure and a rejection race to end one container."""
        return self._flow(self.graph, "", self.given)

    def _flow(self, graph, step, given):
        results, values = {}, {"input": given["v"]}
        for name, node in graph.nodes.items():
            absent = {
                need: results[need].status for need in node.needs if results[need].status != "succeeded"
            }
            if absent.keys() & blocked(graph, results):
                results[name] = Result("blocked")
            else:
                results[name] = self._node(node, f"{step}.{name}".lstrip("."), values, absent)
            output = results[name].output or {}
            values[name] = sum(each["v"] for each in output.get("items", [output]) if each) % 4
        if fatal := [results[name] for name in blocked(graph, results) if results[name].status != "blocked"]:
            return self._failure(step, fatal)
        return Result("succeeded", {"v": sum(values[name] for name in graph.nodes) % 4})

    def _failure(self, container, causes):
        self.doomed.add(container)
        self.racy |= bool(container) and len(set(causes)) > 1
        return causes[0]

    def _node(self, node, step, values, absent):
        skip = any(node.needs[need] == "needs" for need in absent)
        if node.loop:
            result = self.results[step] = self._loop(node, step, values, absent, skip)
            return result
        if not node.over:
            return self._step(node, step, values, absent, skip)
        if self.memory.get(step, [None])[0] is ANYTHING:
            result = self.memory[step][1]
        elif skip or (node.unless and node.unless[0] != "item" and values[node.unless[0]] == node.unless[1]):
            result = Result("skipped")
        else:
            item_absent = {} if node.is_tool_calls else absent
            items = [
                self._step(node, f"{step}[{item}]", values | {"item": item}, item_absent, False)
                for item in range(values[node.over])
            ]
            failed = [each for each in items if each.status in ("failed", "rejected")]
            outputs = {"items": [each.output for each in items]}
            result = (
                self._failure(step, failed)
                if failed and not node.is_tool_calls
                else Result("succeeded", outputs)
            )
        self.results[step] = result
        return result

    def _loop(self, node, step, values, absent, skip):
        if self.memory.get(step, [None])[0] is ANYTHING:
            return self.memory[step][1]
        if skip or (node.unless and values[node.unless[0]] == node.unless[1]):
            self.forget(step)
            return Result("skipped")
        loop = node.loop
        first = given = {"v": sum(values[name] for name in node.reads) % 4}
        for index in range(loop.max):
            result = self._step(node, f"{step}[{index}]", values, absent, False, given)
            if result.status != "succeeded":
                return self._failure(step, [result])
            if ended := result.output["v"] >= loop.at_least:
                break
            given = {"v": (result.output["v"] + index + values.get(loop.adds, 0)) % 4}
        for later in range(index + 1, loop.max):
            self.forget(f"{step}[{later}]")
        if ended or loop.on_max == "accept":
            return result
        if loop.on_max == "fail":
            return Result("failed")
        answer = _at_deadline(node.keys.get("review"), True) or verdict(step, "error", first, None, True)
        if answer["action"] == "reject":
            return Result("rejected")
        return Result("succeeded", answer.get("output", result.output))

    def _step(self, node, step, values, absent, skip, given=None):
        skip = skip or (node.unless and values[node.unless[0]] == node.unless[1])
        given = given or {"v": sum(values[name] for name in node.reads) % 4}
        reads = None if skip else (given, absent)
        remembered = self.memory.get(step)
        if remembered and remembered[0] in (ANYTHING, reads):
            result = remembered[1]
        elif skip:
            self.forget(step)
            result = Result("skipped")
        else:
            if node.flow and "before" in node.keys.get("review", ()):
                if self.approved.setdefault(step, reads) != reads:  # A new approval starts it afresh.
                    self.forget(step)
                self.approved[step] = reads
            original, corrected = self.corrections.pop(step, (None, None))
            read_then, edited = self.inputs.get(step, (None, None))
            if read_then in (ANYTHING, reads):
                original, corrected = given, edited
            self.corrections[step] = given, corrected if original == given else given
            if node.flow and "before" in node.keys.get("review", ()):
                self.corrections[step] = self.asked.setdefault(step, self.corrections[step])
            result = self._execute(node, step)
        if not node.flow:
            self.memory[step] = reads, result
        self.results[step] = result
        return result

    def _execute(self, node, step):
        review, attempts = node.keys.get("review"), 0
        original, given = self.corrections[step]
        approved, feedback = None, []
        while True:
            if review and review.get("before") and given != approved:
                self.corrections[step] = original, given
                answer = _at_deadline(review, True) or verdict(
                    step, "approval", given, None if node.flow else attempts, False
                )
                if answer["action"] == "reject":
                    return Result("rejected")
                approved = given = answer.get("input", given)
            self.corrections[step] = original, given
            kind, output, attempts = self._attempts(node, step, given, attempts, feedback)
            if kind == "rejected":
                return Result("rejected")
            if kind == "fail":
                if review is None or not review.get("on_error", True):
                    return Result("failed")
                reason, output = "error", None
            elif kind == "ask":
                reason = "requested"
            elif review and "below" in review and output.get("confidence", 0) < review["below"]:
                reason = "low_confidence"
            elif review and "when" in review and output["v"] == 2:
                reason = "rule"
            else:
                return Result("succeeded", output)
            answer = _at_deadline(review, output is not None) or verdict(
                step, reason, given, None if node.flow else attempts, output is not None
            )
            if answer["action"] == "reject":
                return Result("rejected")
            if answer["action"] != "retry":
                return Result("succeeded", answer.get("output", output))
            given = answer.get("input", given)
            if answer["comment"]:
                feedback.append({"output": output, "comment": answer["comment"]})

    def _attempts(self, node, step, given, attempts, feedback):
        if node.flow:
            status, output = self._flow(node.flow, step, given)
            kind = {"succeeded": "ok", "failed": "fail"}.get(status, status)
        else:
            for _ in range(node.keys["retry"]["attempts"]):
                attempts += 1
                self.calls[step] += 1
                kind, output = roll(node.keys["config"], step, given, attempts, feedback)
                once = node.keys["config"]["effect"] == "once"
                if kind != "fail" or output is False or (once and output is not True):
                    break
        fallback = node.keys.get("fallback")
        if kind != "fail" or not fallback:
            return kind, output, attempts
        if "output" in fallback:
            return "ok", fallback["output"], attempts
        self.calls[step] += 1
        return *roll(fallback["config"], step, given, 1, feedback), attempts


def _at_deadline(review, can_accept):
    """The decision that a task's deadline makes, or None if it leaves the task to a person."""
    action = (review or {}).get("on_deadline")
    return {"action": action} if action == "reject" or (action == "accept" and can_accept) else None


def blocked(graph, results):
    """The nodes that nothing can follow: those whose failure fails the flow, and their descendants."""

    def tolerated(name):
        keys = [node.needs[name] for node in graph.nodes.values() if name in node.needs]
        return set(keys) == {"optional"}

    return [
        name
        for name, (status, _) in results.items()
        if status == "blocked" or (status in ("failed", "rejected") and not tolerated(name))
    ]
