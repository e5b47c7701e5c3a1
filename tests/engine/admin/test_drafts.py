"""Drafts, publishing and rollback, through the editor's requests."""

import pytest
from django.urls import resolve
from django.utils import timezone

from engine import tool
from engine.actors import SYSTEM
from engine.flows.versions import check_flow, current_version, publish_flow
from engine.models import Flow, FlowDraft, FlowVersion, InboundWebhook, Schedule
from engine.tools.catalog import registry
from engine.transitions import cancel_run
from engine.transitions.pruning import prune_runs

SOURCE = "name: greet\nnodes:\n  a: {tool: echo}  # kept\n"
ADMIN = "/admin/engine/flow"


@pytest.fixture
def send(visit):
    client = visit("admin")

    def send(route, source=SOURCE, **more):
        return client.post(f"{ADMIN}/{route}/", {"source": source, **more}, content_type="application/json")

    return send


@pytest.fixture
def seen(visit):
    version = publish_flow(SOURCE, user=SYSTEM)
    return {"flow": version.flow_id, "base": version.pk}


def test_publishing_keeps_the_text_the_note_and_the_author_and_ends_the_draft(send, visit):
    page = send("publish", note="First go", seen=send("save").json()["seen"]).json()["go"]
    version = Flow.objects.get().current
    assert (version.source, version.note, version.published_by.username) == (SOURCE, "First go", "admin")
    assert not FlowDraft.objects.exists()
    assert "# kept" in visit("admin").get(page).text


def test_a_draft_may_have_faults_and_is_no_flow(send, visit, api_as):
    faulty = SOURCE.replace("echo", "ecko")
    draft = send("save", faulty).json()["seen"]
    assert "line 3 · nodes.a.tool" in send("check", faulty).json()["summary"]
    assert send("publish", faulty, seen=draft).status_code == 422
    assert f"?draft={draft['draft']}" in visit("admin").get(f"{ADMIN}/").text
    assert "ecko}  # kept" in visit("admin").get(f"{ADMIN}/add/?draft={draft['draft']}").text
    assert api_as("operator").post("/flows/greet/runs", json={"input": {}}).status_code == 404
    assert not FlowVersion.objects.exists()


def test_a_draft_has_a_plan_of_its_own_and_can_be_discarded(send, seen):
    saved = send("save", SOURCE.replace("a:", "b:"), seen=seen).json()["seen"]
    assert list(check_flow(FlowDraft.objects.get().source).nodes) == ["b"]
    assert current_version("greet").source == SOURCE
    send("discard", seen=saved)
    assert not FlowDraft.objects.exists()


def test_a_comment_alone_makes_a_version_and_no_change_makes_none(send, seen):
    send("publish", seen=seen)
    assert current_version("greet").number == 1
    send("publish", f"# Why\n{SOURCE}", seen=seen)
    assert (current_version("greet").number, current_version("greet").source) == (2, f"# Why\n{SOURCE}")


@pytest.mark.parametrize("route", ["save", "publish", "discard"])
def test_anothers_draft_is_replaced_only_knowingly(send, seen, route):
    send("save", f"# Theirs\n{SOURCE}", seen=seen)
    refused = send(route, f"# Mine\n{SOURCE}", seen=seen)
    assert refused.status_code == 409
    assert "<del># Theirs</del>" in refused.json()["html"]
    assert FlowDraft.objects.get().source.startswith("# Theirs")
    assert send(route, f"# Mine\n{SOURCE}", seen=refused.json()["seen"]).status_code == 200


def test_anothers_publication_is_replaced_only_knowingly(send, seen):
    theirs = publish_flow(SOURCE.replace("a:", "b:"), user=SYSTEM)
    refused = send("publish", seen=send("save", seen=seen).json()["seen"])
    assert (refused.status_code, current_version("greet")) == (409, theirs)
    send("publish", seen=refused.json()["seen"])
    assert current_version("greet").number == 3


def test_a_flow_is_neither_renamed_nor_added_twice(send, seen):
    assert "cannot be renamed" in send("publish", SOURCE.replace("greet", "wave"), seen=seen).text
    assert "already a flow" in send("publish").text


