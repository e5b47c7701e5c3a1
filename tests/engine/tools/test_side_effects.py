"""What a redirect or a repeat of a POST means, in whole runs."""

import threading

import pytest

from engine import OutcomeUnknown, ToolError
from engine.models import Message
from engine.outbox.transport import deliver
from engine.runner import start_embedded
from engine.tools.http import Http
from review.notices.models import Channel
from tests.support.waiting import until


def post(url, attempts=1, **config):
    return {
        "tool": "http",
        "config": {"url": f"{url}/refunds", "method": "POST", **config},
        "input": {"json": {"euros": 20}},
        "retry": {"attempts": attempts, "backoff": 0},
    }


def moved(status):
    return lambda seen: (
        (status, {"Location": "/v2/refunds"}, b"") if seen.path == "/refunds" else (200, {}, {})
    )


@pytest.fixture
def answering(serve):
    """A server that gives these statuses in turn. For None, it says nothing until the test ends."""
    ended = threading.Event()

    def start(*statuses):
        def answer(seen):
            if status := statuses[len(server.seen) - 1]:
                return status, {}, {}
            ended.wait()
            return None

        server = serve(answer)
        return server

    yield start
    ended.set()


@pytest.mark.parametrize("config", [{}, {"idempotent": True}, {"follow_redirects": False}])
def test_a_post_that_has_moved_fails_and_names_the_new_address(flows, serve, config):
    server = serve(moved(301))
    run = flows.run({"refund": post(server.url, attempts=3, **config)})
    assert (run["status"], len(server.seen)) == ("failed", 1)
    assert f"{server.url}/v2/refunds" in run["error"]["message"]


def test_a_post_that_meets_302_may_have_been_done_and_goes_to_a_person(flows, serve):
    server = serve(moved(302))
    run = flows.run({"refund": post(server.url)})
    assert [task["reason"] for task in flows.api.tasks(run)] == ["unknown_outcome"]
    assert f"{server.url}/v2/refunds" in run["steps"]["refund"]["error"]["message"]
    assert flows.run({"refund": post(server.url, accept_status=[302])})["status"] == "succeeded"
    assert [each.method for each in server.seen] == ["POST", "POST"]


@pytest.mark.parametrize(
    ("method", "status", "then"),
    [
        ("POST", 303, "GET"),
        ("POST", 307, "POST"),
        ("POST", 308, "POST"),
        ("PUT", 301, "PUT"),
        ("GET", 302, "GET"),
    ],
)
async def test_other_redirects_keep_their_meanings(call, serve, settings, method, status, then):
    settings.TOOLSNODE_HTTP_ALLOW = ["127.0.0.1"]
    server = serve(moved(status))
    await call(Http(), {} if method == "GET" else {"json": 1}, url=f"{server.url}/refunds", method=method)
    assert (server.seen[1].method, server.seen[1].body) == (then, b"" if then == "GET" else b"1")


@pytest.mark.parametrize("method", ["PATCH", "PUT", "DELETE"])
async def test_a_change_is_not_made_again_at_the_address_of_a_302(failure, serve, settings, method):
    settings.TOOLSNODE_HTTP_ALLOW = ["127.0.0.1"]
    server = serve(moved(302))
    error = await failure(Http(), url=f"{server.url}/refunds", method=method)
    assert (len(server.seen), isinstance(error, OutcomeUnknown)) == (1, method == "PATCH")


def test_a_webhook_that_has_moved_names_the_new_address_but_not_its_secret_path(serve, settings, monkeypatch):
    settings.TOOLSNODE_HTTP_ALLOW = ["127.0.0.1"]
    server = serve(lambda seen: (301, {"Location": f"/v2{seen.path}?signature=1"}, b""))
    monkeypatch.setenv("TOOLSNODE_CREDENTIAL_CHAT", f"{server.url}/services/T01/B02/a8Kq72Lm")
    for address, named in [(f"{server.url}/in", "/v2/in"), ("credential:chat", "/v2/[redacted]")]:
        with pytest.raises(ToolError) as caught:
            deliver(Channel(kind="webhook", address=address), Message(body={}))
        assert f"{server.url}{named} was not followed" in str(caught.value)
    assert [each.method for each in server.seen] == ["POST", "POST"]


def test_an_idempotent_post_that_is_still_under_way_is_asked_for_again(flows, answering):
    server = answering(None, 409, 201)
    run = flows.run({"refund": post(server.url, attempts=3, idempotent=True) | {"timeout": 1}})
    assert (run["status"], len(server.seen)) == ("succeeded", 3)
    assert len({each.headers["Idempotency-Key"] for each in server.seen}) == 1


@pytest.mark.parametrize(
    "statuses", [(None, 409, 409), (None,), (None, 400), (502, 429), (409, 422)], ids=str
)
def test_an_idempotent_post_that_never_succeeds_stays_in_doubt(flows, answering, statuses):
    server = answering(*statuses)
    node = post(server.url, attempts=len(statuses), idempotent=True)
    run = flows.run({"refund": node | {"timeout": 1, "fallback": {"output": {"status": 0}}}})
    assert [task["reason"] for task in flows.api.tasks(run)] == ["unknown_outcome"]
    assert len(server.seen) == len(statuses)


@pytest.mark.parametrize(
    ("statuses", "config", "ending"),
    [
        ((429, 400), {"idempotent": True}, "failed"),
        ((409,), {}, "failed"),
        ((409,), {"idempotent": True, "accept_status": [409]}, "succeeded"),
    ],
)
def test_a_clear_answer_with_no_doubt_before_it_asks_nobody(flows, answering, statuses, config, ending):
    server = answering(*statuses)
    run = flows.run({"refund": post(server.url, attempts=3, **config)})
    assert (run["status"], len(server.seen)) == (ending, len(statuses))


def test_an_idempotent_post_that_was_lost_with_its_worker_stays_in_doubt(deploy, mode, answering):
    server = answering(None, 400)
    site = deploy(mode, env={"TOOLSNODE_LEASE_SECONDS": 2, "TOOLSNODE_HTTP_ALLOW": "127.0.0.1"})
    api = site.api("admin")
    run = api.start(api.publish({"name": "refund", "nodes": {"refund": post(server.url, idempotent=True)}}))
    until(lambda: server.seen)
    site.kill_all()
    site.start()
    assert [task["reason"] for task in api.tasks(api.wait(run))] == ["unknown_outcome"]
    assert len(server.seen) == 2


def test_an_idempotent_post_that_is_cancelled_on_its_way_stays_in_doubt(flows, answering):
    server = answering(None)
    nodes = {"refund": post(server.url, attempts=3, idempotent=True) | {"timeout": 3}}
    run = flows.api.start(flows.api.publish({"name": "refund", "nodes": nodes}))
    runner = start_embedded()
    try:
        until(lambda: server.seen)
        assert flows.api.post(f"/runs/{run['id']}/cancel").status_code == 200
        until(lambda: flows.api.tasks(run), timeout=10)
    finally:
        runner.stop()
    assert [task["reason"] for task in flows.api.tasks(run)] == ["unknown_outcome"]
    assert len(server.seen) == 1
