import html
import re

from django.db import connection
from django.test.utils import CaptureQueriesContext

from engine.actors import SYSTEM
from engine.flows.versions import publish_flow
from engine.models import Run
from engine.runner import execute_batch
from engine.transitions import start_runs

MARKUP = "<img src=x onerror=alert(1)>"
SCHEMA = {
    "type": "object",
    "properties": {
        "text": {"type": "string"},
        "id": {"type": "integer", "minimum": 1},
        "urgent": {"type": "boolean"},
        "size": {"enum": [None, 0, "0"]},
    },
    "required": ["text"],
}
START = "/runs/new/?flow=form"


def publish_form(schema=SCHEMA):
    publish_flow({"name": "form", "input_schema": schema, "nodes": {"a": {"tool": "echo"}}}, user=SYSTEM)


def test_the_list_pages_through_every_run_with_a_constant_number_of_queries(visit, run_of):
    first, client = run_of({"a": {"tool": "echo"}}), visit("operator")
    with CaptureQueriesContext(connection) as few:
        client.get("/runs/")
    expected = len(few)
    ids = start_runs("example", [{}] * 60, user=SYSTEM)
    with CaptureQueriesContext(connection) as many:
        page = client.get("/runs/").text
    assert len(many) == expected
    page += client.get("/runs/" + html.unescape(re.search(r'rel="next" href="(.*?)"', page)[1])).text
    assert sorted(re.findall(r'<tr id="run-(.*?)"', page)) == sorted(map(str, [first.id, *ids]))
    assert re.findall(r'<tr id="run-(.*?)"', client.get("/runs/?status=succeeded").text) == [str(first.id)]


def test_a_bad_filter_gets_a_page_and_not_a_crash(visit):
    for query in ("status=lost", "cursor=nonsense", "flow=%00", "flow=unknown"):
        assert "No runs match" in visit("viewer").get(f"/runs/?{query}").text
    assert visit("operator").get("/runs/new/?flow=%00").status_code == 404


def test_markup_shows_as_text(visit, run_of):
    run = run_of({"a": {"tool": "probe", "config": {"key": MARKUP, "fail": True}}}, {MARKUP: MARKUP + "\0"})
    for path in ("", f"{run.id}/", f"{run.id}/?step=a", f"{run.id}/rerun/?step=a&edit=input"):
        page = visit("operator").get(f"/runs/{path}").text
        assert html.escape(MARKUP) in page
        assert MARKUP not in page


def test_the_form_keeps_types_and_digits_and_a_double_click_starts_one_run(visit):
    publish_form()
    form = {
        "nonce": "n",
        "field0": " 007\r\n",
        "field1": "3544790567247868102",
        "field2": "false",
        "field3": "null",
    }
    client = visit("operator")
    assert client.post(START, form).url == client.post(START, form).url
    assert Run.objects.get().input == {
        "text": " 007\n",
        "id": 3544790567247868102,
        "urgent": False,
        "size": None,
    }


def test_a_fault_shows_at_its_field_and_nothing_typed_is_lost(visit):
    publish_form()
    response = visit("operator").post(START, {"field0": "kept", "field1": "0"})
    assert response.status_code == 422
    assert response.context["form"].errors["field1"] == ["Enter 1 or more."]
    assert "kept</textarea>" in response.text
    as_json = visit("operator").post(START, {"field0": "kept", "field1": "many", "to_json": ""})
    assert '"text": "kept",\n  "id": "many"' in html.unescape(as_json.text)
    assert not Run.objects.exists()


def test_a_nested_schema_takes_json(visit):
    publish_form({"type": "object", "properties": {"tags": {"type": "array"}}})
    for typed, reason in {
        "{oops": "line 1, character 2",
        "[]": "object",
        '{"n": NaN}': "input.n: Enter a number",
    }.items():
        response = visit("operator").post(START, {"json": typed})
        assert reason in response.context["form"].errors["json"][0]
        assert typed in html.unescape(response.text)
    assert visit("operator").post(START, {"json": "{}"}).status_code == 302


def test_a_map_is_one_node_whose_items_are_paged(visit, run_of):
    nodes = {"each": {"tool": "echo", "map": "{{ input.list }}", "input": {"n": "{{ item }}"}}}
    run = run_of(nodes, {"list": list(range(45))})
    page = visit("viewer").get(f"/runs/{run.id}/?step=each&page=3").text
    assert page.count('class="graph-node') == 1
    assert "(45)" in page
    assert re.findall(r">each\[(\d+)\]<", page.partition("step-items")[2]) == ["40", "41", "42", "43", "44"]


def test_a_rerun_needs_consent_to_the_side_effects_that_it_has_now(visit, run_of, probe):
    run = run_of({"a": {"tool": "probe"}, "send": {"tool": "probe_once", "needs": ["a"]}}, {"n": 1})
    client, url = visit("operator"), f"/runs/{run.id}/rerun/?step=a&edit=input"
    consent = client.get(url).context["consent"]
    for form in ({}, {"confirm": "stale"}, {"confirm": consent, "value": "{"}):
        assert client.post(url, {"value": '{"n": 2}', **form}).status_code == 422
    client.post(f"{url}&preview=1", {"value": '{"n": 3}', "confirm": consent})
    execute_batch()
    assert probe.count("send") == 1
    assert client.post(url, {"value": '{"n": 2}', "confirm": consent}).content == b""
    execute_batch()
    assert [call["input"] for call in probe.calls("send")] == [{"n": 1}, {"n": 2}]


def test_retrying_many_gives_a_result_for_each(visit, run_of):
    plain = run_of({"a": {"tool": "probe", "config": {"fail": 1}}})
    risky = run_of({"a": {"tool": "probe_once", "config": {"fail": 1}}})
    fine = run_of({"a": {"tool": "probe"}})
    response = visit("operator").post("/runs/retry/", {"run": [plain.id, risky.id, fine.id]}, follow=True)
    assert "Retried 1 of 3 runs" in response.text
    assert "may repeat the side effects" in response.text and "confirm_effects" not in response.text
    [held_back] = response.context["held_back"]
    visit("operator").post("/runs/retry/", {"run": held_back, "confirm": "on"})
    execute_batch()
    assert {run.status for run in Run.objects.all()} == {"succeeded"}


def test_a_confirmation_that_is_posted_twice_pays_once(visit, run_of, probe):
    run = run_of(
        {"pay": {"tool": "probe_once", "output_schema": {"type": "object", "required": ["missing"]}}}
    )
    operator = visit("operator")
    [held_back] = operator.post("/runs/retry/", {"run": run.id}, follow=True).context["held_back"]
    for expected in ("Retried 1 of 1 run", "failed again or changed"):
        page = operator.post("/runs/retry/", {"run": held_back, "confirm": "on"}, follow=True)
        execute_batch()
        assert (expected in page.text, page.context["held_back"], probe.count("pay")) == (True, [], 2)


def test_cancelling_a_finished_run_says_why_not(visit, run_of):
    run = run_of({"a": {"tool": "echo"}})
    assert "was not cancelled" in visit("operator").post(f"/runs/{run.id}/cancel/", follow=True).text


def test_the_side_effects_to_confirm_are_named_in_the_pages_language(visit, run_of):
    risky = run_of({"pay": {"tool": "probe_once", "config": {"fail": 1}}})
    chinese = {"Accept-Language": "zh-CN"}
    response = visit("operator").post("/runs/retry/", {"run": [risky.id]}, follow=True, headers=chinese)
    assert "重试可能再次产生 pay 的副作用" in response.text
