"""Pages and answers read only what they show, however large the run."""

import html
import json
import re

import pytest
from asgiref.sync import async_to_sync

from engine.actors import SYSTEM
from engine.flows.versions import publish_flow
from engine.models import Run, Step
from engine.runner import execute_batch
from engine.runs import RunView, step_view, stored_steps
from engine.runs.spans import SLOWEST_ITEMS
from engine.templatetags import graph
from engine.transitions import cancel_run, rerun_step
from engine.web.consumers.runs import RunConsumer
from review.models import Task
from review.tasks.history import export_rows, read_history
from tests.support.read_meter import read_meter
from tests.support.sockets import cookies_of, open_socket

DOCUMENT = "lorem ipsum " * 20_000
ASKS = {"tool": "echo", "review": {"when": True}}
AWAITS_EVENT = {"tool": "event", "config": {"name": "paid"}, "input": {"key": "{{ item }}"}}


def pages_of(api, route, cursor=None, **parameters):
    while True:
        reply = api.get(route, params={"cursor": cursor or "", **parameters})
        yield reply
        if not (cursor := reply.json()["next"]):
            return


@pytest.mark.parametrize("in_sub_flow", [False, True])
def test_pages_read_no_more_of_a_larger_map(run_of, visit, in_sub_flow):
    publish_flow({"name": "inner", "nodes": {"ask": ASKS}}, user=SYSTEM)
    each = ({"flow": "inner"} if in_sub_flow else ASKS) | {"input": {}, "concurrency": 500}
    reads = []
    for count in (110, 330):
        run = run_of(
            {"first": {"tool": "echo"}, "m": each | {"map": f"{{{{ range({count}) }}}}", "needs": ["first"]}}
        )
        task = Task.objects.get(run=run, step__startswith="m[70]")
        paths = [f"/runs/{run.id}/{query}" for query in ("", "?step=m&status=waiting&page=3", "?step=m[105]")]
        reads.append([])
        for client in (visit("operator"), visit("reviewer")):
            for path in (*paths, task.get_absolute_url()):
                client.get(path)
                with read_meter() as read:
                    assert f"{count} waiting" in client.get(path).text
                reads[-1].append(read)
    for small, large in zip(*reads, strict=True):
        assert large.queries == small.queries
        assert large.rows <= small.rows + 2 * SLOWEST_ITEMS  # These may or may not be among the first items.


@pytest.mark.parametrize(
    ("user", "each"), [("operator", ASKS), ("reviewer", ASKS), ("operator", AWAITS_EVENT)]
)
def test_the_socket_reads_no_more_of_a_larger_map(run_of, visit, monkeypatch, user, each):
    reads, render = {}, RunConsumer.render

    def metered(self):
        with read_meter() as read:
            fragments = render(self)
        reads.setdefault(str(self.kwargs["run_id"]), read)
        return fragments

    async def first_message(run, cookies):
        async with open_socket(f"/ws/runs/{run.id}/", cookies) as socket:
            return await socket.receive_from(30)

    monkeypatch.setattr(RunConsumer, "render", metered)
    for count in (110, 330):
        run = run_of({"m": {"map": f"{{{{ range({count}) }}}}", "input": {}, "concurrency": 500} | each})
        Run.objects.filter(id=run.id).update(status="running")  # As it is for a moment after each decision.
        message = async_to_sync(first_message)(run, cookies_of(visit(user)))
        assert f"0/{count}" in message
        assert ("More steps are waiting too." in message) == (each is AWAITS_EVENT)
        assert RunView(run, SYSTEM).awaiting_events() == ({"m"} if each is AWAITS_EVENT else set())
    small, large = reads.values()
    assert large.queries <= small.queries
    assert large.rows <= small.rows + 2 * SLOWEST_ITEMS


def test_a_page_loads_a_large_value_only_to_show_it(run_of, visit):
    each = {"tool": "echo", "map": "{{ range(12) }}", "input": {"text": "{{ input.text }}"}}
    run, client = run_of({"m": each}, {"text": DOCUMENT}), visit("viewer")
    stored = sum(len(json.dumps([step.input, step.output])) for step in Step.objects.exclude(name="m"))
    own = len(json.dumps([run.input, run.output]))
    for query in ("", "?step=m[3]"):
        with read_meter() as read:
            assert "lorem ipsum" in client.get(f"/runs/{run.id}/{query}").text
        assert read.characters - own < stored / 4
    assert client.get(f"/runs/{run.id}/?step=m").text.count('truncate muted">lorem ipsum') == 12


