"""`serve --processes`."""

import signal
import socket
from contextlib import ExitStack, contextmanager

import httpx
import psutil
import pytest
from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect

from tests.support.api import Api
from tests.support.waiting import until


@contextmanager
def only(site, serving):
    """A client whose requests this web process answers, because the others are frozen."""
    others = set(psutil.Process(site.server.pid).children()) - {serving}
    for each in others:
        each.suspend()
        until(lambda each=each: each.status() == psutil.STATUS_STOPPED)
    with Api(site.url, site.tokens["admin"]) as api:
        yield api
    for each in others:
        each.resume()


def sign_in_wrongly(site):
    with httpx.Client(base_url=site.url, trust_env=False, verify=False, timeout=60) as client:
        token = client.get("/login/").cookies["csrftoken"]
        form = {"username": "admin", "password": "wrong", "csrfmiddlewaretoken": token}
        return client.post("/login/", data=form).status_code


def test_the_processes_act_as_one_server_from_start_to_stop(deploy):
    site = deploy("cluster", env={"TOOLSNODE_SIGN_IN_ATTEMPTS": 1}, start=False)
    site.start(workers=0, web_processes=2)
    parent = psutil.Process(site.server.pid)
    first, second = parent.children()

    with only(site, first) as api:
        flow = api.publish("{name: shared, nodes: {say: {tool: echo}}}")
        run = api.start(flow, idempotency_key="once")
        assert sign_in_wrongly(site) == 200
    with only(site, second) as api:
        assert api.start(flow, idempotency_key="once")["id"] == run["id"]
        assert sign_in_wrongly(site) == 429
        api.publish("{name: shared, nodes: {again: {tool: echo}}}")
    with only(site, first) as api:
        assert api.start(flow)["version"] == 2

    first.kill()
    (third,) = until(lambda: set(parent.children()) - {first, second})
    with only(site, third) as api:
        assert api.run(run)["status"] == "queued"
    assert f"The web process {first.pid} ended" in site.server.output

    assert site.server.stop(signal.SIGTERM) == 0
    assert not second.is_running() and not third.is_running()
    assert site.server.output.count("ToolsNode is at") == 1
    assert "Traceback" not in site.server.output and "is killed" not in site.server.output


def test_each_process_shows_the_others_changes_and_closes_its_sockets_on_ctrl_c(deploy):
    site = deploy("cluster", start=False)
    site.start(web_processes=2)
    first, second = processes = psutil.Process(site.server.pid).children()
    cookie = {"Cookie": f"sessionid={site.cookies('admin')['sessionid']}"}
    with only(site, first) as api:
        flow = api.publish("{name: ask, nodes: {ask: {tool: probe, config: {pause: true}}}}")
        run = api.wait(api.start(flow))

    def counts(serving):
        with only(site, serving) as api:
            lines = api.get(f"{site.url}/metrics").text.splitlines()
        return [line.split()[-1] for line in lines if "_seconds_count{" in line and 'flow="ask"' in line]

    until(lambda: counts(first) == ["1.0"])
    assert counts(second) == ["1.0"]

    with ExitStack() as stack:
        url, pages = f"ws://127.0.0.1:{site.port}/ws/runs/{run['id']}/", []
        for each in processes:
            with only(site, each):
                page = stack.enter_context(
                    connect(url, origin=site.url, additional_headers=cookie, proxy=None)
                )
                assert "Waiting" in page.recv(30)
            pages.append(page)
        with only(site, first) as api:
            assert api.post(f"/runs/{run['id']}/cancel").is_success
        for page in pages:
            # With no update, a page is refreshed only after 20 s or more.
            until(lambda page=page: "Cancelled" in page.recv(15))

        for each in processes:  # A terminal signals them all.
            each.send_signal(signal.SIGINT)
        assert site.server.stop(signal.SIGINT) == 0
        for page in pages:
            with pytest.raises(ConnectionClosed):
                until(lambda page=page: not page.recv(30))
    assert not first.is_running() and not second.is_running()
    assert "Traceback" not in site.server.output and "The web process" not in site.server.output


def test_the_processes_free_the_port_when_their_parent_is_killed(deploy):
    site = deploy("cluster", start=False)
    site.start(workers=0, web_processes=2)

    def refuses():
        with socket.socket() as client:
            return client.connect_ex(("127.0.0.1", site.port)) != 0

    site.server.stop(signal.SIGKILL)
    until(refuses)


@pytest.mark.parametrize(("count", "reason"), [(2, "need cluster mode"), (0, "must be 1 or more")])
def test_a_count_that_cannot_be_served_gets_a_plain_message(shared_deployment, count, reason):
    result = shared_deployment("embedded").cli("serve", "--port", 0, "--processes", count, check=False)
    assert result.returncode == 1
    assert reason in result.stderr and "Traceback" not in result.stderr
