import json

from engine.actors import SYSTEM
from engine.classifier import import_examples
from engine.classifier.retention import promote
from engine.flows.drafts import EditorState, save_draft
from engine.models import CachedOutput, Flow, FlowDraft, Run
from review.learning.models import Replay
from review.learning.replaying import replay_queued
from review.models import Decision, Task
from tests.review.learning.team import flow

START = "/replays/?flow=triage"


def draft(config=None, **node):
    definition = flow(config)
    definition["nodes"]["intent"] |= node
    FlowDraft.objects.all().delete()
    save_draft(json.dumps(definition), EditorState(Flow.objects.get().pk), user=SYSTEM)


def replay(page, size=100):
    address = page.post(START, {"node": "intent", "size": size}).url
    assert "0 of" in page.get(address).text
    replay_queued()
    return {each.get("input"): each["verdict"] for each in Replay.objects.latest("id").results}


def test_it_shows_what_a_draft_mends_and_breaks_and_changes_nothing(team, admin_page):
    decided = {"<b>parcel": "refund", "my parcel": "delivery", "a refund": "refund", "refund me": "other"}
    for text, label in decided.items():
        team.teach(text, label)
    import_examples("help", [("parcel refund", "refund"), ("xyz", "delivery")])
    promote("help", 1, user=SYSTEM)
    draft({"model": 2}, cache={"ttl": 60})
    assert replay(admin_page) == {
        "<b>parcel": "mended",
        "my parcel": "broken",
        "a refund": "right",
        "refund me": "wrong",
    }
    page = admin_page.get(Replay.objects.get().get_absolute_url()).text
    assert "4 of 4" in page and "&lt;b&gt;parcel" in page
    assert (Run.objects.count(), Task.objects.count(), CachedOutput.objects.count()) == (4, 4, 0)
    assert replay(admin_page, size=1) == {"refund me": "wrong"}


def test_the_drafts_own_input_mapping_is_used_while_the_run_is_kept(team, admin_page):
    team.teach("parcel", "refund")
    draft(input={"text": "refund my money, not the {{ input.text }}"})
    assert replay(admin_page) == {"refund my money, not the parcel": "mended"}
    draft(input={"words": "{{ input.text }}"})
    assert replay(admin_page) == {"parcel": "failed"}
    Run.objects.all().delete()
    assert replay(admin_page) == {None: "skipped"}
    draft()
    assert replay(admin_page) == {"parcel": "wrong"}


def test_it_says_how_many_of_its_decisions_are_simulated(team, admin_page):
    team.teach("parcel", "refund")
    team.teach("a refund", "refund")
    page = admin_page.post(START, {"node": "intent", "size": 10}).url
    assert "simulated" not in admin_page.get(page).text
    Decision.objects.filter(id=Decision.objects.latest("id").pk).update(simulated=True)
    assert "1 of the 2 decisions behind this page are simulated" in admin_page.get(page).text


def test_it_is_refused_with_a_reason_and_can_be_stopped(team, admin_page):
    def start(size=10):
        return admin_page.post(START, {"node": "intent", "size": size}, follow=True).text

    assert "Nobody has decided" in start()
    team.teach("parcel", "refund")
    assert "from 1 to 500" in start(501)
    start()
    admin_page.post(f"{Replay.objects.get().get_absolute_url()}stop/")
    replay_queued()
    assert (Replay.objects.get().error, Replay.objects.get().results) == ("It was stopped.", [])

    definition = {"name": "triage", "nodes": {"intent": {"tool": "email", "allow_inputs": ["to"]}}}
    save_draft(json.dumps(definition), EditorState(Flow.objects.get().pk), user=SYSTEM)
    assert "Only a tool whose effect is none" in start()
