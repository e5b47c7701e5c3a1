import pytest
from django.core.management import call_command
from django.db import DatabaseError, connection, transaction

from engine import audit_log
from engine.actors import SYSTEM
from engine.models import AuditEntry, Run
from review.tasks.queues import ensure_queues
from tests.review.flows import pausing_flow
from tests.support.admin_forms import save_form
from tests.support.waiting import until
from toolsnode_site.accounts.changes import add_user

LOG = "/admin/engine/auditentry/"


def logged(*fields, **filters):
    entries = AuditEntry.objects.exclude(event="token.created")  # The tests' own clients make tokens.
    return list(entries.filter(**filters).order_by("id").values_list(*fields))


def test_a_runs_story_is_kept_after_the_run_is_gone(pause, api_as, work, sign_in):
    task, operator = pause(), api_as("operator")
    run = task["run"]
    api_as("reviewer").decide(task, comment="fine\0")
    assert api_as("reviewer").post(f"/tasks/{task['id']}/decision", {"action": "accept"}).status_code == 409
    work()
    operator.post(f"/runs/{run}/rerun", {"node": "judge", "dry_run": True})
    operator.ask_rerun(run, "judge", confirm_effects=True)
    for _ in range(2):
        sign_in("admin").post(f"/runs/{run}/cancel/")
    Run.objects.all().delete()
    assert logged("event", "actor", "flow", "subject") == [
        ("flow.published", "admin", "flow0", "version 1"),
        ("task.decided", "reviewer", "flow0", f"task {task['id']}"),
        ("run.rerun", "operator", "flow0", "judge"),
        ("run.cancelled", "admin", "flow0", ""),
    ]
    assert AuditEntry.objects.get(event="task.decided", run=run).details["comment"] == "fine\0"


def test_assigning_and_undoing_are_logged_but_claims_and_refusals_are_not(pause, hold, api_as):
    task, operator, reviewer = f"/tasks/{pause()['id']}", api_as("operator"), api_as("reviewer")
    for name in ("viewer", "reviewer"):
        operator.post(f"{task}/assign", {"user": name})
    for step in ("claim", "release", "claim", "release", "decision", "undo", "undo"):
        reviewer.post(f"{task}/{step}", {"action": "accept"})
    where = {"step": "judge", "queue": "default"}
    assert logged("event", "actor", "details", event__startswith="task.") == [
        ("task.assigned", "operator", where | {"to": "reviewer"}),
        ("task.unassigned", "reviewer", where | {"was": "reviewer"}),
        ("task.undone", "reviewer", where),
    ]


def test_a_deadlines_decision_is_credited_to_it(admin, work):
    admin.start(admin.publish(pausing_flow("late", review={"deadline": 0.05, "on_deadline": "accept"})))
    [(actor, details)] = until(lambda: (work(), logged("actor", "details", event="task.decided"))[1])
    assert (actor, details["by_deadline"], details["action"]) == ("", True, "accept")


def test_a_change_that_cannot_be_logged_does_not_happen(pause, monkeypatch):
    from engine.transitions import cancel_run

    task = pause()
    monkeypatch.setattr(AuditEntry, "save", lambda entry: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        cancel_run(task["run"], user=SYSTEM)
    assert Run.objects.get().status == "waiting"


def test_the_database_refuses_to_change_the_log(db):
    audit_log.record("run.cancelled", SYSTEM)
    statements = ["UPDATE engine_auditentry SET actor = 'x'", "DELETE FROM engine_auditentry"]
    replace = "REPLACE INTO engine_auditentry SELECT * FROM engine_auditentry"
    for sql in [*statements, replace if connection.vendor == "sqlite" else "TRUNCATE engine_auditentry"]:
        with pytest.raises(DatabaseError, match="append-only"), transaction.atomic():
            connection.cursor().execute(sql)
    assert logged("actor") == [("",)]


def test_role_changes_are_logged_from_the_admin_and_the_command_line(sign_in, users):
    ensure_queues(["default"])
    user, client = add_user("second", "viewer", None), sign_in("admin")
    call_command("createsuperuser", username="root", email="", interactive=False, verbosity=0)
    page, form = f"/admin/toolsnode_site/user/{user.pk}", {"username": "second", "is_active": "on"}
    for _ in range(2):
        assert save_form(client, f"{page}/change/", form | {"role": "reviewer"}).status_code == 302
    queue = {"members": [user.pk, users["reviewer"].pk]}
    assert save_form(client, "/admin/review/queue/default/change/", queue).status_code == 302
    assert client.post(f"{page}/delete/", {"post": "yes"}).status_code == 302
    assert logged("event", "actor", "subject", "details") == [
        ("user.added", "", "second", {"role": "viewer"}),
        ("user.added", "", "root", {"role": "admin"}),
        ("user.changed", "admin", "second", {"role": {"from": "viewer", "to": "reviewer"}}),
        ("user.changed", "admin", "second", {"queues": {"from": [], "to": ["default"]}}),
        ("user.deleted", "admin", "second", {"role": "reviewer", "queues": ["default"]}),
    ]


def test_the_page_filters_and_pages_for_admins_alone(sign_in):
    AuditEntry.objects.bulk_create(
        audit_log.entry("flow.published", SYSTEM, flow=f"f{n % 2}", note="<b>") for n in range(250)
    )
    client = sign_in("admin")
    first = client.get(LOG, {"flow": "f1", "until": "2999-01-01"})
    rest = client.get(LOG, {"flow": "f1", "before": first.context["older"]})
    assert (len(first.context["rows"]), len(rest.context["rows"]), rest.context["older"]) == (100, 25, [])
    assert "&lt;b&gt;" in first.text and "<b>" not in first.text
    for query in ({"until": "2001-01-01"}, {"run": "x"}, {"actor": "\0"}, {"before": "9" * 30}):
        assert client.get(LOG, query).context["rows"] == []
    assert sign_in("operator").get(LOG).status_code == 302
