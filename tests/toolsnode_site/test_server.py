import signal
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from playwright.sync_api import expect
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from tests.support.waiting import until


def get(site, path, **options):
    return httpx.get(f"{site.url}{path}", trust_env=False, verify=False, **options)


def test_health_and_static_files_need_no_sign_in(deployment):
    assert get(deployment, "/healthz").json() == {"status": "ok"}
    for path in ("css/tokens.css", "admin/css/base.css"):
        assert get(deployment, f"/static/{path}").headers["content-type"].startswith("text/css")


def test_the_api_refuses_in_json_without_the_pages_middleware(deployment):
    api = deployment.api("admin")
    for response, status in [
        (api.delete("/runs"), 405),
        (api.get("/nowhere"), 404),
        (api.get("/runs", headers={"Host": "example.com"}), 400),
        (deployment.api(None).get("/runs"), 401),
    ]:
        assert (response.status_code, list(response.json())) == (status, ["detail"])
    assert api.get("/runs").headers["x-content-type-options"] == "nosniff"


def test_a_socket_needs_a_session_and_this_sites_origin(deployment):
    cookie = {"Cookie": f"sessionid={deployment.cookies('admin')['sessionid']}"}

    def open_socket(path="inbox/", origin=deployment.url, headers=cookie):
        url = f"ws://127.0.0.1:{deployment.port}/ws/{path}"
        with connect(url, origin=origin, additional_headers=headers, proxy=None):
            pass

    open_socket()
    origins = [None, "null", "http://example.com", f"http://127.0.0.1:{deployment.port + 1}"]
    for wrong in [{"headers": {}}, {"path": "nowhere/"}, *({"origin": origin} for origin in origins)]:
        with pytest.raises(InvalidStatus, match="403"):
            open_socket(**wrong)


def test_a_port_in_use_gets_a_plain_message(shared_deployment):
    site = shared_deployment("embedded")
    result = site.cli("serve", "--port", site.port, check=False)
    assert result.returncode == 1
    assert "already in use" in result.stderr
    assert "Traceback" not in result.stderr


@pytest.mark.parametrize(("mode", "number"), [("embedded", signal.SIGINT), ("cluster", signal.SIGTERM)])
def test_a_signal_stops_the_server_cleanly_with_a_socket_open(deploy, mode, number):
    site = deploy(mode, workers=0)
    cookie = {"Cookie": f"sessionid={site.cookies('admin')['sessionid']}"}
    with connect(
        f"ws://127.0.0.1:{site.port}/ws/inbox/", origin=site.url, additional_headers=cookie, proxy=None
    ):
        assert site.server.stop(number) == 0
    assert "Traceback" not in site.server.output


def test_the_first_request_after_a_restart_of_postgresql_succeeds(deploy):
    site = deploy("cluster", workers=0, own_postgres=True)
    api = site.api("viewer")
    with ThreadPoolExecutor(16) as threads:
        assert set(threads.map(lambda _: api.get("/runs").status_code, range(64))) == {200}
    site.postgres.restart()
    assert api.get("/runs").status_code == 200


def test_more_callers_may_wait_than_the_pool_has_connections(deploy):
    site = deploy("cluster", env={"TOOLSNODE_DATABASE_POOL": 4})
    api = site.api("admin")
    flow = api.publish("{name: slow, nodes: {work: {tool: probe, config: {gate: go}}}}")
    with ThreadPoolExecutor(12) as threads:
        waits = [threads.submit(lambda: api.run(api.start(flow), wait=30)) for _ in range(12)]
        until(lambda: site.probe.count("work") == 12)
        assert api.get("/runs").status_code == 200
        site.probe.open("go")
        assert {wait.result()["status"] for wait in waits} == {"succeeded"}


def test_https_redirects_all_but_the_health_check(deploy):
    site = deploy(env={"TOOLSNODE_HTTPS": "on"})
    assert [get(site, path).status_code for path in ("/login/", "/api/v1/runs", "/healthz")] == [
        301,
        301,
        200,
    ]
    response = get(site, "/login/", headers={"X-Forwarded-Proto": "https"})
    assert "Secure" in response.headers["set-cookie"]
    assert "max-age" in response.headers["strict-transport-security"]


def test_the_admin_the_queue_dashboard_and_the_api_docs_work_under_the_policy(shared_deployment, open_page):
    page = open_page(shared_deployment("cluster"), "admin")
    assert "unsafe-inline" not in page.goto("/admin/").headers["content-security-policy"]
    page.locator("#content-main a[href*='django_rq/dashboard']").first.click()
    expect(page.get_by_role("link", name="default").first).to_be_visible()
    for path in ("user/", "user/add/", "user/1/change/", "token/add/"):
        assert page.goto(f"/admin/toolsnode_site/{path}").ok
    page.goto("/api/v1/docs")
    expect(page.get_by_text("/api/v1/runs").first).to_be_visible()
