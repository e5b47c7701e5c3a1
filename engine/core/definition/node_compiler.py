"""Compiles one node of a definition."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from typing import Any

from engine.core.definition.agents import AgentTool, agent_node
from engine.core.definition.allowed_tools import calls_node
from engine.core.definition.config_expressions import expressions_in_config
from engine.core.definition.editable import why_impossible
from engine.core.definition.loops import loop_faults, looped
from engine.core.definition.plan import Kind, NodePlan, Plan, ReviewPlan, ToolUse
from engine.core.definition.routing import guest_faults
from engine.core.definition.run_mentions import decision_faults, decisions_read
from engine.core.definition.section_reader import over_defaults, read_section
from engine.core.definition.sections import (
    ROUTING_KEYS,
    AllowedTool,
    Loop,
    Node,
    Retry,
    Review,
    ToolPolicy,
    is_expression,
)
from engine.core.definition.tool_calls import ToolCalls
from engine.core.definition.tool_uses import UseResolver
from engine.core.errors import Fault, unknown
from engine.core.expressions.compiler import Expression, ExpressionCompiler
from engine.core.states import Effect
from engine.core.values import JsonObject, Path

_ITEM = ("item", "index")
_RESULT = ("output", "confidence")
RESERVED = ("input", "run", *_ITEM, *_RESULT)

_NOT_FOR = {
    Kind.FLOW: (
        ("config", "allow_inputs", "timeout", "retry", "cache", "rate_limit", "middleware"),
        "the sub-flow's own nodes",
    ),
    Kind.CALLS: (
        ("allow_inputs", "cache", "rate_limit", "fallback", "output_schema"),
        "one of the tools under config.tools",
    ),
}


class _KnownNames(Collection[str]):
    """The names that an expression may use: the flow's nodes, which are not copied, and a few variables."""

    def __init__(self, nodes: Collection[str], variables: tuple[str, ...]) -> None:
        self._nodes, self._variables = nodes, variables

    def __contains__(self, name: object) -> bool:
        return name in self._nodes or name in self._variables

    def __iter__(self) -> Any:
        return iter([*self._nodes, *self._variables])

    def __len__(self) -> int:
        return len(self._nodes) + len(self._variables)


