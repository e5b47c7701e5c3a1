import re
import time
from datetime import UTC, datetime
from uuid import UUID

import pytest
from django.db import connection
from django.template import Context, Template
from django.test.utils import CaptureQueriesContext

from engine.actors import SYSTEM
from engine.metrics import snapshots
from engine.metrics.store import add_tallies, empty_tally
from engine.models import MeterReading, Run, Step
from engine.runs import RunView
from engine.runs.timeline import MOST_ITEMS, Timeline
from engine.transitions import start_runs
from engine.web.charts import ColumnSeries, LineSeries, Point
from review.models import Task
from toolsnode_site.operations import overview

FAILS = {"a": {"tool": "probe", "config": {"fail": True}}}
PAUSES = {"a": {"tool": "echo", "review": {"when": True, "queue": "legal"}}}


def test_the_timeline_shows_overlap_and_shortens_a_long_wait_for_a_person(run_of):
    run = run_of({"a": {"tool": "echo"}, "b": {"tool": "echo"}, "c": {"tool": "echo", "needs": ["a", "b"]}})
    asked = {"pause": {"at": 1004, "reason": "rule"}, "decision": {"at": 4604}}
    for name, start, end, notes in (
        ("a", 1000, 1002, None),
        ("b", 1001, 4604, asked),
        ("c", 4604, 4606, None),
    ):
        Step.objects.filter(name=name).update(started_at=start, finished_at=end, notes=notes)
    run.created_at, run.finished_at = (datetime.fromtimestamp(at, UTC) for at in (1000, 4606))

    timeline = Timeline(RunView(run, user=SYSTEM))

    assert (timeline.seconds, timeline.waited, timeline.at_once) == (3606, 3600, 2)
    a, b, c = timeline.rows
    assert (b.seconds, b.waited) == (3, 3600)
    ninths = [[round(9 * end) for end in spans[0]] for spans in (a.work, b.work, b.waits, c.work)]
    assert ninths == [[0, 2], [1, 4], [4, 7], [7, 9]]
    assert timeline.shortened == b.waits


def test_a_map_of_10000_items_has_a_few_rows_with_its_slowest_item_among_them(run_of, visit):
    run = run_of({"m": {"tool": "echo", "map": "{{ range(10000) }}", "input": {}, "concurrency": 500}})
    Step.objects.filter(name="m[7777]").update(finished_at=time.time() + 3600)
    page = visit("viewer").get(f"/runs/{run.id}/")
    names = [row.step.name for row in page.context["timeline"].rows]
    assert len(names) == 1 + MOST_ITEMS and "m[7777]" in names
    assert "10,000 items" in page.text and len(page.content) < 100_000


def test_the_home_page_counts_within_its_windows_and_caps(run_of, visit, monkeypatch):
    old, _ = run_of(FAILS, name="broken"), run_of(FAILS, name="broken")
    Step.objects.filter(run=old).delete()
    Run.objects.filter(id=old.id).update(id=UUID(int=old.id.int - (2 * 86_400_000 << 80)))
    paused = run_of(PAUSES)
    monkeypatch.setattr(overview, "RUN_CAP", 3)
    start_runs("example", [{}] * 5, user=SYSTEM)
    viewer = visit("viewer")

    page = viewer.get("/")

    states = {each.name: (each.count, each.capped) for each in page.context["states"] if each.count}
    assert states == {"queued": (3, True), "waiting": (1, False), "failed": (1, False)}
    assert [(each.name, each.count) for each in page.context["failing_flows"]] == [("broken", 1)]
    (queue,) = page.context["queues"]
    assert (queue.name, queue.count, queue.since) == ("legal", 1, paused.tasks.get().created_at)
    assert "Runs are queued, but no worker is alive." in page.text
    with CaptureQueriesContext(connection) as queries:
        overview.overview(SYSTEM)
    for model in (Run, Task):
        reads = [each["sql"] for each in queries if f'FROM "{model._meta.db_table}"' in each["sql"]]
        assert reads
        assert [sql for sql in reads if "LIMIT" not in sql] == []
    assert visit("reviewer").get("/").url == "/inbox/"


def test_throughput_and_slow_nodes_are_those_of_the_last_hour(transactional_db, monkeypatch):
    def minute(number, outcome, calls, seconds):
        monkeypatch.setattr(snapshots, "_minute", lambda: number)
        snapshots.take_snapshot()
        add_tallies({("f", "a", "echo", outcome): [calls, *empty_tally()[1:-1], seconds]})

    minute(10, "succeeded", 1000, 9000)
    minute(100, "succeeded", 3, 1)
    minute(100, "failed", 1, 1)
    minute(102, "succeeded", 4, 2)

    hour = snapshots.last_hour()
    busy = {at: calls for at, calls in hour.outcomes.items() if calls}
    assert busy == {100: {"succeeded": 3, "failed": 1}, 102: {"succeeded": 4}}
    assert [(node.attempts, node.failed, node.mean) for node in hour.nodes] == [(8, 1, 0.5)]
    assert MeterReading.objects.count() == 2


def draw(tag, **context):
    return Template(f"{{% load charts %}}{{% {tag} %}}").render(Context(context))


def test_columns_stack_to_scale_and_their_figures_are_also_text():
    layers = [ColumnSeries("<b>", [1, 0]), ColumnSeries("two", [3, 0])]
    chart = draw("column_chart 'Calls' labels layers", labels=["Mon", "Tue"], layers=layers)
    bars = re.findall(r'<rect [^>]*y="(\S+)" width="\S+" height="(\S+)"', chart)
    assert bars == [("75.00%", "25.00%"), ("0.00%", "75.00%")]
    assert '<th scope="row">Mon</th><td class="number">1</td>' in chart and "<b>" not in chart


def test_a_line_has_its_band_and_a_reference_no_dots():
    lines = [
        LineSeries("Right", [Point(0.5, 0.4, (0.3, 0.5)), Point(1, 0.9, (0.8, 1))]),
        LineSeries("Ideal", [Point(0, 0), Point(1, 1)], dashed=True),
    ]
    chart = draw("line_chart 'Reliability' lines x='share' y='share'", lines=lines)
    assert '<polygon points="50.00,50.00 100.00,0.00 100.00,20.00 50.00,70.00"/>' in chart
    assert chart.count("<circle") == 2 and "40% (30%\u201350%)" in chart


@pytest.mark.parametrize("points", [[], [Point(3, 0)], [Point(3, -2.5, label="May")], [Point(1e9, 1e-9)]])
def test_a_line_of_one_point_or_none_stays_inside_the_chart(points):
    places = re.findall(r'c[xy]="(\S+)%"', draw("line_chart 'T' lines", lines=[LineSeries("a", points)]))
    assert len(places) == 2 * len(points) and all(0 <= float(place) <= 100 for place in places)
