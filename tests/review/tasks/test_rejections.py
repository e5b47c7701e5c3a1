"""`review.on_reject: skip`, and what later nodes read of decisions and of the run."""

from datetime import UTC, datetime

import pytest

from tests.support.waiting import until

SKIP = {"before": True, "on_reject": "skip"}
APPROVE = {"tool": "probe_once", "review": SKIP}
ACTION = "run.decisions.approve.action"
BRANCHES = {
    "pay": {"tool": "probe", "needs": ["approve"]},
    "note": {"tool": "probe", "input": {"by": "{{ run.decisions.approve.by }}"}},
    "tell": {"tool": "probe", "when": f"{{{{ {ACTION} == 'reject' }}}}"},
    "unless": {"tool": "probe", "when": f"{{{{ {ACTION} != 'reject' }}}}"},
}


@pytest.fixture
def play(admin, work):
    """Gives the actions to the run's tasks in turn, and returns the run."""

    def play(approve, *actions, **nodes):
        nodes = {"approve": approve, **BRANCHES, **nodes}
        flow = {"name": "ask", "nodes": nodes, "output": {"made": "{{ run.decisions.approve }}"}}
        run = admin.start(admin.publish(flow))
        for action in actions:
            work()
            admin.decide(admin.tasks(run)[0], action, comment="Why")
        work()
        return admin.run(run)

    return play


def ran(run):
    assert run["status"] == "succeeded"
    return {name for name in BRANCHES if run["steps"][name]["status"] == "succeeded"}


def test_a_no_is_an_outcome(play, probe):
    run = play(APPROVE, "reject")
    assert ran(run) == {"tell"} and probe.count("approve") == 0
    assert run["steps"]["approve"]["status"] == "skipped"
    assert run["output"] == {"made": {"action": "reject", "by": "admin", "comment": "Why"}}
    assert ran(play(APPROVE, "accept")) == {"pay", "note", "unless"}


def test_the_page_says_what_a_rejection_does(play, admin, sign_in):
    [task] = admin.tasks(play(APPROVE))
    assert "The rest of the run goes on" in sign_in("reviewer").get(f"/inbox/{task['id']}/").text


def test_a_node_that_nobody_decided_reads_as_null(play):
    run = play(APPROVE | {"when": False})
    assert ran(run) == {"unless"} and run["output"] == {"made": None}


def test_no_branch_runs_if_an_earlier_rejection_cut_the_node_off(play):
    assert ran(play(APPROVE | {"needs": ["first"]}, "reject", first=APPROVE)) == set()


def test_a_rejected_round_ends_its_loop(play):
    run = play(APPROVE | {"loop": {"until": "{{ false }}", "max": 5}}, "accept", "reject")
    assert ran(run) == {"tell"}


def test_a_rejected_item_is_null_and_counts_for_its_map(play):
    run = play(APPROVE | {"map": [1, 2]}, "reject", "accept")
    assert "tell" in ran(run) and "unless" not in ran(run)
    assert [each is None for each in run["steps"]["approve"]["output"]["items"]] == [True, False]


def test_a_rejection_counts_for_its_sub_flow(play, admin):
    admin.publish({"name": "inner", "nodes": {"approve": APPROVE, **BRANCHES}})
    run = play({"flow": "inner"}, "reject")
    assert "unless" not in ran(run) and run["steps"]["approve.tell"]["status"] == "succeeded"


def test_a_sub_flows_approval_outlasts_a_rerun_inside_it(play, admin, work):
    admin.publish({"name": "inner", "nodes": {"a": {"tool": "probe"}}})
    run = play({"flow": "inner", "review": SKIP}, "accept")
    assert admin.ask_rerun(run, "approve.a").status_code == 200
    work()
    assert admin.run(run)["output"]["made"]["action"] == "accept"


def test_a_deadlines_rejection_skips_too(play, admin, work):
    run = play(APPROVE | {"review": SKIP | {"deadline": 0.01, "on_deadline": "reject"}})
    until(lambda: (work(), admin.run(run)["status"] == "succeeded")[1])
    assert admin.run(run)["output"] == {"made": {"action": "reject", "by": None, "comment": ""}}


def test_the_branches_follow_a_rerun(play, admin, work):
    each = {"tool": "probe", "map": [1], "input": {"action": f"{{{{ {ACTION} }}}}"}, "may_skip": ["approve"]}
    run = play({"tool": "probe", "review": SKIP}, "reject", each=each)
    admin.ask_rerun(run, "approve")
    work()
    admin.decide(admin.tasks(run)[0])
    work()
    assert ran(admin.run(run)) == {"pay", "note", "unless"}
    same = admin.run(run)["steps"]["approve"]["output"]
    assert admin.ask_rerun(run, "approve", output=same).status_code == 200
    work()
    assert admin.run(run)["steps"]["each[0]"]["input"] == {"action": "edit"}


def test_giving_up_on_an_unknown_outcome_still_fails_the_run(play, admin):
    slow = {"tool": "probe_once", "config": {"sleep": 0.3}, "timeout": 0.05, "review": {"on_reject": "skip"}}
    run = play(slow, "reject")
    assert admin.tasks(run, status="decided")[0]["reason"] == "unknown_outcome"
    assert run["status"] == "failed"


def test_a_model_is_told_of_its_calls_rejection_as_ever(play):
    calls = [{"id": "1", "function": {"name": "pay", "arguments": {}}}]
    config, given = {"tools": {"pay": APPROVE}}, {"message": {"tool_calls": calls}}
    run = play({"tool": "tool_calls", "config": config, "input": given}, "reject")
    assert "declined this call" in run["steps"]["approve"]["output"]["messages"][0]["content"]


def test_a_run_knows_its_times(admin, work, users):
    from engine.models import Flow, Run, Schedule
    from engine.triggers.schedules import fire_due

    output = {key: f"{{{{ run.{key} }}}}" for key in ("created_at", "scheduled_for")}
    run = admin.start(admin.publish({"name": "times", "nodes": {"a": {"tool": "probe"}}, "output": output}))
    Schedule.objects.create(name="daily", flow=Flow.objects.get(), cron="0 6 * * *", user=users["admin"])
    Schedule.objects.update(next_at=datetime(2024, 5, 1, 6, tzinfo=UTC))
    fire_due()
    work()
    created = Run.objects.get(id=run["id"]).created_at.isoformat(timespec="seconds")
    assert admin.run(run)["output"] == {"created_at": created, "scheduled_for": None}
    assert Run.objects.exclude(id=run["id"]).get().output["scheduled_for"] == "2024-05-01T06:00:00+00:00"