class NodeCompiler:
    def __init__(
        self,
        name: str,
        nodes: JsonObject,
        defaults: JsonObject,
        uses: UseResolver,
        sub_flow: Callable[[str, Path], Plan | None],
    ) -> None:
        self._name, self._nodes, self._uses, self._sub_flow = name, nodes, uses, sub_flow
        self._path: Path = ("nodes", name)
        self._defaults = defaults
        self._faults = uses.faults
        self._node = read_section(Node, over_defaults(nodes[name], defaults), self._path, self._faults)
        self._given = (
            {key for key, value in nodes[name].items() if value} if isinstance(nodes[name], dict) else set()
        )
        self._may_skip = frozenset(self._node.may_skip + self._node.optional)
        self._needs = dict.fromkeys(self._listed_needs())
        self._needed_outputs = set(self._needs)
        """The dependencies that it has for any other reason than to read their decisions."""
        self._decisions_read: dict[str, None] = {}

    def compile(self) -> NodePlan:
        node = self._node
        variables = _ITEM if node.map is not None else ()
        items = self._expression(node.map, (*self._path, "map"))
        when = self._expression(node.when, (*self._path, "when"), variables)
        mapping = self._expression(node.input, (*self._path, "input"), _ITEM if node.loop else variables)
        if node.loop and mapping and set(mapping.names) & set(_ITEM):
            message = "It is read once, for the first round. Use `item` and `index` in `loop.next`."
            self._faults.append(Fault((*self._path, "input"), message))
        plan = replace(self._body(_ITEM if node.loop else variables), when=when, input=mapping)
        if items is None and "concurrency" in self._given:
            self._faults.append(Fault((*self._path, "concurrency"), "It applies only with `map`."))
        if node.loop:
            return self._loop(plan, node.loop)
        plan = self._with_dependencies(plan)
        if items is None:
            return plan
        by_item = when is not None and any(word in when.names for word in _ITEM)
        return NodePlan(
            name=plan.name,
            kind=Kind.MAP,
            runs=plan.runs,
            needs=plan.needs,
            may_skip=plan.may_skip,
            optional=plan.optional,
            decisions_read=plan.decisions_read,
            branches_on=plan.branches_on,
            when=None if by_item else when,
            items=items,
            each=plan if by_item else replace(plan, when=None),
            concurrency=node.concurrency,
        )

    def _loop(self, plan: NodePlan, loop: Loop) -> NodePlan:
        written, path = self._nodes[self._name]["loop"], (*self._path, "loop")
        self._faults += loop_faults(self._node, written, self._path, publishing=self._uses.publishing)
        until = self._expression(loop.until, (*path, "until"), _ITEM + _RESULT)
        following = self._expression(loop.next, (*path, "next"), _ITEM + _RESULT)
        assert until is not None
        return looped(self._with_dependencies(plan), self._node, until, following)

    def _with_dependencies(self, plan: NodePlan) -> NodePlan:
        """Call it once all of the node's expressions are compiled."""
        in_when = set(decisions_read(self._node.when))
        branches_on = frozenset(filter(in_when.__contains__, self._decisions_read)) - self._needed_outputs
        return replace(
            plan,
            needs=tuple(self._needs),
            may_skip=self._may_skip | branches_on,
            optional=frozenset(self._node.optional),
            decisions_read=tuple(self._decisions_read),
            branches_on=branches_on,
        )

    def _listed_needs(self) -> list[str]:
        found = []
        for key in ("needs", "may_skip", "optional"):
            for index, need in enumerate(getattr(self._node, key)):
                if need in self._nodes:
                    found.append(need)
                else:
                    self._faults.append(Fault((*self._path, key, index), unknown("node", need, self._nodes)))
        return found

    def _body(self, variables: tuple[str, ...]) -> NodePlan:
        node = self._node
        if len(self._given & {"tool", "flow"}) != 1:
            self._faults.append(Fault(self._path, "A node must have either `tool` or `flow`."))
        tool = self._uses.registry.tools.get(node.tool or "")
        if isinstance(tool, ToolCalls):
            return self._tool_calls_node()
        if isinstance(tool, AgentTool):
            return self._agent_node(variables)
        if node.tool:
            return self._tool_node(self._name, node, self._path, variables)
        return self._flow_node(self._name, node, self._path, variables)

    def _flow_node(
        self, name: str, policy: Node | AllowedTool, path: Path, variables: tuple[str, ...]
    ) -> NodePlan:
        if policy.flow:
            self._refuse_keys(Kind.FLOW, path)
        flow = self._sub_flow(policy.flow, (*path, "flow")) if policy.flow else None
        bare = NodePlan(
            name=name,
            kind=Kind.FLOW,
            runs=policy.flow or "",
            flow=flow,
            input_schema=flow.input_schema if flow else None,
            output_schema=self._uses.schema(policy.output_schema, (*path, "output_schema")),
        )
        return self._with_policies(bare, policy, path, variables)

    def _tool_node(
        self,
        name: str,
        written: ToolPolicy,
        path: Path,
        variables: tuple[str, ...],
        bound: Sequence[str] = (),
    ) -> NodePlan:
        """A restricted field that is `bound` is open for that value. `Offer` keeps it closed to the model."""
        policy = (
            written.model_copy(update={"allow_inputs": [*written.allow_inputs, *bound]}) if bound else written
        )
        use = self._uses.use(name, policy, path)
        bare = NodePlan(
            name=name,
            kind=Kind.TOOL,
            runs=use.tool.name,
            use=use,
            input_schema=use.input_schema,
            output_schema=use.output_schema,
        )
        plan = self._with_policies(replace(bare, retry=policy.retry or bare.retry), policy, path, variables)
        self._check_allowed_inputs([plan.use, plan.fallback_use], written, path)
        self._check_config(use, path)
        return plan

    def _check_config(self, use: ToolUse, path: Path) -> None:
        if self._uses.publishing:
            self._faults += expressions_in_config(use, _KnownNames(self._nodes, RESERVED), (*path, "config"))

    def _check_allowed_inputs(self, uses: Sequence[ToolUse | None], policy: ToolPolicy, path: Path) -> None:
        if not (policy.allow_inputs and self._uses.publishing):
            return
        restricted = [name for use in uses if use for name in use.tool.restricted_inputs_for(use.config)]
        for index, name in enumerate(policy.allow_inputs):
            if name not in restricted:
                message = unknown("restricted input", name, restricted)
                self._faults.append(Fault((*path, "allow_inputs", index), message))

    def _tool_calls_node(self) -> NodePlan:
        """The node has no result of its own to review or to try again, so its policies are its calls'."""
        node = self._node
        self._refuse_keys(Kind.CALLS, self._path)
        if node.config.keys() - {"tools"}:
            self._faults.append(Fault((*self._path, "config"), "Give `tools`, alone."))
        shared = node.model_dump(include={"timeout", "retry", "review"}, exclude_unset=True)
        return calls_node(self._name, node, shared, self._uses, self._allowed_tool)

    def _agent_node(self, variables: tuple[str, ...]) -> NodePlan:
        """The node's `review` is for the answer, and its `retry` for each request. No call inherits them."""
        node = self._node
        use = self._uses.use(self._name, node, self._path)
        calls = calls_node(self._name, node, self._defaults, self._uses, self._allowed_tool)
        plan = self._with_policies(agent_node(use, node.retry or Retry(), calls), node, self._path, variables)
        self._check_allowed_inputs([use, plan.fallback_use], node, self._path)
        self._check_config(plan.turn[0].use or use, self._path)
        return plan

    def _allowed_tool(self, name: str, policy: AllowedTool, path: Path, bound: list[str]) -> NodePlan:
        if policy.flow and policy.tool:
            self._faults.append(Fault(path, "An allowed tool has either `tool` or `flow`, not both."))
        if policy.flow:
            return self._flow_node(name, policy, path, _ITEM)
        self._refuse_container(policy.tool, (*path, "tool"))
        return self._tool_node(name, policy, path, _ITEM, bound)

    def _refuse_container(self, tool: str | None, path: Path) -> None:
        if self._uses.publishing and isinstance(
            self._uses.registry.tools.get(tool or ""), AgentTool | ToolCalls
        ):
            self._faults.append(
                Fault(path, f"'{tool}' has steps of its own, so it must be a node of a flow.")
            )

    def _with_policies(
        self, plan: NodePlan, policy: ToolPolicy, path: Path, variables: tuple[str, ...]
    ) -> NodePlan:
        if review := policy.review:
            if review.on_deadline and not review.deadline:
                self._faults.append(Fault((*path, "review", "on_deadline"), "It needs a `deadline`."))
            before = self._expression(review.before or None, (*path, "review", "before"), variables)
            when = self._expression(review.when, (*path, "review", "when"), variables + _RESULT)
            prompt = self._expression(
                review.prompt, (*path, "review", "prompt"), variables + _RESULT, text=True
            )
            if when and when.names and not before and _asks_too_late(plan, when):
                before = when  # Publishing refuses it, but a stored version must not pay before it asks.
            routing = self._routing(review, (*path, "review"), variables + _RESULT)
            reviewed = ReviewPlan(
                policy=review,
                before=before,
                when=when,
                prompt=prompt,
                mapping=self._node.input,
                routing=routing,
            )
            if self._uses.publishing:
                if (review.below or 0) > 1:
                    message = "A confidence is from 0 to 1, so 80% is 0.8. To always ask, use `when: true`."
                    self._faults.append(Fault((*path, "review", "below"), message))
                self._check_review(plan, review, when, (*path, "review"))
                self._check_editable(plan, review, path)
            plan = replace(plan, review=reviewed)
        if fallback := policy.fallback:
            place = (*path, "fallback")
            if (fallback.tool is None) == (fallback.output is None):
                self._faults.append(Fault(place, "A fallback must have either `tool` or `output`."))
            if self._uses.publishing and plan.flow and plan.flow.needs_approval:
                message = (
                    f"It would go past the approval in the sub-flow '{plan.runs}'. Set it on a node there."
                )
                self._faults.append(Fault(place, message))
            plan = replace(
                plan, fallback_output=self._expression(fallback.output, (*place, "output"), variables)
            )
            if fallback.tool:
                self._refuse_container(fallback.tool, (*place, "tool"))
                overrides: JsonObject = {"tool": fallback.tool, "config": fallback.config}
                # These keys are for the node's own tool.
                overrides |= dict.fromkeys(("cache", "rate_limit", "retry"))
                use = self._uses.use(plan.name, policy.model_copy(update=overrides), place)
                self._check_config(use, place)
                plan = replace(plan, fallback_use=use)
        return plan

    def _routing(self, review: Review, path: Path, variables: tuple[str, ...]) -> dict[str, Expression]:
        self._faults.extend(guest_faults(review, path))
        return {
            key: expression
            for key in ROUTING_KEYS
            if is_expression(value := getattr(review, key))
            and (expression := self._expression(value, (*path, key), variables, text=True))
        }

    def _check_review(self, plan: NodePlan, review: Review, when: Expression | None, path: Path) -> None:
        """Refuses the policies that would let a side effect happen without the people that they name."""
        if review.on_deadline == "accept" and isinstance(review.quorum, int) and review.quorum > 1:
            message = f"A deadline cannot accept in place of {review.quorum} people. Use reject or escalate."
            self._faults.append(Fault((*path, "on_deadline"), message))
        # On a sub-flow, a plain `true` is how one asks to see every result.
        if review.when and when and (plan.use or when.names) and _asks_too_late(plan, when):
            message = (
                "`when` is read after the side effect has happened, and this one reads neither `output` nor "
                "`confidence`. To ask first, give the condition as `before`."
            )
            self._faults.append(Fault((*path, "when"), message))

    def _check_editable(self, plan: NodePlan, review: Review, path: Path) -> None:
        """Checks a `review.editable` written on this node or tool. An inherited one need not fit it."""
        if not self._written_at((*path, "review", "editable")):
            return
        schema = plan.input_schema.source if plan.input_schema else None
        mapping = self._node.input if path == self._path else None
        if path == self._path and self._node.loop and (added := self._node.loop.next):
            mapping = mapping | added if isinstance(mapping, dict) and isinstance(added, dict) else None
        for index, entry in enumerate(review.editable):
            if why := why_impossible(entry, schema, mapping):
                self._faults.append(Fault((*path, "review", "editable", index), why))

    def _expression(
        self, value: Any, path: Path, variables: tuple[str, ...] = (), *, text: bool = False
    ) -> Expression | None:
        """Compiles a value, and makes the node depend on each node that it mentions."""
        if value is None:
            return None
        known = _KnownNames(self._nodes, ("input", "run", *variables))
        compiler = ExpressionCompiler(known, self._may_skip | {"output"}, self._faults)
        expression = compiler.value(value, path) if text else compiler.typed(value, path)
        outputs = dict.fromkeys(name for name in expression.names if name not in RESERVED)
        self._needs |= outputs
        self._needed_outputs.update(outputs)
        if "run" in expression.names:
            self._faults.extend(decision_faults(value, self._nodes, path))
            decided = dict.fromkeys(name for name in decisions_read(value) if name and name in self._nodes)
            self._needs |= decided
            self._decisions_read |= decided
        return expression

    def _refuse_keys(self, kind: Kind, path: Path) -> None:
        keys, where = _NOT_FOR[kind]
        for key in keys:
            opens_bind = kind is Kind.CALLS and key == "allow_inputs" and self._node.allow_inputs == ["bind"]
            if self._written_at((*path, key)) and not opens_bind:
                self._faults.append(Fault((*path, key), f"It has no meaning here. Set it on {where}."))

    def _written_at(self, path: Path) -> Any:
        """What the definition itself has at this place, as opposed to a default. None if it has nothing."""
        written: Any = self._nodes
        for key in path[1:]:
            written = written.get(key) if isinstance(written, dict) else None
        return written


def _asks_too_late(plan: NodePlan, when: Expression) -> bool:
    """Whether a `review.when` could have been read before the node's `once` call, and is read after it."""
    return not set(when.names) & set(_RESULT) and any(use.effect is Effect.ONCE for use in plan.uses())
