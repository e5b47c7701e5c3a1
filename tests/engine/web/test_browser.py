"""The run pages in Chromium, on real servers."""

from playwright.sync_api import expect


def node(page, step):
    return page.locator(f'.graph-node[data-step="{step}"] > .graph-card')


def test_a_run_that_ends_before_the_socket_connects_is_shown_ended(deployment, open_page, name):
    api = deployment.api()
    run = api.start(api.publish({"name": name, "nodes": {"a": {"tool": "probe", "config": {"gate": name}}}}))
    page = open_page(deployment, "viewer")

    def end_the_run_first(route):
        deployment.probe.open(name)
        api.wait(run, "succeeded")
        route.continue_()

    page.route("**/hx-ws.min.js", end_the_run_first)
    assert "Succeeded" not in page.goto(f"/runs/{run['id']}/").text()
    expect(page.locator("#run-status")).to_have_text("Succeeded")


def test_a_page_goes_live_however_late_the_socket_script_arrives(site, open_page):
    page, held = open_page(site, "operator"), []
    page.route("**/hx-ws.min.js", lambda route: held.append(route))
    page.goto("/inbox/", wait_until="commit")
    page.wait_for_timeout(1000)  # Long enough for htmx to start without it, if it can.
    with page.expect_websocket(timeout=10_000) as socket:
        page.unroute("**/hx-ws.min.js")
    assert held and "/ws/inbox/" in socket.value.url


def test_a_page_catches_up_with_what_happened_while_the_server_was_down(deploy, open_page):
    site = deploy("cluster")
    api = site.api()
    run = api.start(
        api.publish({"name": "slow", "nodes": {"a": {"tool": "probe", "config": {"gate": "go"}}}})
    )
    page = open_page(site, "viewer", f"/runs/{run['id']}/")
    expect(node(page, "a")).to_contain_text("Running")
    page.evaluate("window.sameDocument = true")
    site.server.kill()
    expect(page.get_by_text("Connection lost")).to_be_visible()
    site.probe.open("go")
    site.start_server()
    expect(node(page, "a")).to_contain_text("Succeeded")
    expect(page.get_by_text("Connection lost")).to_be_hidden()
    assert page.evaluate("window.sameDocument")
    page.errors[:] = [
        error for error in page.errors if "ERR_CONNECTION" not in error and "ws:error" not in error
    ]


def test_rerunning_with_an_edited_output(site, open_page, name):
    nodes = {
        "score": {"tool": "probe", "config": {"output": {"label": "ok"}}},
        "send": {"tool": "probe_once", "needs": ["score"]},
        "aside": {"tool": "probe"},
    }
    run = site.api().wait(site.api().start(site.api().publish({"name": name, "nodes": nodes})))
    page = open_page(site, "operator", f"/runs/{run['id']}/")
    node(page, "score").press("Enter")
    page.get_by_role("button", name="Rerun…").click()
    page.get_by_role("button", name="Edit output").click()
    page.get_by_label("New output").fill('{"label": ')
    expect(page.locator("#impact")).to_contain_text("not valid JSON")
    page.get_by_label("New output").fill('{"label": "spam", "id": 3544790567247868102}')
    expect(page.locator("#impact ins").first).to_have_text('"spam"')
    expect(page.locator("#affected")).to_have_text("send · side effect")
    page.get_by_label("repeat its side effect").check()
    page.get_by_role("button", name="Rerun", exact=True).click()
    expect(page.locator("#rerun")).to_be_hidden()
    node(page, "send").click()
    expect(page.locator("#step-output")).to_contain_text("3544790567247868102")
    expect(page.locator("#step-history del").first).to_have_text('"ok"')
    assert [site.probe.count(step, run=run["id"]) for step in nodes] == [1, 2, 1]


def test_a_selection_survives_live_updates_and_is_retried(site, open_page, name):
    api = site.api()
    api.publish({"name": name, "nodes": {"a": {"tool": "probe", "config": {"fail": 1}}}})
    runs = [api.wait(api.start(name)) for _ in range(2)]
    page = open_page(site, "operator", "/runs/?status=failed")
    page.get_by_label("Flow", exact=True).select_option(name)
    page.wait_for_url(f"**flow={name}")
    page.get_by_label("Select every failed run").check()
    late = api.start(name)
    expect(page.locator("tbody tr")).to_have_count(3)
    page.get_by_role("button", name="Retry from the failed step").click()
    expect(page.get_by_role("heading")).to_have_text("Retried 2 of 2 runs")
    assert [api.wait(run)["status"] for run in [*runs, late]] == ["succeeded", "succeeded", "failed"]


def test_a_large_graph_fits_and_a_sub_flow_opens_in_place(site, open_page, name):
    api = site.api()
    inner = api.publish({"name": f"{name}_inner", "nodes": {"constructor": {"tool": "echo"}}})
    nodes = {f"n{i}": {"tool": "echo", "needs": [f"n{i - 10}"] if i >= 10 else []} for i in range(199)}
    run = api.wait(api.start(api.publish({"name": name, "nodes": {**nodes, "sub": {"flow": inner}}})))
    page = open_page(site, "viewer", f"/runs/{run['id']}/")
    expect(node(page, "n198")).not_to_be_in_viewport()
    page.get_by_label("Fit the whole graph").click()
    for step in ("n0", "n198", "sub"):
        expect(node(page, step)).to_be_in_viewport(ratio=0.99)
    expect(node(page, "sub.constructor")).to_be_hidden()
    page.get_by_label("Steps of sub").press("Enter")
    node(page, "sub.constructor").press("Enter")
    expect(page.locator("#run-panel h2")).to_have_text("sub.constructor")
    expect(node(page, "sub.constructor")).to_have_attribute("aria-current", "true")


def test_a_large_earlier_result_is_in_view_once_it_is_asked_for(site, open_page, name):
    api, text = site.api(), "lorem ipsum " * 10_000
    run = api.wait(api.start(api.publish({"name": name, "nodes": {"a": {"tool": "echo"}}}), {"text": text}))
    api.post(f"/runs/{run['id']}/rerun", json={"node": "a", "output": {"text": text, "n": 1}})
    api.wait(run, "succeeded")
    page = open_page(site, "viewer", f"/runs/{run['id']}/?step=a")
    page.get_by_role("link", name="Show", exact=True).click()
    expect(page.get_by_role("heading", name="Change of output")).to_be_in_viewport()
