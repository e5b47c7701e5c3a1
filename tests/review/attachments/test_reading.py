"""Who may read an attachment."""

import random
from datetime import timedelta
from functools import partial
from uuid import uuid4

import pytest
from django.db import connection
from django.db.models import F
from django.test.utils import CaptureQueriesContext

from engine.attachments import readable_attachment, readable_attachments
from engine.attachments.removal import remove_unused
from engine.core.errors import NotFound
from engine.core.values import dump
from engine.models import Attachment, Run, Step
from engine.runtime import clock
from engine.sql.attachment_places import one_run_of_each_kind
from engine.transitions.pruning import prune_runs
from review.engine_hooks import QueueAccess
from review.models import Task
from tests.review.attachments.holdings import QUEUE_READERS, RUN_READERS, asks


def reads(field):
    return {"input": {"file": f"{{{{ {field} }}}}"}}


def age_everything(**ago):
    for model in (Attachment, Run, Task):
        model.objects.update(created_at=F("created_at") - timedelta(**ago))


def test_an_upload_is_its_uploaders_alone(file_of, readers):
    assert readers(file_of("reviewer")) == {"reviewer"}
    assert readers(file_of("operator")) == {"operator"}


def test_a_reviewer_reads_what_they_see_of_a_run_and_no_more(file_of, readers, start):
    files = {name: file_of("admin", name) for name in ("early", "mine", "theirs", "unread")}
    nodes = {
        "first": {"tool": "copy_file", **reads("input.early")},
        "mine": asks() | reads("input.mine") | {"needs": ["first"]},
        "lookup": {"tool": "copy_file", **reads("input.theirs")},
        "theirs": asks(queue="elsewhere") | {"needs": ["lookup"], "input": {"n": 1}},
    }
    steps = start(nodes, files)["steps"]
    for reference in (files["early"], files["mine"], steps["first"]["output"]["file"]):
        assert readers(reference) == QUEUE_READERS
    for reference in (files["theirs"], steps["lookup"]["output"]["file"]):
        assert readers(reference) == RUN_READERS | {"outsider"}
    assert readers(files["unread"]) == QUEUE_READERS | {"outsider"}


def test_a_withheld_id_that_stands_in_a_task_as_data_opens_nothing(file_of, readers, start):
    secret = file_of("admin")
    id = secret["attachment"]
    nodes = {
        "mine": asks() | {"input": {"a": id, "b": secret | {"more": 1}, 'c{"attachment': id}},
        "theirs": asks(queue="elsewhere") | reads("input.secret"),
    }
    start(nodes, {"secret": secret})
    assert "reviewer" not in readers(secret)


def test_a_reviewer_reads_what_the_earlier_steps_of_their_own_item_made(file_of, readers, start, admin):
    nodes = {
        "copy": {"tool": "copy_file", **reads("input.file")},
        "ask": asks() | {"needs": ["copy"], "when": "{{ input.ask }}", "input": {"n": 1}},
    }
    admin.publish({"name": "item", "nodes": nodes})
    items = [{"file": file_of("admin"), "ask": ask} for ask in (True, False)]
    steps = start({"each": {"map": "{{ input['items'] }}", "flow": "item"}}, {"items": items})["steps"]
    assert readers(steps["each[0].copy"]["output"]["file"]) == QUEUE_READERS
    assert readers(steps["each[1].copy"]["output"]["file"]) == RUN_READERS


def test_a_file_that_one_run_shows_is_found_among_many_that_withhold_it(
    file_of, readers, start, api_as, work
):
    terms = file_of("admin")
    nodes = {
        "first": asks() | {"input": {"n": 1}},
        "lookup": {"tool": "echo", "needs": ["first"], **reads("input.terms")},
        "second": asks() | {"needs": ["lookup"], "input": {"n": 2}},
        "theirs": asks(queue="elsewhere") | reads("input.terms"),
    }
    oldest, *_ = [start(nodes, {"terms": terms}) for _ in range(22)]
    assert "reviewer" not in readers(terms)
    reviewer = api_as("reviewer")
    reviewer.decide(*reviewer.tasks(oldest))
    work()
    assert reviewer.run(oldest)["input"] == {"terms": terms}
    assert "reviewer" in readers(terms)


