import json
from datetime import timedelta

import pytest
from django.core.management import call_command
from django.utils import timezone

from engine.actors import SYSTEM
from engine.classifier import import_examples, predict
from engine.classifier.candidates import TrainingSet
from engine.classifier.retention import promote, remove_unused
from engine.models import ExampleSet, TrainedModel
from review.learning import jobs
from review.learning.models import Retraining
from review.learning.retraining import configure, queue_scheduled, request_retraining, retrain_queued
from review.learning.training_labels import decided_texts
from tests.review.learning.team import ROWS, flow

PAGE = "/quality/triage/intent/"


def model_of(run):
    return run["steps"]["intent"]["proposal"]["model"]


def test_a_candidate_learns_from_decisions_and_serves_once_pinned_or_promoted(team):
    team.teach("I forgot my password", "account")
    team.teach("Send the cash back", "Refund.")
    state = team.retrain()
    assert (state["current"], state["retraining"]["model"], state["models"][1]["decisions"]) == (1, 2, 2)
    assert TrainedModel.objects.get(number=2).label_counts == {"account": 1, "delivery": 2, "refund": 3}
    assert predict("help", 2, ["forgot password"])[0]["label"] == "account"
    assert model_of(team.ask("a")) == "help@1"
    assert team.retrain()["retraining"].items() >= {"model": 2, "trained": False}.items()

    team.api.publish(flow({"model": 2}))
    assert model_of(team.ask("a")) == "help@2"
    team.api.publish(flow())
    assert team.api.post("/examples/help/promote", json={"model": 2}).json()["current"] == 2
    assert model_of(team.ask("a")) == "help@2"
    assert "has no model 9. It has: 1, 2" in team.api.put("/flows/triage", json=flow({"model": 9})).text
    assert team.api.post("/examples/help/promote", json={"model": 9}).status_code == 404

    assert not import_examples("help", ROWS).trained
    assert "learned from 2 decisions" in import_examples("help", [*ROWS, ("hi", "refund")]).warning


def test_no_text_that_was_ever_drawn_is_learned(team):
    team.teach("kept", "refund")
    team.teach("drawn later ", "refund")
    team.api.publish(flow(audit=1))
    team.teach("drawn", "refund")
    team.ask("drawn later")
    assert decided_texts("help", 100) == [("kept", "refund")]


def test_one_trainer_works_at_a_time_and_a_dead_ones_job_is_taken_over(team):
    first = request_retraining("help", user=SYSTEM)
    assert request_retraining("help", user=SYSTEM) == first
    dead = jobs._claim(Retraining)
    second = request_retraining("help", user=SYSTEM)
    retrain_queued()
    assert [each.status for each in Retraining.objects.order_by("id")] == ["running", "queued"]

    Retraining.objects.filter(id=first.pk).update(leased_until=timezone.now())
    retrain_queued()
    assert set(Retraining.objects.values_list("id", "status")) == {
        (each.pk, "succeeded") for each in (first, second)
    }
    with pytest.raises(jobs.LeaseLost):
        jobs.finish(dead, error="too late")


def test_a_job_that_keeps_killing_its_worker_is_given_up(team):
    Retraining.objects.filter(id=request_retraining("help", user=SYSTEM).pk).update(tries=3)
    retrain_queued()
    assert "stopped 3 times" in Retraining.objects.get().error


def test_an_import_during_training_leaves_no_model_of_the_old_examples(team, monkeypatch):
    team.teach("new", "refund")
    fit = TrainingSet.fit
    monkeypatch.setattr(TrainingSet, "fit", lambda self: import_examples("help", ROWS[1:]) and fit(self))
    state = team.retrain()
    assert "replaced while" in state["retraining"]["error"]
    assert [each["decisions"] for each in state["models"]] == [0, 0]


def test_a_schedule_queues_one_retraining_a_period(team):
    configure("help", features="tfidf", retrain_hours=2, user=SYSTEM)
    queue_scheduled()
    assert not Retraining.objects.exists()
    TrainedModel.objects.update(trained_at=timezone.now() - timedelta(hours=3))
    for step in (queue_scheduled, queue_scheduled, retrain_queued, queue_scheduled):
        step()
    assert Retraining.objects.get().status == "succeeded"


def test_old_models_go_unless_they_serve_or_a_flow_version_pins_them(team, admin_page):
    for number in range(2, 8):
        import_examples("help", [*ROWS, (f"text {number}", "refund")])
    team.api.publish(flow({"model": 2}))
    team.api.publish(flow())
    promote("help", 3, user=SYSTEM)
    remove_unused()
    assert TrainedModel.objects.count() == 7
    TrainedModel.objects.update(trained_at=timezone.now() - timedelta(days=2))
    remove_unused()
    assert sorted(TrainedModel.objects.values_list("number", flat=True)) == [2, 3, 5, 6, 7]

    address = f"/admin/engine/exampleset/{ExampleSet.objects.get().pk}/delete/"
    assert "triage v2" in admin_page.post(address, {"post": "yes"}).text
    assert ExampleSet.objects.exists()


def test_the_command_retrains_and_promotes(team, capsys):
    team.teach("new", "refund")
    call_command("examples", "retrain", "help")
    assert json.loads(capsys.readouterr().out).items() >= {"version": 2, "decisions": 1}.items()
    call_command("examples", "promote", "help", "2")
    assert ExampleSet.objects.get().current.number == 2


def test_the_panel_retrains_certifies_publishes_and_promotes(team, admin_page):
    team.teach("Send the cash back", "refund")
    team.api.publish(flow(audit=1))
    for number in range(8):
        team.teach(f"cash back {number}", "refund")
    assert "It waits for a worker" in admin_page.post(f"{PAGE}retrain/", follow=True).text
    retrain_queued()
    assert "Candidate" in admin_page.get(f"{PAGE}models/").text
    page = admin_page.post(f"{PAGE}check/", {"percent": 50, "model": 2}, follow=True)
    certificate = page.context["panel"].rows[0].certificate
    assert f"{PAGE}publish/{certificate.pk}/" in page.text
    admin_page.post(f"{PAGE}publish/{certificate.pk}/")
    assert model_of(team.ask("a")) == "help@2"
    admin_page.post(f"{PAGE}promote/1/")
    assert model_of(team.ask("a")) == "help@1"
    assert "has no model 7" in admin_page.post(f"{PAGE}promote/7/", follow=True).text
    admin_page.post(f"{PAGE}training/", {"features": "tfidf", "retrain_hours": 24})
    assert ExampleSet.objects.get().retrain_hours == 24


@pytest.mark.parametrize("role", ["operator", "reviewer", "viewer"])
def test_only_admins_change_models(team, api_as, client, users, role):
    client.force_login(users[role])
    answers = [client.post(f"{PAGE}{path}/") for path in ("retrain", "training", "promote/1")]
    answers += [
        api_as(role).post(f"/examples/help/{path}", json={"model": 1}) for path in ("retrain", "promote")
    ]
    answers += [
        client.get("/replays/?flow=triage"),
        client.get("/replays/1/"),
        client.post("/replays/1/stop/"),
    ]
    assert {answer.status_code for answer in answers} == {403}
    assert client.get(f"{PAGE}models/").status_code == (200 if role == "operator" else 403)
