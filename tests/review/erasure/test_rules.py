import io
import json
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from uuid import UUID, uuid4

import pytest
from django.core.exceptions import ImproperlyConfigured
from django.core.management import call_command
from django.db import DatabaseError, connection, connections, transaction
from django.utils import timezone

from engine.actors import SYSTEM
from engine.attachments import removal, upload
from engine.attachments.storage_errors import StorageUnavailable
from engine.core.errors import Conflict, Forbidden, NotFound
from engine.erasure.secret_check import check_erasure_secret
from engine.events.expiry import remove_expired_events
from engine.models import AuditEntry, Event, Run, Upload
from engine.sql.audit_log_guard import blank_details
from engine.transitions import rerun_step
from engine.transitions.pruning import prune_runs
from engine.uploads import jobs, receiving, starting
from engine.uploads.repeats import AlreadyStarted
from review.erasure import erase, erasing
from review.models import Decision, Task
from tests.support.accounts import create_token
from toolsnode_site.web.api.starts import StartRequest, Starts

WHO = "{{ input.who }}"
ECHO = {"say": {"tool": "echo"}}
CHECK = {"check": {"tool": "echo", "review": {"when": "{{ true }}"}}}
PAID = {"paid": {"tool": "event", "config": {"name": "payment"}, "input": {"key": "order"}}}


def erased(target, **options):
    return erase(target, user=SYSTEM, **options).as_json()


def prune():
    return prune_runs(timezone.now() + timedelta(minutes=1))


@pytest.mark.parametrize("is_pruned", [False, True])
def test_the_bytes_tasks_and_decisions_go_even_if_the_run_was_pruned(site, users, storage, is_pruned):
    run = site.run(
        CHECK, {"who": 42, "file": upload(users["admin"], b"bytes", "a.txt").reference}, subject=WHO
    )
    site.decide(run, "check")
    assert not is_pruned or prune() == 1
    assert erased("42").items() >= {"runs": [run["id"]], "tasks": 1, "decisions": 1, "attachments": 1}.items()
    assert (storage.files(), Task.objects.count(), Decision.objects.count()) == ([], 0, 0)
    assert site.api.get(f"/runs/{run['id']}").status_code == 404
    assert erased("42")["runs"] == erased(UUID(run["id"]))["runs"] == []


def test_one_unfinished_run_stops_the_whole_erasure(site):
    site.run(ECHO, {"who": "ann"}, subject=WHO)
    run = site.run(CHECK, {"who": "ann"}, subject=WHO)
    with pytest.raises(Conflict, match=f"{run['id']}: It has not ended"):
        erased("ann")
    assert Run.objects.count() == 2
    site.api.post(f"/runs/{run['id']}/cancel")
    assert len(erased("ann")["runs"]) == 2


def test_an_unknown_outcome_must_be_settled_first(site):
    run = site.run({"pay": {"tool": "probe_once", "config": {"doubt": 1}}})
    site.api.post(f"/runs/{run['id']}/cancel")
    with pytest.raises(Conflict, match="outcome of one of its steps is unknown"):
        erased(UUID(run["id"]))
    site.decide(run, "pay", "reject")
    assert erased(UUID(run["id"]))["tasks"] == 1


def test_a_mistyped_id_erases_nothing_and_only_an_admin_erases(site, users):
    run = UUID(site.settle(site.api.start(site.publish(ECHO), idempotency_key="key"))["id"])
    assert erased(UUID(int=run.int + 1))["runs"] == erased(uuid4())["runs"] == erased("\udcff")["runs"] == []
    with pytest.raises(Forbidden, match="may not erase"):
        erase(run, user=users["operator"], dry_run=True)
    assert not AuditEntry.objects.filter(event="run.erased").exists()


def test_an_erased_key_starts_no_second_payment(site, probe, users):
    site.publish({"pay": {"tool": "probe_once"}})
    body = {"input": {"who": "ann"}, "idempotency_key": "ann-1"}
    bulk = {"inputs": [{"who": "bo"}, {"who": "ann"}], "idempotency_key": "ann-2"}
    ids = site.api.post("/flows/flow/runs/bulk", json=bulk).json()["ids"]
    for run in (site.settle(site.api.start("flow", **body))["id"], *reversed(ids)):
        erased(UUID(run))
    quick = StartRequest("flow", create_token(users["operator"]), json.dumps(body).encode())
    assert Starts().start([quick]) == [None]
    again = site.api.post("/flows/flow/runs", json=body)
    assert again.status_code == 409 and "erased" in again.text
    assert site.api.post("/flows/flow/runs", json=body | {"input": {}}).status_code == 422
    assert site.api.post("/flows/flow/runs/bulk", json=bulk).json()["ids"] == ids
    assert (Run.objects.count(), probe.count("pay")) == (0, 3)


