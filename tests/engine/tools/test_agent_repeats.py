"""Within one agent, a `once` call that was or may have been made is never made again unasked."""

import pytest

from engine import tool
from engine.core.definition.effective_input import call_digest
from engine.tools.catalog import registry
from review.tasks.bulk import decide_all
from tests.engine.tools.test_agent import APPROVED, PAY, agents, refund  # noqa: F401
from tests.support.model import calls

# ruff: noqa: F811

ASK = {"before": True, "editable": ["amount"]}
PAYING = {"tool": "probe_once", "config": {"key": "pay"}, "input": {"amount": "{{ input.amount }}"}}


@pytest.fixture
def entry(agents):
    """Publishes these nodes as a flow, and gives the allowed tool that runs it."""

    def publish(**nodes):
        agents.api.publish({"name": "paying", "nodes": nodes})
        return {"flow": "paying", "parameters": PAY["parameters"]}

    return publish


@pytest.fixture
def register(monkeypatch):
    return lambda tool: monkeypatch.setitem(registry().tools, tool.name, tool)


@pytest.fixture
def accept_all(agents, users):
    def accept(run):
        ids = [task["id"] for task in agents.api.tasks(run)]
        statuses = [each.status for each in decide_all(ids, "accept", "", user=users["reviewer"])]
        agents.flows.settle(run)
        return statuses

    return accept


def marks(agents, run):
    return [task["repeats"] for task in agents.api.tasks(run)]


@pytest.mark.parametrize("before", ["{{ input.amount > 100 }}", True])
def test_a_step_in_a_flow_that_repeats_an_edited_one_is_marked(agents, entry, accept_all, before):
    flow = entry(pay=PAYING | {"review": ASK | {"before": before}})
    run = agents.run([refund(500), refund(50), "Done."], flow)
    run = agents.decide(run, "edit", input={"amount": 50})
    assert (marks(agents, run), accept_all(run), agents.paid) == (["support[1][0].pay"], [409], [50])
    assert (agents.decide(run)["status"], agents.paid) == ("succeeded", [50, 50])


def test_a_step_in_a_flow_that_repeats_a_direct_call_is_refused(agents, entry, model):
    script = [calls(("find", {"amount": 5})), refund(5), "Done."]
    agents.run(script, entry(pay=PAYING), find={"tool": "probe_once", "config": {"key": "pay"}})
    assert (model.told()[0]["kind"], agents.paid) == ("bad_call", [5])


def test_flows_that_run_side_by_side_pay_once(agents, entry):
    both = calls(("refund", {"amount": 5}), ("refund", {"amount": 5, "junk": 1}))
    assert agents.run([both, "Done."], entry(pay=PAYING))["status"] == "succeeded"
    assert agents.paid == [5]


def test_a_flow_that_is_approved_as_a_repeat_makes_its_steps_again(agents, entry):
    run = agents.decide(agents.run([refund(5), refund(5), "Done."], entry(pay=PAYING) | {"review": ASK}))
    assert marks(agents, run) == ["support[1][0]"]
    assert (agents.decide(run)["status"], agents.paid) == ("succeeded", [5, 5])


@pytest.mark.parametrize("review", [{}, {"review": ASK}])
@pytest.mark.parametrize("again", [{"note": ""}, {"junk": 1}, {"amount": 15.0}, {"amount": "15"}], ids=str)
def test_calls_are_compared_as_the_function_gets_them(agents, model, register, again, review):
    paid = []

    @register
    @tool(effect="once")
    def pay(customer: str, amount: float, note: str = "") -> dict:
        paid.append(amount)
        return {}

    script = [refund(15), calls(("refund", {"amount": 15} | again)), "Done."]
    run = agents.run(script, {"tool": "pay"} | review)
    if review:
        assert marks(agents, agents.decide(run)) == ["support[1][0]"]
    else:
        assert model.told()[0]["kind"] == "bad_call"
    assert paid == [15]


def test_a_function_that_takes_any_field_gets_calls_that_differ_in_one(agents, register):
    paid = []

    @register
    @tool(effect="once")
    def pay(amount: float, **rest) -> dict:
        paid.append(rest["order"])
        return {}

    agents.run([refund(5, order=1), refund(5, order=2), refund(5, order=2), "Done."], {"tool": "pay"})
    assert paid == [1, 2]


