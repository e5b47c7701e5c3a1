import pytest
from playwright.sync_api import expect


def test_a_graph_of_200_nodes_pans_zooms_folds_maps_and_opens_sub_flows(site, name, open_page):
    api = site.api()
    api.publish(
        {"name": f"{name}_in", "nodes": {"x": {"tool": "echo"}, "y": {"tool": "echo", "needs": ["x"]}}}
    )
    nodes = {f"n{n}": {"tool": "echo", "needs": [f"n{n - 11}"] if n >= 11 else []} for n in range(198)}
    nodes["each"] = {
        "tool": "echo",
        "map": "{{ range(40) }}",
        "input": {"n": "{{ item }}"},
        "needs": ["n197"],
    }
    nodes["inner"] = {"flow": f"{name}_in", "needs": ["each"]}
    api.publish({"name": name, "nodes": nodes})
    run = api.wait(api.start(name, {}), "succeeded")
    page = open_page(site, "viewer", f"/runs/{run['id']}/")
    frame, first = page.locator(".graph-viewport"), page.locator("[data-step=n0]")
    inner = page.locator("[data-step=inner]")

    expect(first).to_be_in_viewport()
    expect(inner).not_to_be_in_viewport()
    expect(page.locator(".graph-node:visible")).to_have_count(200)
    expect(page.locator("[data-step=each]")).to_contain_text("(40)")

    before, box = first.bounding_box(), frame.bounding_box()
    page.mouse.move(box["x"] + 400, box["y"] + 8)
    page.mouse.down()
    page.mouse.move(box["x"] + 100, box["y"] + 8, steps=3)
    page.mouse.up()
    assert first.bounding_box()["x"] == pytest.approx(before["x"] - 300, abs=2)
    page.get_by_label("Zoom in").click()
    assert first.bounding_box()["width"] == pytest.approx(before["width"] * 1.3, abs=1)

    page.get_by_label("Fit the whole graph").click()
    for node in (first, inner):
        expect(node).to_be_in_viewport(ratio=0.99)
    page.get_by_label("Steps of inner").click()
    page.locator("[data-step='inner.y'] > a").click()
    expect(page.locator("#run-panel h2")).to_have_text("inner.y")

    page.locator("#run-timeline").get_by_role("link", name="n100", exact=True).click()
    expect(page.locator("#run-panel h2")).to_have_text("n100")
    expect(page.locator("[data-step=n100]")).to_be_in_viewport()


def test_the_rerun_dialog_keeps_typed_text_across_its_tabs(site, name, open_page):
    api = site.api()
    api.publish({"name": name, "nodes": {"a": {"tool": "echo"}}})
    run = api.wait(api.start(name, {"word": "old"}))
    page = open_page(site, "operator", f"/runs/{run['id']}/?step=a")
    page.get_by_role("button", name="Rerun…").click()
    page.locator("#rerun-output").click()
    page.get_by_label("New output").fill('{"word": "typed"}')
    page.locator("#rerun-input").click()
    expect(page.get_by_label("New input")).not_to_have_value('{"word": "typed"}')
    page.locator("#rerun-output").click()
    expect(page.get_by_label("New output")).to_have_value('{"word": "typed"}')
    expect(page.locator("#impact")).to_contain_text("typed")


def test_ticked_runs_stay_selected_when_newer_ones_push_them_off_the_page(site, name, open_page):
    api = site.api()
    api.publish({"name": name, "nodes": {"a": {"tool": "probe", "config": {"fail": 1}}}})
    run = api.wait(api.start(name, {}), "failed")
    page = open_page(site, "operator", f"/runs/?flow={name}")
    page.locator(f"#run-{run['id']} [name=run]").check()
    api.post(f"/flows/{name}/runs/bulk", json={"inputs": [{}] * 50})
    expect(page.locator("#run-table [name=run]")).to_have_count(50)
    expect(page.locator(f"#run-{run['id']}")).to_have_count(0)
    page.get_by_role("button", name="Retry from the failed step").click()
    expect(page.get_by_role("heading", name="Retried 1 of 1 run")).to_be_visible()
    api.wait(run, "succeeded")


def test_pages_say_when_no_worker_is_alive_and_follow_when_one_comes(deploy, open_page):
    site = deploy("cluster", workers=0)
    site.api().publish({"name": "late", "nodes": {"a": {"tool": "echo"}}})
    run = site.api().start("late", {})
    pages = home, *_ = [open_page(site, "viewer", path) for path in ("/", "/runs/", f"/runs/{run['id']}/")]
    expect(home.get_by_role("alert")).to_contain_text("Runs are queued, but no worker is alive.")
    for page in pages:
        expect(page.locator(".no-worker")).to_contain_text("toolsnode worker")

    site.start_worker()

    for page in pages:
        expect(page.locator(".no-worker")).to_have_count(0, timeout=60_000)
    expect(home.locator("#home-workers")).to_contain_text("1 alive")
    expect(home.locator("#state-succeeded .figure")).to_have_text("1")
    expect(home.locator("#home-slow")).to_contain_text("late / a")