def test_the_databases_summary_of_items_agrees_with_the_items(run_of, api_as, monkeypatch):
    judge = {"tool": "probe", "review": {"when": "{{ input.item > 1 }}"}}
    publish_flow({"name": "inner", "nodes": {"ask": judge}}, user=SYSTEM)
    items = {"map": "{{ first.items }}", "needs": ["first"], "concurrency": 2}
    nodes = {"first": {"tool": "echo"}, "flat": items | {"tool": "probe"}, "Flat": items | {"flow": "inner"}}
    run = run_of(nodes, {"items": list(range(12))})

    def shown():
        run.refresh_from_db()
        view = RunView(run, SYSTEM)
        steps = [view.steps[name] for name in ("flat", "Flat")]
        statuses = [{status: list(step.indexes_with(status)) for status in step.counts} for step in steps]
        stuck, more = view.stuck(3)
        return [(step.status, step.counts) for step in steps], statuses, [each.name for each in stuck], more

    def check():
        one_by_one = shown()
        with monkeypatch.context() as patch:
            patch.setattr(step_view, "FEW_ITEMS", 1)
            patch.setattr(stored_steps, "SMALL_RUN", 1)
            assert shown() == one_by_one
        return one_by_one

    assert check()[1][1] == {"succeeded": [0, 1], "waiting": list(range(2, 12))}
    rerun_step(run.id, "first", output={"items": [0, 1, 2, 3, 4]}, user=SYSTEM)
    check()
    execute_batch()
    assert check()[0][0] == ("succeeded", {"succeeded": 5})
    cancel_run(run.id, user=SYSTEM)
    assert check()[1][1] == {"succeeded": [0, 1], "cancelled": [2, 3, 4]}


def test_the_progress_of_many_items_is_a_percentage(run_of, visit, monkeypatch):
    run = run_of({"m": {"tool": "echo", "map": "{{ range(3) }}", "review": {"when": "{{ item == 0 }}"}}})
    client = visit("viewer")
    assert "<span>2/3</span>" in client.get(f"/runs/{run.id}/").text
    monkeypatch.setattr(graph, "_LARGEST_FRACTION", 2)
    assert "<span>66%</span>" in client.get(f"/runs/{run.id}/").text


def test_a_reviewer_sees_only_their_own_items_of_a_large_map(run_of, api_as):
    review = {"when": "{{ output.item % 50 == 7 }}"}
    run = run_of({"m": {"tool": "echo", "map": "{{ range(160) }}", "review": review}})
    steps = api_as("reviewer").run(str(run.id))["steps"]
    assert [name for name, step in steps.items() if not step["withheld"]] == [
        "m[7]",
        "m[57]",
        "m[107]",
        "m[157]",
    ]


def test_a_runs_steps_end_at_a_size_and_the_download_has_them_all(run_of, api_as, visit, settings):
    publish_flow({"name": "inner", "nodes": {"a": {"tool": "echo"}, "b": {"tool": "echo"}}}, user=SYSTEM)
    run = run_of({"m": {"flow": "inner", "map": "{{ range(9) }}"}, "last": {"tool": "echo", "needs": ["m"]}})
    api, route = api_as("viewer"), f"/runs/{run.id}"
    whole = api.get(route).json()
    assert (len(whole["steps"]), whole["steps_next"]) == (29, None)

    settings.TOOLSNODE_MAX_PAGE_BYTES = 1500
    first = api.get(route).json()
    replies = list(pages_of(api, f"{route}/steps", first["steps_next"]))
    rest = [(step.pop("name"), step) for reply in replies for step in reply.json()["items"]]
    assert [*first["steps"].items(), *rest] == list(whole["steps"].items())
    assert len(replies) > 4 and max(len(reply.text) for reply in replies) < 1700
    assert json.loads(visit("viewer").get(f"{route}/download/").getvalue()) == whole
    assert api.get(f"{route}/steps/m[8].b").json() == {"name": "m[8].b", **whole["steps"]["m[8].b"]}
    for name in ("m[9]", "m[08]", "m[-1]", "m.a", "m[1]x", "last[0]", "m[1].", "%00"):
        assert api.get(f"{route}/steps/{name}").status_code == 404
        assert api.get(f"{route}/steps?cursor={name}").status_code == 422


