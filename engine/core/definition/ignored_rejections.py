"""Finds the `once` steps that would act after a "no", where the flow does not say that they should."""

from collections.abc import Iterator
from functools import lru_cache
from itertools import islice

from engine.core.definition.plan import NodePlan, Plan
from engine.core.definition.rejection_paths import AfterRejection, Unaware, rejectable, skips_on_reject
from engine.core.errors import Fault

_MOST_FAULTS = 200


@lru_cache(maxsize=256)
def ignored_rejections(plan: Plan) -> tuple[Fault, ...]:
    """Those of the flow, and of its sub-flows at any depth."""
    return tuple(islice(_faults(plan), _MOST_FAULTS))


def _faults(plan: Plan) -> Iterator[Fault]:
    for name in rejectable(plan) if plan.as_node.may_call_once else ():
        yield from _after(plan, plan.nodes[name])
    for name, node in plan.nodes.items():
        body = node.each or node
        for flow in dict.fromkeys(each.flow for each in (body, *body.allowed.values()) if each.flow):
            for fault in ignored_rejections(flow):
                yield Fault(("nodes", name), f"In the flow '{flow.name}': {fault}")


def _after(plan: Plan, rejected: NodePlan) -> Iterator[Fault]:
    after = AfterRejection(plan, rejected.name)
    strict = AfterRejection(plan, rejected.name, counts_stop=False) if after.batch else after
    for name, why in (strict.unaware | after.unaware).items():
        node, batch = plan.nodes[name], strict.batch
        if not node.may_call_once:
            continue
        if batch and batch.takes_wrong_item(node):
            message = (
                f"Its side effect would be for the wrong item after a rejection in '{rejected.name}': "
                "`index` counts only the items that its `map` selects. Read each value from `item`."
            )
            yield Fault(("nodes", name), message)
            continue
        over_list = bool(batch and batch.maps_over_list(node))
        # A node that takes the list itself gets the rejected items whenever a `when` on a count holds.
        view = strict if over_list or (batch and batch.takes_list(node)) else after
        if name not in view.unaware or name in view.by_item or (batch and batch.takes_results(node)):
            continue
        if why.branch:
            yield Fault(("nodes", name), _slip_in_branch(rejected.name, why))
            continue
        # Where the node can be skipped as a whole, `may_skip` may mean no more than that.
        key = "optional" if over_list or _may_be_skipped(plan, rejected) else "may_skip"
        written = plan.definition["nodes"][name]
        if rejected.name not in (*(written.get(key) or ()), *(written.get("optional") or ())):
            yield Fault(("nodes", name), _goes_on(rejected, node, key))


def _goes_on(rejected: NodePlan, node: NodePlan, key: str) -> str:
    name, by_item = rejected.name, ""
    if rejected.each:
        approved = f"{name}.items | " + ("selectattr('FIELD')" if rejected.each.flow else "select")
        mend = f'give it `map: "{{{{ {approved} }}}}"`' if node.items else f"have its input read `{approved}`"
        verdict = ", with a field that the sub-flow makes from the decision" if rejected.each.flow else ""
        by_item = f"To act on the approved items alone, {mend}{verdict}. "
    return (
        f"Its side effect would happen even if a person rejects a step in '{name}', which still succeeds "
        f"because of `on_reject: skip`. {by_item}To stop it after any rejection, give it "
        f"`when: \"{{{{ run.decisions.{name}.action != 'reject' }}}}\"`. "
        f"To go on whatever was answered, give it `{key}: [{name}]`."
    )


def _slip_in_branch(rejected: str, why: Unaware) -> str:
    start = f"Its side effect could happen even if a person rejects '{rejected}'"
    mend = f"Have the `when` of '{why.branch}' test `run.decisions.{rejected}.action != 'reject'`"
    if why.undecided:
        return f"{start}, because nobody then decides '{why.undecided}', which is no rejection. {mend} too."
    return (
        f"{start}, because a rejection is a decision too. {mend}. "
        f"To go on whatever was answered, give '{why.branch}' `may_skip: [{rejected}]`."
    )


def _may_be_skipped(plan: Plan, node: NodePlan) -> bool:
    found, todo = {node.name}, [node]
    for each in todo:
        if each.when or (each.items is None and skips_on_reject(each.each or each)):
            return True
        fresh = set(each.needs) - each.may_skip - found
        found |= fresh
        todo += (plan.nodes[name] for name in fresh)
    return False
