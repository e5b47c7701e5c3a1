"""The pages of flows, a step's own time, and the graph on a phone."""

import time

import pytest
from playwright.sync_api import expect

from engine.actors import SYSTEM
from engine.flows.versions import publish_flow
from engine.models import FlowVersion, Step
from engine.runner import execute_batch
from engine.transitions import rerun_step


def test_the_top_bar_leads_to_each_flows_graph_and_runs(visit, run_of):
    other = run_of({"a": {"tool": "echo"}}, name="other")
    run = run_of({"first": {"tool": "probe", "config": {"fail": True}}})
    assert 'href="/flows/"' in visit("operator").get("/runs/").text
    assert 'href="/flows/"' not in visit("reviewer").get("/runs/").text
    listing = visit("viewer").get("/flows/")
    assert [(flow.name, last) for flow, last in listing.context["rows"]] == [
        ("example", run),
        ("other", other),
    ]
    for user, may in {"viewer": [False, False], "operator": [True, False], "admin": [True, True]}.items():
        page = visit(user).get("/flows/example/").text
        assert ('data-step="first"' in page, str(run.id) in page, str(other.id) in page) == (
            True,
            True,
            False,
        )
        assert ["Start a run" in page, "/change/" in page] == may
    publish_flow({"name": "unused", "nodes": {"a": {"tool": "echo"}}}, user=SYSTEM)
    assert "No runs yet" in visit("viewer").get("/flows/").text
    assert visit("viewer").get("/flows/absent/").status_code == 404


def test_a_flow_that_this_server_cannot_read_says_so(visit):
    version = publish_flow({"name": "newer", "nodes": {"a": {"tool": "echo"}}}, user=SYSTEM)
    version.definition["nodes"]["a"]["invented"] = 1
    FlowVersion.save(version)
    assert "cannot read the flow" in visit("viewer").get("/flows/newer/").text


@pytest.mark.parametrize("review", [None, {"when": True}])
def test_a_step_keeps_its_own_time_when_its_output_is_edited_later(visit, run_of, review):
    run = run_of({"a": {"tool": "echo", "review": review}})
    step, began = Step.objects.get(run=run), time.time() - 63
    if review:
        step.notes["pause"]["at"] = began + 3
    Step.objects.filter(run=run).update(
        started_at=began, finished_at=None if review else began + 3, notes=step.notes
    )
    for n in range(2):
        rerun_step(run.id, "a", output={"n": n}, user=SYSTEM)
        execute_batch()
    page = visit("viewer").get(f"/runs/{run.id}/?step=a")
    [row] = page.context["timeline"].rows
    assert (round(row.seconds, 2), row.waited >= 60) == (3, bool(review))
    assert "<span>3.0 s</span>" in page.text and "<dd>3.0 s</dd>" in page.text


def test_six_nodes_are_readable_on_a_phone(site, open_page, name):
    page, api = open_page(site, "viewer", viewport={"width": 390, "height": 800}), site.api("admin")
    shapes = {"chain": ["", "a", "b", "c", "d", "e"], "fan": ["", "a", "a", "a", "bcd", "e"]}
    for shape, needs in shapes.items():
        nodes = {
            node: {"tool": "echo", "needs": list(each)} for node, each in zip("abcdef", needs, strict=True)
        }
        run = api.wait(api.start(api.publish({"name": f"{name}_{shape}", "nodes": nodes})))
        for path in (f"/runs/{run['id']}/", f"/flows/{name}_{shape}/"):
            page.goto(path)
            expect(page.locator(".graph")).to_have_attribute("data-view-ready", "")
            card, level, frame = (
                page.locator(f".graph-{each}").first.bounding_box() for each in ("card", "level", "viewport")
            )
            assert 13 * card["height"] / 52 >= 11, "the size of a node's name, in pixels"
            assert level["height"] <= frame["height"] <= level["height"] + 60
            assert level["width"] <= frame["width"]
            assert page.evaluate("document.documentElement.scrollWidth") == 390