def test_a_call_that_raised_may_have_been_made(agents, model, register):
    paid = []

    @register
    @tool(effect="once")
    def pay(amount: float) -> dict:
        paid.append(amount)
        raise RuntimeError("The reply was lost.")

    agents.run([refund(5), refund(5), "Done."], {"tool": "pay"})
    assert model.told(1)[0]["may_have_taken_effect"] == ["refund"]
    assert (model.told(2)[0]["kind"], paid) == ("bad_call", [5])


@pytest.mark.parametrize(("retryable", "mark"), [(True, None), (False, "support[1][0]")])
def test_only_a_failure_without_effect_leaves_the_next_approval_unmarked(agents, retryable, mark):
    failing = APPROVED | {"config": {"key": "pay", "fail": 1, "retryable": retryable}}
    run = agents.decide(agents.run([refund(5), refund(5), "Done."], failing))
    assert marks(agents, agents.decide(run, "reject")) == [mark]


def test_rejecting_an_unknown_outcome_does_not_say_that_nothing_happened(agents, model):
    run = agents.run([refund(5), refund(5), "Done."], PAY | {"config": {"key": "pay", "doubt": 1}})
    agents.decide(run, "reject")
    [told] = model.told(1)
    assert told["error"] == "A reviewer gave up on this call, whose outcome is unknown."
    assert told["may_have_taken_effect"] == ["refund"]
    assert (model.told(2)[0]["kind"], agents.paid) == ("bad_call", [5])


def test_an_approval_is_judged_again_when_it_is_given(agents, accept_all):
    run = agents.run([calls(("refund", {"amount": 90}), ("refund", {"amount": 10})), "Done."])
    run = agents.decide(run, "edit", "support[1][0]", input={"amount": 10, "customer": "c-7"})
    accept_all(run)
    assert (marks(agents, run), accept_all(run), agents.paid) == (["support[1][0]"], [409], [10])


def test_an_edit_that_makes_a_repeat_is_asked_about_again(agents):
    run = agents.decide(agents.run([refund(10), refund(90), "Done."]))
    run = agents.decide(run, "edit", input={"amount": 10, "customer": "c-7"})
    assert (marks(agents, run), agents.paid) == (["support[1][0]"], [10])
    assert (agents.decide(run)["status"], agents.paid) == ("succeeded", [10, 10])


def test_a_retry_is_judged_against_what_was_made_while_it_waited(agents):
    failing = APPROVED | {"config": {"key": "pay", "fail": 1, "retryable": True}}
    run = agents.run([calls(("refund", {"amount": 5}), ("refund", {"amount": 6})), "Done."], failing)
    run = agents.decide(run, node="support[1][0]")
    run = agents.decide(run, "edit", "support[1][1]", input={"amount": 5, "customer": "c-7"})
    assert (marks(agents, agents.decide(run, "retry")), len(agents.paid)) == (["support[1][1]"], 2)


@pytest.mark.parametrize("then", [{"review": {"before": True}}, {"config": {"fail": True}}])
def test_the_model_is_told_what_a_failed_flow_has_done(agents, entry, model, then):
    flow = entry(pay=PAYING, mail={"tool": "probe_once", "needs": ["pay"], **then})
    run = agents.run([refund(5), "Done."], flow)
    if "review" in then:
        agents.decide(run, "reject")
    [told] = model.told()
    assert told["took_effect"] == ["pay"]
    assert told.get("may_have_taken_effect") == (None if "review" in then else ["mail"])


def test_a_condition_reads_the_converted_arguments(agents):
    over_100 = PAY | {"review": {"before": "{{ item.arguments.amount > 100 }}"}}
    [task] = agents.api.tasks(agents.run([refund("500"), "Done."], over_100))
    assert (task["reason"], task["input"]["amount"]) == ("approval", 500)


def test_the_check_costs_the_same_for_each_of_many_steps(agents, entry, monkeypatch):
    digests = []
    monkeypatch.setattr(
        "engine.core.scheduling.repeated_calls.call_digest",
        lambda *given: digests.append(1) or call_digest(*given),
    )
    each = PAYING | {"map": list(range(40)), "input": {"amount": "{{ item }}"}}
    agents.run([refund(5), "Done."], entry(pay=each))
    assert len(agents.paid) == 40
    assert len(digests) < 5 * 40
