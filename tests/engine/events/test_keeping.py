"""Expiry, pruning and restores."""

from datetime import timedelta

from django.utils import timezone

from engine.events import posting
from engine.events.delivery import deliver_due
from engine.events.expiry import remove_expired_events
from engine.models import Event, TakenEvent
from engine.restores.detection import declare_restore
from engine.transitions.pruning import prune_runs
from tests.engine.events.flows import data, waits

DAY = 86_400


def keys():
    return sorted(Event.objects.values_list("key", flat=True))


def test_an_event_expires_unless_a_run_has_taken_it_or_waits_for_it(site, post, pass_time, monkeypatch):
    flow = site.publish({"paid": waits(seconds=None)})
    post("too early")
    runs = {key: site.settle(site.api.start(flow, {"order": key})) for key in ("too early", "taken", "stuck")}
    post("taken", "kept")
    post("unwanted")
    monkeypatch.setattr(posting, "offer_event_now", lambda event: None)
    post("stuck", "not lost")
    pass_time(6 * DAY)
    remove_expired_events()
    assert len(keys()) == 4
    pass_time(2 * DAY)
    remove_expired_events()
    assert keys() == ["stuck", "taken"]
    deliver_due()
    assert data(site.settle(runs["stuck"])) == "not lost"
    assert data(site.rerun(runs["taken"], "paid")) == "kept"

    assert prune_runs(timezone.now() + timedelta(days=9)) == 2
    remove_expired_events()
    assert keys() == [] and not TakenEvent.objects.exists()


def test_a_restored_run_that_waits_for_an_event_still_asks_before_it_pays(site, post, probe):
    run = site.run({"paid": waits("A1"), "pay": {"tool": "probe_once", "needs": ["paid"]}})
    declare_restore()
    answer = site.api.post("/restore/release").json()
    assert answer["released"] == 0 and "for an event" in answer["refused"][run["id"]]
    post("A1")
    site.settle(run)
    assert site.tasks(run)["pay"]["error"]["kind"] == "restored" and probe.count("pay") == 0
