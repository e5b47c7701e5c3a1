import io
import random
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from django.db import connection, connections
from django.test.utils import CaptureQueriesContext

from engine.actors import SYSTEM
from engine.core.errors import Conflict
from engine.flows.versions import publish_flow
from engine.models import Run, Upload, UploadBlock
from engine.runner import execute_batch
from engine.tabular import Options
from engine.uploads import checking, jobs, progress, receiving, results, starting


@pytest.fixture(autouse=True)
def small_blocks(transactional_db, monkeypatch):
    monkeypatch.setattr(checking, "BLOCK_ROWS", 4)
    monkeypatch.setattr(receiving, "PIECE_BYTES", 50)
    monkeypatch.setattr(results, "_BATCH", 3)
    schema = {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]}
    publish_flow({"name": "f", "input_schema": schema, "nodes": {"a": {"tool": "echo"}}}, user=SYSTEM)


def checked(cells):
    upload = receiving.receive(
        "f", io.BytesIO("\n".join(["n", *map(str, cells)]).encode()), "rows.csv", user=SYSTEM
    )
    jobs.advance_due()
    return Upload.objects.get(id=upload.id)


def confirmed(cells):
    upload = checked(cells)
    starting.confirm(upload.id, upload.revision, skip_bad_rows=True, user=SYSTEM)
    return Upload.objects.get(id=upload.id)


def started(cells):
    upload = confirmed(cells)
    jobs.advance_due()
    return Upload.objects.get(id=upload.id)


def numbers():
    return [run.input["n"] for run in Run.objects.order_by("id")]


@pytest.mark.parametrize("seed", range(4))
def test_every_row_has_one_result_in_order_wherever_the_bad_ones_fall(seed):
    draw = random.Random(seed)
    cells = [n if n == 9 or draw.random() > seed / 4 else "bad" for n in range(draw.randint(10, 30))]
    records = list(results.records(started(cells)))
    assert [record["line"] for record in records] == list(range(2, len(cells) + 2))
    assert [record["input"]["n"] if record["run"] else "bad" for record in records] == cells


def test_a_block_that_fails_half_way_is_started_once_by_the_next_runner(monkeypatch):
    upload = confirmed(range(10))
    starting.start_block(upload.id)
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(Upload, "save", lambda *_, **__: 1 / 0)
        starting.start_block(upload.id)
    assert numbers() == [0, 1, 2, 3]
    Upload.objects.update(due_at=time.time())
    jobs.advance_due()
    assert numbers() == list(range(10))


def test_hosts_that_confirm_and_start_at_once_start_each_row_once():
    upload = checked(range(30))

    def host(_):
        try:
            starting.confirm(upload.id, upload.revision, user=SYSTEM)
            while starting.start_block(upload.id).stage != "started":
                pass
        finally:
            connections.close_all()

    with ThreadPoolExecutor(4) as hosts:
        list(hosts.map(host, range(4)))
    assert numbers() == list(range(30))


def test_a_check_that_was_overtaken_writes_nothing():
    stale = checked(range(6))
    receiving.read_again(stale, Options(), user=SYSTEM)
    jobs.advance_due()
    with pytest.raises(Conflict):
        checking.check(stale, io.BytesIO(b"n\n7\n"))
    assert [len(block.rows) for block in UploadBlock.objects.order_by("id")] == [4, 2]


def test_progress_counts_a_few_spans_a_tick_and_misses_no_change(monkeypatch):
    monkeypatch.setattr(progress, "SPAN", 2)
    upload, meter = started(range(60)), progress.Progress()
    assert meter.tick(upload) == {"queued": 60}
    with CaptureQueriesContext(connection) as queries:
        meter.tick(upload)
    assert len(queries) <= 4
    assert not progress.is_idle(upload)

    execute_batch()
    assert progress.is_idle(upload)
    assert [meter.tick(upload) for _ in range(3)][-1] == {"succeeded": 60}
    Run.objects.filter(id=upload.run_id(31)).update(status="failed")
    assert [meter.tick(upload) for _ in range(15)][-1] == Counter(succeeded=59, failed=1)


def test_an_output_field_without_a_column_is_kept_under_other():
    upload = started(range(2))
    Run.objects.filter(id=upload.run_id(0)).update(status="succeeded", output={"a": {"n": 0}})
    columns, rows = results.table(upload)
    Run.objects.filter(id=upload.run_id(1)).update(status="succeeded", output={"late": False})
    assert columns == ["line", "status", "input.n", "output.a.n", "error", "run", "reviewed_by", "other"]
    assert [row["other"] for row in rows] == [None, {"output.late": False}]


def test_results_say_who_reviewed_a_row(api_as):
    review = {"when": "{{ output.n > 0 }}", "quorum": 2}
    nodes = {"a": {"tool": "echo", "review": review}, "b": {"tool": "echo"}}
    publish_flow(
        {"name": "f", "input_schema": {"properties": {"n": {"type": "integer"}}}, "nodes": nodes}, user=SYSTEM
    )
    upload, operator, reviewer = started(range(5)), api_as("operator"), api_as("reviewer")
    execute_batch()
    tasks = {task["input"]["n"]: task for task in operator.tasks()}
    for n in (1, 2, 3):
        reviewer.decide(tasks[n])
    for n in (1, 3):
        operator.decide(tasks[n])
    execute_batch()
    api_as("admin").post(f"/runs/{upload.run_id(0)}/rerun", {"node": "b", "output": {"n": 9}})
    operator.post(f"/runs/{upload.run_id(3)}/rerun", {"node": "a"})
    execute_batch()

    # An output given by hand; a quorum; half of one, which is secret; a decision set aside; no answer yet.
    expected = [["admin"], ["operator", "reviewer"], [], [], []]
    assert [record["reviewed_by"] for record in results.records(upload)] == expected
    assert [row["reviewed_by"] for row in results.table(upload)[1]][1:3] == ["operator, reviewer", None]


def test_old_files_go_unless_they_still_have_runs():
    _unstarted, pruned, kept = checked([1]), started([2]), started([3])
    progress.runs_of(pruned).delete()
    assert [record["status"] for record in results.records(pruned)] == ["removed"]
    Upload.objects.update(created_at=kept.created_at - timedelta(days=8))
    fresh = checked([4])
    jobs.remove_old_uploads()
    assert set(Upload.objects.all()) == {kept, fresh}
