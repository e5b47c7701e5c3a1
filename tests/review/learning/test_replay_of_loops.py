"""Replays of decisions on a loop's rounds, and on drafts that were sent back."""

import json

from engine.actors import SYSTEM
from engine.flows.drafts import EditorState, save_draft
from engine.models import Flow
from engine.runner import execute_batch
from review.learning.models import Replay
from review.learning.replaying import replay_queued
from review.learning.replays import start_replay


def decided(api, node, *answers):
    run = api.start(api.publish({"name": "polish", "nodes": {"draft": node}}), {"text": "Hi"})
    for action, body in answers:
        execute_batch()
        [task] = api.tasks(run)
        api.decide(task, action, **body)
    execute_batch()
    assert api.run(run)["status"] == "succeeded"


def replayed(node):
    """The results, oldest decision first."""
    source = json.dumps({"name": "polish", "nodes": {"draft": node}})
    save_draft(source, EditorState(Flow.objects.get(name="polish").pk), user=SYSTEM)
    start_replay("polish", "draft", user=SYSTEM)
    replay_queued()
    return Replay.objects.get().results[::-1]


def looping(tone, mark):
    loop = {"until": False, "next": {"text": f"{{{{ output.text }}}}{mark}"}, "max": 3, "on_max": "review"}
    given = {"text": "{{ input.text }}", "tone": tone}
    return {"tool": "echo", "input": given, "loop": loop, "review": {"when": True}}


def test_each_round_gets_the_drafts_input_and_its_next_on_the_stored_results(transactional_db, api_as):
    decided(api_as("admin"), looping("dry", "."), *[("accept", {})] * 4)
    *rounds, at_max = replayed(looping("warm", "!"))
    inputs = [json.loads(each["input"]) for each in rounds]
    assert inputs == [{"text": text, "tone": "warm"} for text in ("Hi", "Hi!", "Hi.!")]
    assert at_max["verdict"] == "skipped"


def test_a_draft_that_followed_a_comment_is_replayed_with_that_comment(transactional_db, api_as, probe):
    node = {"tool": "probe", "config": {"revise": "text"}, "review": {"when": True}}
    decided(api_as("admin"), node, ("retry", {"comment": "there"}), ("accept", {}))
    [result] = replayed(node)
    assert (result["verdict"], result["now"]) == ("right", "Hi there")
