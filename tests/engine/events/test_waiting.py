"""Which event a step gets, and what becomes of a step that gets none."""

from django.db import connection
from django.test.utils import CaptureQueriesContext

from engine.events.delivery import deliver_due
from engine.models import EventWait, Run
from tests.engine.events.flows import data, waits
from tests.support.model import calls
from tests.support.waiting import until

ORDER = {"order": "A1"}


def test_a_step_waits_without_a_worker_and_goes_on_with_the_events_data(site, post):
    nodes = {"event": waits(), "ship": {"tool": "echo", "input": {"got": "{{ event.data.amount }}"}}}
    run = site.run(nodes, ORDER)
    assert (run["status"], run["steps"]["event"]["status"]) == ("running", "pending")
    assert Run.objects.values_list("lease", "due_at").get() == (None, None)
    post("A1", {"amount": 5, "odd": "\0"})
    run = site.settle(run)
    assert (run["status"], run["output"]) == ("succeeded", {"ship": {"got": 5}})
    assert (data(run, "event"), run["steps"]["event"]["attempts"]) == ({"amount": 5, "odd": "\0"}, 1)
    assert not EventWait.objects.exists()


def test_waits_that_share_a_name_and_differ_in_key_each_get_only_their_own(site, post):
    run = site.run({"a": waits(1), "b": waits("2"), "c": waits(1, name="refund"), "d": waits("01")})
    post(2.0, "two")
    post("1", "one")
    run = site.settle(run)
    assert [data(run, step) for step in "abcd"] == ["one", "two", None, None]


def test_a_step_takes_the_oldest_event_since_its_run_was_created(site, post):
    post("A1", "before the run")
    run = site.run({"ask": {"tool": "human"}, "paid": waits(needs=["ask"])}, ORDER)
    post("A1", "first")
    post("A1", "second")
    assert data(site.decide(run, "ask", "edit", output={})) == "first"


def test_every_run_gets_an_event_but_only_one_step_of_each(site, post):
    flow = site.publish({"a": waits(), "b": waits(), "later": waits(needs=["a", "b"])})
    runs = [site.settle(site.api.start(flow, ORDER)) for _ in range(2)]
    for number, expected in enumerate([[1, None, None], [1, 2, None], [1, 2, 3]], start=1):
        post("A1", number)
        assert [[data(site.settle(run), step) for step in ("a", "b", "later")] for run in runs] == [
            expected
        ] * 2


def test_an_event_for_more_runs_than_a_request_serves_reaches_them_all(site, post, monkeypatch):
    monkeypatch.setattr("engine.events.delivery._INLINE_SECONDS", 0)
    monkeypatch.setattr("engine.events.delivery.PAGE", 2)
    flow = site.publish({"paid": waits()})
    runs = [site.settle(site.api.start(flow, ORDER)) for _ in range(6)]
    post("A1", "all")
    assert EventWait.objects.count() == 5
    deliver_due()
    assert [data(site.settle(run)) for run in runs] == ["all"] * 6


def test_silence_is_a_timeout_to_which_retry_fallback_and_review_apply(site, post, pass_time):
    plain = site.run({"paid": waits()}, ORDER)
    nodes = {
        "retried": waits("B", retry={"attempts": 2, "backoff": 0}),
        "fallen": waits(fallback={"output": {"data": "unpaid"}}),
        "asked": waits(review={}),
        "patient": waits(seconds=None),
    }
    run = site.run(nodes, ORDER)
    pass_time(101)
    deliver_due()
    error = site.settle(plain)["error"]
    assert (error["kind"], error["message"]) == (
        "timeout",
        "No event 'payment' with the key \"A1\" came within 100 s.",
    )
    assert site.tasks(run)["asked"]["error"]["kind"] == "timeout"
    post("B", "on the second attempt")
    post("A1", "for the patient one")
    post("A1", "late")
    run = site.decide(run, "asked", "retry")
    assert [data(run, step) for step in nodes] == [
        "on the second attempt",
        "unpaid",
        "late",
        "for the patient one",
    ]


def test_the_time_of_an_event_decides_and_not_that_of_its_delivery(site, post, pass_time, monkeypatch):
    flow = site.publish({"paid": waits()})
    early, late = (site.settle(site.api.start(flow, {"order": key})) for key in "AB")
    with monkeypatch.context() as patch:  # As if the server died once the event was stored.
        patch.setattr("engine.events.posting.offer_event_now", lambda event: None)
        post("A", "in time")
    pass_time(101)
    post("B", "too late")
    deliver_due()
    assert data(site.settle(early)) == "in time"
    assert site.settle(late)["error"]["kind"] == "timeout"
    assert data(site.rerun(late, "paid")) == "too late"


def test_waiting_items_hold_no_place_and_an_event_reads_no_more_in_a_larger_map(site, post):
    def queries(count):
        each = waits(f"{count}-{{{{ item }}}}", map=f"{{{{ range({count}) }}}}", concurrency=2)
        run = site.run({"each": each})
        assert EventWait.objects.filter(run=run["id"]).count() == count
        with CaptureQueriesContext(connection) as captured:
            post(f"{count}-{count - 1}", "last")
        run = site.settle(run)
        assert (run["status"], data(run, f"each[{count - 1}]")) == ("running", "last")
        return len(captured)

    assert queries(60) == queries(200)


