import random
import re
import uuid

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from engine.core.definition.sections import Review
from engine.core.states import Action, Reason
from engine.flows.versions import check_flow
from engine.hooks.review import ClosedStep, PausedStep
from engine.models import Flow, FlowVersion, Run
from review.engine_hooks import TaskParticipant
from review.models import Decision, Task, TaskStatus
from review.tasks.claims import claim_next
from review.tasks.listing import list_tasks, open_counts
from review.tasks.queues import join_queues
from review.web.inbox import read_inbox
from tests.review.flows import pausing_flow


@pytest.fixture
def paused(db):
    """Makes a paused step, as a commit describes it."""
    flow = Flow.objects.create(name="flow")
    version = FlowVersion.objects.create(flow=flow, number=1, definition={})
    run = Run.objects.create(id=uuid.uuid4(), flow=flow, version=version, input={}, created_at=timezone.now())
    plan = check_flow("{name: flow, nodes: {each: {tool: echo, map: []}}}")

    def paused(step, *, queue="default", priority=0, deadline=None):
        values = {
            "prompt": "",
            "input": {"text": "x" * 500},
            "output": None,
            "confidence": None,
            "error": None,
        }
        question = {
            "run_id": run.id,
            "flow_id": flow.pk,
            "step": f"each[{step}]",
            "ticket": 1,
            "reason": Reason.RULE,
            "plan": plan,
            "run_input": {},
            "upstream": {},
        }
        return PausedStep(
            **question, **values, queue=queue, deadline=deadline, policy=Review(), priority=priority
        )

    return paused


def closed(step, action=None):
    return ClosedStep(run_id=step.run_id, step=step.step, ticket=step.ticket, deadline_action=action)


def walk(user, **filters):
    cursor, steps = None, []
    while True:
        page = list_tasks(user, cursor=cursor, limit=7, **filters)
        steps += [task.step for task in page.items]
        if not (cursor := page.next):
            return steps


def test_pages_follow_priority_then_deadline_then_age(paused, users):
    pick = random.Random(1).choice
    priorities, deadlines = [-1_000_000, 0, 0, 1, 1_000_000], [None, None, 1.8e9, 1.8e9 + 0.01, 2.1e9]
    steps = [
        paused(n, queue=pick("abc"), priority=pick(priorities), deadline=pick(deadlines)) for n in range(90)
    ]
    TaskParticipant().open_tasks(steps)
    join_queues(users["reviewer"], ["a", "b"])
    ordered = sorted(steps, key=lambda each: (-each.priority, each.deadline or 1e99))
    theirs = [each.step for each in ordered if each.queue != "c"]

    assert walk(users["viewer"]) == [each.step for each in ordered]
    assert walk(users["reviewer"]) == theirs
    assert [claim_next(users["reviewer"]).step for _ in theirs] == theirs

    TaskParticipant().close_tasks([closed(each) for each in steps])
    assert walk(users["viewer"], status=TaskStatus.CLOSED) == [each.step for each in reversed(steps)]


def test_the_desk_writes_many_tasks_in_a_few_queries(paused, django_assert_max_num_queries):
    steps = [paused(n, queue=f"queue{n % 3}") for n in range(30)]
    with django_assert_max_num_queries(5):
        TaskParticipant().open_tasks(steps)
    with django_assert_max_num_queries(6):
        TaskParticipant().close_tasks(
            [closed(each, Action.REJECT if n % 2 else None) for n, each in enumerate(steps)]
        )

    assert Task.objects.filter(status="closed").count() == Decision.objects.count() == 15


def test_a_question_that_comes_again_is_the_same_task(paused):
    TaskParticipant().open_tasks([paused("a")])
    first = Task.objects.get()
    TaskParticipant().close_tasks([closed(paused("a"))])
    TaskParticipant().open_tasks([paused("a", queue="other")])

    assert list(Task.objects.values_list("id", "status", "queue")) == [(first.pk, "open", "other")]


def test_the_inbox_seeks_in_indexes_and_loads_no_big_value(paused, users):
    steps = [paused(n, queue="ab"[n % 2]) for n in range(2300)]
    TaskParticipant().open_tasks(steps)
    TaskParticipant().close_tasks([closed(each) for each in steps[:100]])
    join_queues(users["reviewer"], ["a", "b"])
    sqlite = connection.vendor == "sqlite"
    if not sqlite:
        # On so small a table the planner may fairly scan; this asks whether it has to.
        connection.cursor().execute("SET LOCAL enable_seqscan = off; SET LOCAL enable_sort = off")

    with CaptureQueriesContext(connection) as queries:
        for user in (users["operator"], users["reviewer"]):
            read_inbox(user, cursor=read_inbox(user).page.next)
    assert open_counts(["a"]) == {"a": 1000}
    for query in (each for each in queries if "review_task" in each["sql"]):
        assert '"review_task"."input"' not in query["sql"]
        with connection.cursor() as cursor:
            cursor.execute(f"EXPLAIN {'QUERY PLAN' if sqlite else ''} {query['sql']}")
            plan = [row[-1] for row in cursor.fetchall()]
        assert not re.search(r"Seq Scan on review_task|Sort Key: \w+\.rank|TEMP B-TREE", "\n".join(plan))


def test_queries_do_not_grow_with_the_page(admin, work, sign_in):
    flow, pages, counts = admin.publish(pausing_flow("many")), sign_in("reviewer"), []
    for runs in (2, 20):
        admin.post(f"/flows/{flow}/runs/bulk", json={"inputs": [{}] * runs})
        work()
        for task in admin.tasks()[: runs // 2]:
            admin.decide(task)
        admin.post("/tasks/next")
        with CaptureQueriesContext(connection) as queries:
            assert admin.tasks() and admin.tasks(status="decided")
            pages.get("/inbox/")
        counts.append(len(queries))

    assert counts[0] == counts[1]


@pytest.mark.parametrize("query", [{"cursor": "x"}, {"queue": "a\0"}, {"status": "new"}, {"limit": 1001}])
def test_a_bad_filter_is_named(api_as, query):
    reply = api_as("viewer").get("/tasks", query)
    assert (reply.status_code, reply.json()["detail"][0]["path"]) == (422, *query)