@pytest.mark.parametrize("place", ["field", "step", "item"])
def test_an_old_run_that_shows_a_file_is_found_among_any_number_with_the_same_tasks(
    file_of, admin, work, users, place
):
    terms, chance = file_of("admin"), random.Random(1)
    lookup = {"tool": "echo", "input": {"file": {"attachment": "{{ input.id }}"}}}
    ask = asks() | {"needs": ["lookup"], "input": {"n": 1}}
    admin.publish({"name": "item", "nodes": {"lookup": lookup, "ask": ask | {"when": "{{ input.ask }}"}}})
    nodes = {
        "lookup": lookup,
        "mine": ask,
        "each": {"map": "{{ input.rows }}", "flow": "item"},
        "theirs": asks(queue="elsewhere") | reads("input.terms"),
    }
    flow = admin.publish({"name": "files", "nodes": nodes})

    def start(count, extra_rows=(), **fields):
        """Each run has the file in a withheld field, and in items that have no task."""
        for _ in range(count):
            rows = [{"id": terms["attachment"], "ask": False}, {"id": "", "ask": True}] * chance.randint(1, 2)
            rows = chance.sample([*rows, *extra_rows], len(rows) + len(extra_rows))
            admin.start(flow, {"terms": terms, "rows": rows, "id": "", "note": "\0"} | fields)
        work()

    def look():
        with CaptureQueriesContext(connection) as queries:
            found = readable_attachments(users["reviewer"], [terms["attachment"]])
        return bool(found), len(queries)

    start(7)
    assert not look()[0]
    shows = {
        "field": {"unread": terms},
        "step": {"id": terms["attachment"]},
        "item": {"extra_rows": [{"id": terms["attachment"], "ask": True}]},
    }
    start(1, **shows[place])
    start(12)
    found, queries = look()
    start(20)
    assert found
    assert look() == (True, queries)


def test_runs_that_differ_in_the_number_of_an_item_are_alike_unless_it_is_an_agents_turn(file_of, start):
    file = file_of("admin")
    for turn in (0, 4):
        run = start({"ask": asks() | reads("input.file")}, {"file": file})
        Task.objects.filter(run=run["id"]).update(step="work[3][0]")
        Step.objects.filter(run=run["id"], name="ask").update(name=f"work[{turn}]")
    search = partial(one_run_of_each_kind, Run.objects.all(), QueueAccess().task_rows(), dump(file))
    assert (len(search(agents=[])), len(search(agents=["work"]))) == (1, 2)


def test_the_check_makes_as_many_queries_in_a_run_of_any_size(start, users):
    nodes = {
        "ask": asks() | reads("input.files[0]"),
        "theirs": asks(queue="elsewhere") | reads("input.secret"),
    }
    counts = []
    for size in (2, 2500):
        facts = {"name": "a", "type": "text/plain", "size": 0, "created_at": clock.now_datetime()}
        rows = [Attachment(id=uuid4(), uploaded_by=users["admin"], **facts) for _ in range(size + 1)]
        secret, *files = Attachment.objects.bulk_create(rows)
        start(nodes, {"files": [each.reference for each in files], "secret": secret.reference})
        users["reviewer"].has_perm("engine.view_run")
        with CaptureQueriesContext(connection) as own:
            readable_attachment(users["reviewer"], files[0].id)
        with CaptureQueriesContext(connection) as others:
            readable_attachment(users["reviewer"], files[-1].id)
            with pytest.raises(NotFound):
                readable_attachment(users["reviewer"], secret.id)
        counts.append((len(own), len(others)))
    assert counts[0] == counts[1]
    assert counts[0][0] <= 3


def test_a_run_that_paused_weeks_ago_opens_its_file_and_resumes(file_of, readers, start, api_as, work):
    file, unused = file_of("admin"), file_of("admin")
    run = start({"ask": asks(), "read": {"tool": "read_text"} | reads("ask.file")}, {"file": file})
    age_everything(weeks=6)
    assert (prune_runs(clock.now_datetime()), remove_unused()) == (0, 1)
    assert (readers(file), readers(unused)) == (QUEUE_READERS, set())

    reviewer = api_as("reviewer")
    reviewer.decide(reviewer.tasks(run)[0])
    work()
    assert api_as("admin").run(run)["steps"]["read"]["output"] == {"text": "content of a.txt"}


def test_a_task_keeps_its_files_after_its_run_is_pruned(file_of, readers, start, admin, work):
    shown, other, added = file_of("admin"), file_of("admin"), file_of("admin")
    run = start({"ask": asks() | reads("input.shown")}, {"shown": shown, "other": other})
    admin.decide(admin.tasks(run)[0], "edit", output={"file": added})
    work()
    age_everything(weeks=6)
    assert (prune_runs(clock.now_datetime()), remove_unused()) == (1, 1)
    assert [readers(each) for each in (shown, added, other)] == [QUEUE_READERS, QUEUE_READERS, set()]