def test_a_long_history_is_read_only_on_request(run_of, api_as, visit, settings):
    run = run_of({"a": {"tool": "echo"}}, {"n": 0, "text": DOCUMENT})
    api, pages, route = api_as("operator"), visit("operator"), f"/runs/{run.id}"
    reads = []
    for n in range(1, 7):
        with read_meter() as read:
            body = {"node": "a", "output": {"n": n, "text": DOCUMENT}}
            step = api.post(f"{route}/rerun", json=body).json()["steps"]["a"]
            execute_batch()
            pages.get(f"{route}/")
            page = pages.get(f"{route}/?step=a").text
        reads.append(read)
    assert (step["history_count"], step["history"]) == (6, None)
    assert reads[-1].characters - reads[1].characters < 5000 > reads[-1].sent - reads[1].sent

    settings.TOOLSNODE_MAX_PAGE_BYTES = 6 * len(DOCUMENT)
    parts = [reply.json()["items"] for reply in pages_of(api, f"{route}/steps/a/history")]
    assert [[each["output"]["n"] for each in part] for part in parts] == [[0, 1], [2], [3], [4], [5]]
    downloaded = json.loads(pages.get(f"{route}/download/").getvalue())["steps"]["a"]["history"]
    assert downloaded == [each for part in parts for each in part]

    changes = []
    while link := re.search('id="history-older"[^>]* href="(.*?)"', page):
        page = pages.get(f"{route}/{html.unescape(link[1])}").text
        changes += re.findall(
            r"<del[^>]*>(\d)</del>.*?<ins[^>]*>(\d)</ins>", page.split('id="step-history"')[1], re.S
        )
    assert changes == [(str(n - 1), str(n)) for n in range(6, 0, -1)]


def test_lists_end_at_a_size_before_they_load_what_does_not_fit(run_of, api_as, settings):
    asks = ASKS | {"map": "{{ range(9) }}", "input": {}, "needs": ["first"]}
    runs = [run_of({"first": {"tool": "echo"}, "m": asks}, {"text": DOCUMENT}) for _ in range(5)]
    api = api_as("viewer")
    settings.TOOLSNODE_MAX_PAGE_BYTES = int(2.5 * len(DOCUMENT))

    with read_meter() as read:
        parts = [reply.json()["items"] for reply in pages_of(api, "/runs")]
    assert [[run["id"] for run in part] for part in parts] == [
        [str(run.id) for run in runs[::-1][start : start + 2]] for start in (0, 2, 4)
    ]
    assert read.characters < 6 * len(DOCUMENT)

    parts = [reply.json()["items"] for reply in pages_of(api, "/tasks", run=str(runs[0].id))]
    assert [len(part) for part in parts] == [2, 2, 2, 2, 1]
    assert {task["node"] for part in parts for task in part} == {f"m[{n}]" for n in range(9)}
    assert parts[-1][0]["upstream"] == {"first": {"text": DOCUMENT}}

    settings.TOOLSNODE_MAX_PAGE_BYTES = 1
    assert [len(reply.json()["items"]) for reply in pages_of(api, "/runs")] == [1] * 5


def test_the_history_of_decisions_and_its_export_load_a_few_large_ones_at_a_time(
    run_of, api_as, users, settings
):
    run = run_of({"m": ASKS | {"map": "{{ range(5) }}", "input": {"text": DOCUMENT[:40_000]}}})
    api, user = api_as("operator"), users["operator"]
    tasks = [task["id"] for task in api.tasks(str(run.id))]
    for task in tasks:
        api.decide(task)
    settings.TOOLSNODE_MAX_PAGE_BYTES = 300_000

    pages = [read_history(user, mine=False)]
    while cursor := pages[-1].next:
        pages.append(read_history(user, mine=False, cursor=str(cursor)))
    assert [len(page.items) for page in pages] == [2, 2, 1]
    assert [each.task_id for page in pages for each in page.items] == tasks[::-1]

    rows = export_rows(user)
    with read_meter() as read:
        first = next(rows)
    assert read.characters < 300_000
    assert [row["task"] for row in (first, *rows)] == tasks


def test_the_results_of_a_bulk_retry_load_only_the_start_of_each_input(run_of, visit):
    run, client = run_of({"a": {"tool": "probe", "config": {"fail": 1}}}, {"text": DOCUMENT}), visit("admin")
    results = client.post("/runs/retry/", {"run": run.id}).url
    with read_meter() as read:
        assert "lorem ipsum" in client.get(results).text
    assert read.characters < len(DOCUMENT) / 10