def test_any_two_versions_compare_and_a_rollback_is_a_new_version(visit, seen):
    for node in "bc":
        publish_flow(SOURCE.replace("a:", f"{node}:"), user=SYSTEM)
    client, flow = visit("admin"), f"{ADMIN}/{seen['flow']}"
    page = client.get(f"{flow}/versions/?from=1&to=3").text
    assert "<del>  a: {tool" in page
    assert "<ins>  c: {tool" in page
    assert client.get(f"{flow}/versions/?to=x").status_code == 404
    assert "Not rolled back" in client.post(f"{flow}/rollback/", {"to": 1, "current": 2}, follow=True).text
    client.post(f"{flow}/rollback/", {"to": 1, "current": 3})
    assert (current_version("greet").number, current_version("greet").source) == (4, SOURCE)


@pytest.mark.parametrize("user", ["operator", "reviewer", None])
def test_only_admins_reach_the_editors_routes(visit, seen, user):
    routes = ["save", "discard", "changes", "publish", "test", f"{seen['flow']}/rollback"]
    for route in (*routes, f"{seen['flow']}/versions"):
        url = f"{ADMIN}/{route}/"
        response = visit(user).post(url)
        assert (response.status_code, response.url) == (302, f"/admin/login/?next={url}")
        # The admin redirects outsiders even from an address that does not exist, so check that this one does.
        assert resolve(url).url_name is not None


def test_only_an_unused_flow_can_be_deleted(visit, run_of):
    run_of({"a": {"tool": "echo"}}, name="ran")
    publish_flow(SOURCE, user=SYSTEM)
    publish_flow({"name": "outer", "nodes": {"a": {"flow": "greet"}}}, user=SYSTEM)
    for name, status in {"ran": 409, "greet": 409, "outer": 302}.items():
        url = f"{ADMIN}/{Flow.objects.get(name=name).pk}/delete/"
        response = visit("admin").post(url, {"post": "yes"})
        assert response.status_code == status
        assert {"ran": "It has runs.", "greet": "in a version of: outer.", "outer": ""}[name] in response.text
    assert [flow.name for flow in Flow.objects.all()] == ["greet", "ran"]


def test_deleting_a_flow_lists_its_triggers_first(visit, users, seen):
    owned = {"flow_id": seen["flow"], "user": users["operator"]}
    Schedule.objects.create(name="nightly", cron="0 0 * * *", **owned)
    InboundWebhook.objects.create(name="from-shop", **owned)
    page = visit("admin").get(f"{ADMIN}/{seen['flow']}/delete/").text
    assert "<dt>Schedule</dt><dd>nightly</dd><dt>Inbound webhook</dt><dd>from-shop</dd>" in page


def test_a_flow_whose_reviewed_runs_were_pruned_says_why_it_stays(visit, run_of):
    run = run_of({"a": {"tool": "human"}})
    cancel_run(run.id, user=SYSTEM)
    assert prune_runs(timezone.now()) == 1
    client, url = visit("admin"), f"{ADMIN}/{run.flow_id}/delete/"
    for response, status in ((client.get(url), 200), (client.post(url, {"post": "yes"}), 409)):
        assert (response.status_code, "It has review tasks" in response.text) == (status, True)
    assert current_version("example").number == 1


def test_rolling_back_to_the_current_text_says_that_nothing_changed(visit, seen):
    publish_flow(SOURCE.replace("a:", "b:"), user=SYSTEM)
    publish_flow(SOURCE, user=SYSTEM)
    page = visit("admin").post(f"{ADMIN}/{seen['flow']}/rollback/", {"to": 1, "current": 3}, follow=True).text
    assert ("Nothing has changed" in page, "Rolled back" in page) == (True, False)
    assert "Roll back to" not in visit("admin").get(f"{ADMIN}/{seen['flow']}/versions/?to=1").text


def test_the_palette_lists_a_function_tool_without_calling_it(visit, monkeypatch):
    calls = []

    @tool(effect="none")
    def ring_bell() -> dict:
        """Rings it once."""
        calls.append(1)
        return {}

    monkeypatch.setitem(registry().tools, "ring_bell", ring_bell)
    page = visit("admin").get(f"{ADMIN}/add/").text
    assert 'data-name="ring_bell" title="Rings it once."' in page
    assert not calls
