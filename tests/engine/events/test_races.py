"""An event and a wait that are stored at the same time, and processes that die half-way."""

import random
import time
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import connection

from engine.events import delivery, posting
from engine.events import waits as stored_waits
from engine.models import Event, EventWait, Step
from tests.engine.events.flows import data, waits

TWO = {"a": waits(), "b": waits()}


def in_another_connection(action):
    def call():
        try:
            action()
        finally:
            connection.close()

    thread = ThreadPoolExecutor(1)
    future = thread.submit(call)
    thread.shutdown(wait=False)
    return future


@pytest.mark.parametrize("dies", [False, True])
def test_an_event_that_arrives_while_its_wait_is_being_stored_is_received_once(site, post, monkeypatch, dies):
    insert, posts = stored_waits._insert_waits, []

    def insert_while_posting(steps):
        ids = insert(steps)
        if ids and not posts:
            posts.append(in_another_connection(lambda: post("A1", "once")))
            if connection.vendor == "postgresql":  # SQLite has one writer, so the post waits for the commit.
                posts[0].result()
        return ids

    monkeypatch.setattr(stored_waits, "_insert_waits", insert_while_posting)
    if dies:
        monkeypatch.setattr(stored_waits, "check_waits_now", lambda ids: None)
    run = site.run(TWO, {"order": "A1"})
    posts[0].result()
    if dies:
        delivery.deliver_due()
    run = site.settle(run)
    assert {data(run, "a"), data(run, "b")} == {"once", None}


def test_a_wait_that_is_stored_while_its_event_is_being_stored_receives_it_once(site, post, monkeypatch):
    run = site.api.start(site.publish(TWO), {"order": "A1"})
    record, settling = posting.audit_log.record, []

    def record_while_settling(*args, **facts):
        settling.append(in_another_connection(lambda: site.settle(run)))
        if connection.vendor == "postgresql":
            settling[0].result()
        record(*args, **facts)

    monkeypatch.setattr(posting.audit_log, "record", record_while_settling)
    post("A1", "once")
    settling[0].result()
    run = site.settle(run)
    assert {data(run, "a"), data(run, "b")} == {"once", None}


def test_the_periodic_job_finishes_what_dead_processes_left_and_then_rests(
    site, post, monkeypatch, django_assert_num_queries
):
    monkeypatch.setattr(stored_waits, "check_waits_now", lambda ids: None)
    monkeypatch.setattr(posting, "offer_event_now", lambda event: None)
    run = site.run(TWO, {"order": "A1"})
    post("A1", "once")
    assert data(site.settle(run), "a") is None
    delivery.deliver_due()
    run = site.settle(run)
    assert {data(run, "a"), data(run, "b")} == {"once", None}
    assert not Event.objects.filter(is_new=True).exists()
    with django_assert_num_queries(1):
        delivery.deliver_due()


def test_a_corrupt_run_keeps_no_other_from_its_event_and_waits_again_once_retried(site, post):
    flow = site.publish({"paid": waits()})
    broken, sound = (site.settle(site.api.start(flow, {"order": "A1"})) for _ in range(2))
    steps = Step.objects.filter(run=broken["id"])
    steps.update(status="nonsense")
    post("A1", "paid")
    assert data(site.settle(sound)) == "paid"
    assert site.settle(broken)["error"]["kind"] == "corrupt" and not EventWait.objects.exists()
    steps.update(status="pending")
    assert site.api.post("/runs/retry", json={"ids": [broken["id"]]}).json()["refused"] == {}
    assert data(site.settle(broken)) == "paid"


def test_racing_posts_and_waits_lose_nothing_and_repeat_nothing(deployment):
    """Each run's three events are each sent twice, from several threads, as its waits are being stored."""
    name, api = f"e{uuid.uuid4().hex}", deployment.api("operator")
    nodes = {"a": waits(name=name), "b": waits(name=name), "c": waits(name=name, needs=["a"])}
    deployment.api("admin").publish({"name": name, "nodes": nodes})

    def send(order, number):
        time.sleep(random.random() * 0.02)
        body = {"name": name, "key": order, "data": number, "id": f"{order} {number}"}
        return api.post("/events", json=body).status_code

    runs, answers = [], []
    with ThreadPoolExecutor(6) as threads:
        for order in range(12):
            runs.append(api.start(name, {"order": order}))
            answers += threads.map(send, [order] * 6, [1, 1, 2, 2, 3, 3])
    assert sorted(answers) == [200] * 36 + [202] * 36
    for run in map(api.wait, runs):
        assert sorted(data(run, step) for step in nodes) == [1, 2, 3]