def test_an_erased_file_is_still_known_as_started(site):
    def start(text):
        file = receiving.receive("flow", io.BytesIO(text), "rows.csv", user=SYSTEM)
        jobs.advance_due()
        starting.confirm(file.id, Upload.objects.get(id=file.id).revision, user=SYSTEM)
        jobs.advance_due()

    site.publish(ECHO, subject=WHO)
    start(b"who\nann\nbo\n")
    site.settle(str(Run.objects.first().id))
    assert erased("bo")["files"] == erased("ann")["files"] == 1
    with pytest.raises(AlreadyStarted, match=r"as \(erased\) on"):
        start(b"who\nbo\nann\n")


def test_a_shared_event_stays_until_its_last_run_goes_and_its_id_cannot_come_again(site, post, settings):
    runs = [site.run(PAID, {"who": who}, subject=WHO) for who in ("ann", "bo")]
    post("order", {"sum": 5}, id="once")
    site.settle(runs[0])
    assert erased("ann").items() >= {"events": 0, "kept_events": 1}.items()
    assert AuditEntry.objects.get(event="event.posted").details["key"] == "order"
    post("order-2")
    assert erased("bo").items() >= {"events": 1, "kept_events": 0}.items()
    keys = [each.details["key"] for each in AuditEntry.objects.filter(event="event.posted").order_by("id")]
    assert keys == ["(erased)", "order-2"]
    settings.TOOLSNODE_KEEP_EVENTS_DAYS = 0
    remove_expired_events()
    waiting = site.run(PAID, {"who": "cy"}, subject=WHO)
    assert site.api.post("/events", json={"name": "payment", "key": "order", "id": "once"}).status_code == 200
    assert (site.settle(waiting)["status"], Event.objects.count()) == ("running", 1)


@pytest.mark.parametrize("storage", ["folder"], indirect=True)
def test_an_attachment_stays_while_another_subjects_run_holds_it(site, users, storage):
    file = upload(users["admin"], b"terms", "terms.txt").reference
    for who in ("ann", "bo"):
        site.run(ECHO, {"who": who, "file": file}, subject=WHO)
    assert erased("ann")["kept_attachments"] == [file["attachment"]]
    assert storage.path(file["attachment"]).read_bytes() == b"terms"
    prune()
    assert (erased("bo")["attachments"], storage.files()) == (1, [])


@pytest.mark.parametrize("storage", ["folder"], indirect=True)
def test_an_erasure_that_was_interrupted_is_finished_by_the_next(site, users, storage, monkeypatch):
    def fail(ids):
        raise StorageUnavailable("it is down.")

    for _ in range(3):
        site.run(
            ECHO, {"who": "ann", "file": upload(users["admin"], b"bytes", "a.txt").reference}, subject=WHO
        )
    monkeypatch.setattr(erasing, "RUNS_A_TRANSACTION", 2)
    with monkeypatch.context() as patch, pytest.raises(StorageUnavailable):
        patch.setattr(removal, "_delete_folders", fail)
        erased("ann")
    assert (Run.objects.count(), len(storage.files())) == (1, 3)
    assert len(erased("ann")["runs"]) == 1
    assert (storage.files(), AuditEntry.objects.filter(event="run.erased").count()) == ([], 3)


def test_of_a_rerun_and_an_erasure_at_once_exactly_one_happens(site):
    together = threading.Barrier(2)

    def succeeds(action):
        together.wait()
        try:
            action()
        except (Conflict, NotFound):
            return False
        finally:
            connections.close_all()
        return True

    with ThreadPoolExecutor(2) as pool:
        for _ in range(8):
            run = UUID(site.run(ECHO)["id"])
            rerun = pool.submit(succeeds, lambda run=run: rerun_step(run, "say", user=SYSTEM))
            erasure = pool.submit(succeeds, lambda run=run: erased(run, vacuum=False))
            assert rerun.result() is not erasure.result()
            assert Run.objects.filter(id=run).exists() is rerun.result()


def test_a_rerun_after_the_first_check_still_stops_the_erasure(site, monkeypatch):
    run, lock = UUID(site.run(ECHO)["id"]), erasing.erasure.locked_for_erasure
    monkeypatch.setattr(
        erasing.erasure, "locked_for_erasure", lambda ids: rerun_step(run, "say", user=SYSTEM) and lock(ids)
    )
    with pytest.raises(Conflict, match="has not ended"):
        erased(run)
    assert site.settle(str(run))["status"] == "succeeded"


