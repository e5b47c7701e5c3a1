"""One real object behind every route. All that belongs to the queue `default` carries `MARKER`."""

import io
import json
from contextlib import contextmanager
from uuid import uuid4

import django_rq
from django.contrib.auth.models import Group
from rq import Worker

from engine.actors import SYSTEM
from engine.attachments import upload
from engine.classifier import import_examples
from engine.core.attachments import SCHEMA
from engine.core.scheduling.answers import Answer
from engine.flows.drafts import EditorState, save_draft
from engine.flows.versions import current_version, publish_flow
from engine.models import Callback, ExampleSet, InboundWebhook, Message, Run, Schedule
from engine.models.outbox import Lane
from engine.runner import execute_batch
from engine.runs import RunView
from engine.runs.test_runs import start_test
from engine.transitions import start_runs
from engine.uploads.jobs import advance_if_small
from engine.uploads.receiving import receive
from engine.uploads.starting import confirm
from review.guests.models import GuestLink
from review.guests.tokens import token_of
from review.learning.replays import start_replay
from review.models import Queue, Task
from review.quality import certify
from review.tasks.deciding import decide
from tests.support.documents import receipt_pdf
from toolsnode_site.models import Token

MARKER = "zebrafinch"
INPUT = {"text": MARKER}
CRASHES = {"tool": "probe", "config": {"sleep": "never"}}
ASKS = {"tool": "echo", "review": {"below": 0.5, "prompt": "{{ output.text }}?"}}
FLOWS = {
    "example": {
        "first": {"tool": "echo"},
        "ask": ASKS | {"needs": ["first"], "review": ASKS["review"] | {"reuse": True}},
    },
    "crashing": {"ask": CRASHES | {"review": {"on_error": True}}},
    "failing": {"ask": CRASHES},
    "jury": {"ask": ASKS | {"review": {"below": 0.5, "quorum": 4}}},
    "foreign": {"ask": ASKS | {"review": {"below": 0.5, "queue": "elsewhere"}}},
    "audited": {"ask": {"tool": "echo", "review": {"below": 0.99, "audit": 1}}},
    "sorting": {"ask": {"tool": "classify", "config": {"examples": "post"}, "review": {"audit": 1}}},
    "guest": {"ask": {"tool": "human", "review": {"guest": "guest@example.com", "lead": ["input.file"]}}},
    "unused": {"ask": {"tool": "echo"}},
}


def source(flow):
    takes_file = {"input_schema": {"properties": {"file": SCHEMA}}} if flow == "example" else {}
    return json.dumps({"name": flow, "nodes": FLOWS[flow], **takes_file})


def build(users):
    """The ids that the table's addresses and bodies name."""
    import_examples("post", [(f"{word} {MARKER} {n}", word) for word in ("ok", "spam") for n in "abc"])
    for flow in FLOWS:
        publish_flow(source(flow), user=SYSTEM)
    ids = _tasks(users) | _guest(users) | _files() | _admin_rows(users)
    [ids["failed"]] = start_runs("failing", [INPUT], user=SYSTEM)
    ids["test_run"] = start_test(source("example"), INPUT, user=SYSTEM)
    execute_batch()
    ids["ticket"] = RunView(Run.objects.get(id=ids["test_run"]), user=SYSTEM).steps["ask"].ticket
    ids["certificate"] = certify("audited", "ask", 0.2, user=SYSTEM).pk
    version = current_version("example")
    save_draft(source("example") + "\n", EditorState(version.flow_id, base=version.pk), user=users["admin"])
    ids["replay"] = start_replay("example", "ask", user=SYSTEM).pk
    return {name: str(value) for name, value in ids.items()}


def _paused(flow, *inputs):
    runs = start_runs(flow, list(inputs), user=SYSTEM)
    execute_batch()
    return list(Task.objects.filter(run__in=runs).order_by("run_id"))


def _tasks(users):
    file, unused = (upload(users[name], receipt_pdf(), f"{MARKER}.pdf") for name in ("admin", "reviewer"))
    task, decided = _paused("example", INPUT | {"file": file.reference}, INPUT | {"again": True})
    audits = _paused("audited", *[INPUT | {"confidence": 0.9}] * 20) + _paused("sorting", INPUT)
    for each in (decided, *audits):
        decide(each.pk, Answer("accept", comment=MARKER), user=users["reviewer"])
    [crashed], [held] = _paused("crashing", INPUT), _paused("jury", INPUT)
    _paused("foreign", {"text": "the outsider's own"})
    Queue.objects.filter(name="default").update(undo_seconds=3600, guidelines=MARKER)
    for name in ("admin", "operator", "reviewer"):
        decide(held.pk, Answer("accept"), user=users[name])
    Queue.objects.filter(name="default").update(undo_seconds=0)
    return {
        "attachment": file.id,
        "unused_attachment": unused.id,
        "task": task.pk,
        "run": task.run_id,
        "decided": decided.pk,
        "held": held.pk,
        "crashed_task": crashed.pk,
        "crashed": crashed.run_id,
    }


def _guest(users):
    file = upload(users["admin"], b"for the guest", "a.txt")
    [task] = _paused("guest", INPUT | {"file": file.reference})
    link = GuestLink.objects.get()
    return {
        "guest_task": task.pk,
        "guest_attachment": file.id,
        "link": token_of(link.key),
        "invitation": link.message_id,
    }


def _files():
    files = [
        receive("failing", io.BytesIO(f"text\n{MARKER}\n".encode()), "rows.csv", user=SYSTEM)
        for _ in range(2)
    ]
    for file in files:
        advance_if_small(file.id)
        file.refresh_from_db()
    confirm(files[1].id, files[1].revision, user=SYSTEM)
    advance_if_small(files[1].id)
    return {"file": files[0].id, "revision": files[0].revision, "started_file": files[1].id}


def _admin_rows(users):
    flow = current_version("example").flow
    trigger = {"name": "example", "flow": flow, "user": users["operator"]}
    lane = Lane.objects.create(name="example")
    rows = {
        "flow": current_version("unused").flow,
        "group": Group.objects.create(name="example"),
        "user": users["viewer"],
        "token": Token.objects.create(user=users["viewer"]),
        "queue": Queue.objects.create(name="spare"),
        "exampleset": ExampleSet.objects.get(),
        "message": Message.objects.create(key=uuid4(), lane=lane, body=INPUT, due_at=None),
        "schedule": Schedule.objects.create(cron="0 0 1 1 *", input=INPUT, enabled=False, **trigger),
        "inboundwebhook": InboundWebhook.objects.create(**trigger),
        "callback": Callback.objects.create(flow=flow, address="credential:example", enabled=False),
    }
    return {name: row.pk for name, row in rows.items()}


@contextmanager
def jobs():
    """A worker and a failed job, for one request to django-rq's pages: Redis does not roll back."""
    queue = django_rq.get_queue(commit_mode="auto")
    worker = Worker([queue], name="example", connection=queue.connection)
    worker.register_birth()
    job = queue.create_job("builtins.len", args=[MARKER], job_id="example", status="failed")
    job.save()
    queue.failed_job_registry.add(job, ttl=120)
    yield
    queue.connection.flushdb()