def test_a_large_map_is_running_while_an_item_waits_for_an_event_and_waiting_after(site, post):
    site.publish({"paid": waits(when="{{ input.order == 0 }}"), "ask": {"tool": "human"}}, name="inner")
    run = site.run({"each": {"flow": "inner", "map": "{{ range(30) }}", "input": {"order": "{{ item }}"}}})
    assert site.decide(run, "each[9].ask", "edit", output={})["status"] == "running"
    post(0)
    assert site.settle(run)["status"] == "waiting"


def test_each_round_of_a_loop_takes_the_next_event(site, post):
    run = site.run({"paid": waits(loop={"until": "{{ output.data == 'settled' }}", "max": 5})}, ORDER)
    post("A1", "pending")
    site.settle(run)
    post("A1", "checked")
    post("A1", "settled")
    run = site.settle(run)
    assert [data(run, f"paid[{index}]") for index in range(3)] == ["pending", "checked", "settled"]
    assert data(site.rerun(run, "paid[0]")) == "settled"


def test_an_agents_call_can_wait_and_the_model_is_told_the_event_or_the_silence(site, post, model, pass_time):
    model.script = [calls(("await_payment", {"key": "A1"}), ("await_payment", {"key": "B2"})), "Done."]
    tools = {"await_payment": {"tool": "event", "config": {"name": "payment", "seconds": 100}}}
    run = site.run({"support": {"tool": "agent", "config": {"tools": tools}, "input": {"prompt": "Paid?"}}})
    assert [wait["node"] for wait in run["waiting_for"]] == ["support[1][0]", "support[1][1]"]
    post("A1", "paid")
    pass_time(101)
    deliver_due()
    assert (site.settle(run)["status"], len(model.requests)) == ("succeeded", 2)
    paid, silent = model.told()
    assert (paid, silent["kind"]) == ({"data": "paid"}, "timeout")


def test_a_fallback_can_wait_for_another_event(site, post, pass_time):
    run = site.run({"paid": waits(fallback={"tool": "event", "config": {"name": "waiver"}})}, ORDER)
    pass_time(101)
    deliver_due()
    site.settle(run)
    post("A1", "too late")
    post("A1", "waived", name="waiver")
    assert data(site.settle(run)) == "waived"


def test_a_rerun_gives_a_step_its_own_event_again_and_never_to_another(site, post):
    run = site.run({"a": waits(), "b": waits()}, ORDER)
    post("A1", "one")
    site.settle(run)
    run = site.rerun(run, "a")
    assert (data(run, "a"), data(run, "b"), len(run["steps"]["a"]["history"])) == ("one", None, 1)


def test_a_wait_follows_its_key_when_a_value_upstream_is_replaced(site, post):
    run = site.run({"order": {"tool": "echo"}, "paid": waits("{{ order.order }}")}, ORDER)
    assert site.ask_rerun(run, "order", output={"order": "B2"}).status_code == 200
    post("A1", "for the old key")
    assert data(site.settle(run)) is None
    post("B2", "for the new key")
    assert data(site.settle(run)) == "for the new key"


def test_an_item_that_moves_keeps_its_event_from_the_item_in_its_old_place(site, post):
    each = waits("A1", map="{{ list.items }}") | {"input": {"key": "A1", "for": "{{ item }}"}}
    run = site.run({"list": {"tool": "echo"}, "each": each}, {"items": ["x"]})
    post("A1", "x's")
    site.settle(run)
    run = site.rerun(run, "list", output={"items": ["y", "x"]})
    assert (data(run, "each[0]"), data(run, "each[1]")) == (None, "x's")


def test_a_cancelled_wait_takes_nothing_and_starts_again_with_its_run(site, post, pass_time):
    run = site.run({"paid": waits(), "other": {"tool": "echo"}}, ORDER)
    site.api.post(f"/runs/{run['id']}/cancel")
    assert not EventWait.objects.exists()
    pass_time(200)
    post("A1", "meanwhile")
    assert site.settle(run)["steps"]["paid"]["status"] == "cancelled"
    assert data(site.rerun(run, "other")) == "meanwhile"


def test_an_event_reaches_a_run_that_a_worker_holds(site, post, probe, worker):
    nodes = {"paid": waits(), "ship": {"tool": "probe", "needs": ["paid"]}}
    run = site.api.start(site.publish(nodes | {"slow": {"tool": "probe", "config": {"gate": "go"}}}), ORDER)
    until(EventWait.objects.exists)
    post("A1")
    until(lambda: probe.count("ship"))
    probe.open("go")
    assert site.api.wait(run)["status"] == "succeeded"
    assert (probe.count("ship"), probe.count("slow")) == (1, 1)


def test_bad_definitions_and_keys_are_refused_with_their_cause(site):
    def refusal(node):
        return site.api.put("/flows/bad", json={"nodes": {"paid": node}}).text

    assert "required" in refusal({"tool": "event"})
    assert "config.name" in refusal(waits(name="{{ input.name }}"))
    assert "config.seconds" in refusal(waits(seconds=-1))
    assert "cannot be cached" in refusal(waits(cache={"ttl": 60}))
    for key in (None, "", True, [1], "k" * 256):
        error = site.run({"paid": waits()}, {"order": key})["error"]
        assert (error["kind"], error["message"][:9]) == ("validation", "input.key"), key


def test_a_run_without_an_event_step_makes_no_query_about_events(site):
    with CaptureQueriesContext(connection) as captured:
        run = site.run({"a": {"tool": "echo"}, "ask": {"tool": "human"}})
        assert site.decide(run, "ask", "edit", output={})["status"] == "succeeded"
    assert [query for query in captured if "event" in query["sql"] and "auditentry" not in query["sql"]] == []