def test_the_log_allows_no_other_change_than_blanking_what_was_erased(site):
    gone, kept = (site.decide(site.run(CHECK), "check", comment="Fine.")["id"] for _ in range(2))
    erased(UUID(gone))
    blanked, whole = (AuditEntry.objects.filter(event="task.decided", run=each) for each in (gone, kept))
    assert blanked.get().details == whole.get().details | {"comment": "(erased)"}
    for change in (
        lambda: blank_details([whole.get().pk]),
        lambda: blanked.update(actor="(erased)"),
        lambda: blanked.update(subject="task 0"),
        lambda: blanked.update(details=blanked.get().details | {"action": "reject"}),
        blanked.delete,
    ):
        with pytest.raises(DatabaseError, match="append-only"), transaction.atomic():
            change()


def test_a_role_that_may_only_add_to_the_log_can_erase(site):
    if connection.vendor != "postgresql":
        pytest.skip("Only PostgreSQL has roles.")
    run, role = site.decide(site.run(CHECK), "check", comment="Fine."), f"serving_{uuid4().hex}"
    with transaction.atomic(), connection.cursor() as cursor:
        cursor.execute(f"""CREATE ROLE {role}; GRANT ALL ON ALL TABLES IN SCHEMA public TO {role};
            REVOKE UPDATE, DELETE, TRUNCATE ON engine_auditentry FROM {role};
            SET LOCAL SESSION AUTHORIZATION {role}""")
        erased(UUID(run["id"]))
        assert AuditEntry.objects.get(event="task.decided").details["comment"] == "(erased)"
        transaction.set_rollback(True)


def test_a_changed_secret_is_noticed(site, settings):
    erased(UUID(site.settle(site.api.start(site.publish(ECHO), idempotency_key="key"))["id"]))
    check_erasure_secret()
    earlier, settings.SECRET_KEY = settings.SECRET_KEY, "another"
    with pytest.raises(ImproperlyConfigured, match="Set TOOLSNODE_ERASURE_KEY to the earlier"):
        check_erasure_secret()
    settings.TOOLSNODE_ERASURE_KEY = earlier
    check_erasure_secret()
    assert site.api.post("/flows/flow/runs", json={"input": {}, "idempotency_key": "key"}).status_code == 409


def test_the_page_erases_only_the_runs_that_it_previewed(site, sign_in):
    site.run(ECHO, {"who": "<ann>"}, subject=WHO)
    page, form = sign_in("admin"), {"kind": "subject", "value": "<ann>"}
    preview = page.post("/runs/erase/", form)
    assert "Erase 1 run" in preview.text and "<ann>" not in preview.text
    site.run(ECHO, {"who": "<ann>"}, subject=WHO)
    stale = page.post("/runs/erase/", form | {"preview": preview.context["preview"], "confirm": "on"})
    assert stale.status_code == 409
    form["preview"] = page.post("/runs/erase/", form).context["preview"]
    assert "Erase 2 runs" in page.post("/runs/erase/", form).text
    assert Run.objects.count() == 2
    assert "Erased" in page.post("/runs/erase/", form | {"confirm": "on"}).text
    assert Run.objects.count() == 0
    assert "No runs match" in page.post("/runs/erase/", form | {"confirm": "on"}).text
    assert page.post("/runs/erase/", {"kind": "run", "value": "12"}).status_code == 422


@pytest.mark.parametrize("typed", ["Ann@example.com", "ann@example.com ", " ANN@EXAMPLE.COM"])
def test_a_subject_typed_in_another_case_or_with_spaces_is_not_called_erased(site, sign_in, capsys, typed):
    site.run(ECHO, {"who": "ann@example.com"}, subject=WHO)
    call_command("erase", "--subject", typed)
    said = capsys.readouterr().err
    assert "'ann@example.com'" in said and "erased already" not in said
    page = sign_in("admin").post("/runs/erase/", {"kind": "subject", "value": typed}).text
    assert "“ann@example.com”" in page and "erased already" not in page
    assert Run.objects.count() == 1


def test_an_erasure_names_the_other_spelling_that_it_leaves(site, capsys):
    for who in ("ann", "Ann"):
        site.run(ECHO, {"who": who}, subject=WHO)
    call_command("erase", "--subject", "Ann")
    assert "'ann'" in capsys.readouterr().err
    call_command("erase", "--subject", "ann")
    assert (capsys.readouterr().err, Run.objects.count()) == ("", 0)


def test_an_empty_subject_or_a_mistaken_home_is_no_success(deploy):
    site = deploy(seeded=False, start=False)
    for subject, words in (("ann", "TOOLSNODE_HOME"), ("", "The subject is empty")):
        result = site.cli("erase", "--subject", subject, check=False)
        assert (result.returncode, result.stdout, words in result.stderr) == (1, "", True)
