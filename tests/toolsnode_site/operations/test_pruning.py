import json
from datetime import timedelta
from io import StringIO

import pytest
from django.apps import apps
from django.contrib.sessions.models import Session
from django.core.management import CommandError, call_command
from django.utils import timezone

from engine.actors import SYSTEM
from engine.models import Run, Step
from engine.runner import execute_batch
from engine.transitions import pruning, rerun_step, start_runs
from tests.support.flush import close_runner_context
from toolsnode_site.operations.housekeeping import prune_by_settings

LONG_AGO = timezone.now() - timedelta(days=31)


@pytest.fixture
def api(transactional_db, api_as, probe):
    api = api_as("admin")
    api.publish("{name: plain, nodes: {work: {tool: probe}}}")
    api.publish("{name: ask, nodes: {work: {tool: probe, config: {pause: true}}}}")
    return api


def old_runs(count):
    ids = start_runs("plain", [{}] * count, user=SYSTEM)
    execute_batch()
    Run.objects.filter(id__in=ids).update(created_at=LONG_AGO, finished_at=LONG_AGO)
    return ids


def prune(*arguments):
    call_command("prune", *arguments, stdout=(output := StringIO()))
    return json.loads(output.getvalue())["runs"]


def other_counts():
    of_runs = (Run, Step, apps.get_model("review.RunText"))
    others = (model for model in apps.get_models() if model._meta.managed and model not in of_runs)
    return {model: model.objects.count() for model in others}


def test_old_ended_runs_go_and_what_people_did_stays(api, client, users, monkeypatch):
    monkeypatch.setattr(pruning, "_PAGE", 3)
    monkeypatch.setattr(pruning, "_ROWS_A_TRANSACTION", 4)
    decided, waiting, ended_lately = api.start("ask"), api.start("ask"), api.start("plain")
    execute_batch()
    task = api.decide(api.tasks(decided)[0], comment="Looks right")
    old_runs(7)
    Run.objects.update(created_at=LONG_AGO)
    Run.objects.filter(id=decided["id"]).update(finished_at=LONG_AGO)
    close_runner_context()  # Otherwise it could save its metrics between the two counts.
    before = other_counts()

    assert (prune("--days=32"), prune("--days=30", "--dry-run"), Run.objects.count()) == (0, 8, 10)
    assert prune("--days=30") == 8
    kept = {waiting["id"], ended_lately["id"]}
    assert {str(run.id) for run in Run.objects.all()} == {str(s.run_id) for s in Step.objects.all()} == kept
    assert other_counts() == before
    assert api.get(f"/tasks/{task['id']}").json()["status"] == "decided"
    client.force_login(users["admin"])
    assert "Looks right" in client.get(f"/inbox/{task['id']}/").text
    assert api.post(f"/runs/{decided['id']}/rerun", json={"node": "work"}).status_code == 404


def test_a_run_that_is_rerun_after_it_was_chosen_is_kept_whole(api, monkeypatch):
    revived, _ = old_runs(2)
    chunks = pruning._chunks

    def rerun_first(run_ids):
        rerun_step(revived, "work", user=SYSTEM)
        return chunks(run_ids)

    monkeypatch.setattr(pruning, "_chunks", rerun_first)
    assert prune("--days=30") == 1
    execute_batch()
    assert api.run(str(revived))["steps"]["work"]["status"] == "succeeded"


def test_the_chore_clears_sessions_and_prunes_runs_only_if_asked(api, settings):
    old_runs(1)
    for key, days in (("expired", -1), ("live", 1)):
        Session.objects.create(session_key=key, expire_date=timezone.now() + timedelta(days=days))
    prune_by_settings()
    assert (Session.objects.get().pk, Run.objects.count()) == ("live", 1)
    with pytest.raises(CommandError, match="--days N"):
        prune()
    settings.TOOLSNODE_KEEP_RUNS_DAYS = 30
    prune_by_settings()
    assert not Run.objects.exists()


def test_a_server_prunes_by_itself(deploy):
    site = deploy(start=False, env={"TOOLSNODE_KEEP_RUNS_DAYS": 30})
    site.cli("flow", "import", "-", stdin="{name: plain, nodes: {work: {tool: probe}}}")
    site.cli("run", "plain", "--input", "{}", "--wait")
    site.cli("shell", "-c", "Run.objects.update(finished_at='2020-01-01T00:00Z')")
    site.start()
    site.server.wait_until(lambda: "Pruned 1 run" in site.server.output)
    assert site.api("admin").get("/runs").json()["items"] == []
