"""The run page of a loop whose round was sent back."""

from engine.actors import SYSTEM
from engine.runner import execute_batch
from engine.runs import RunView
from engine.runs.spans import Spans
from engine.runtime import clock

POLISH = {"tool": "probe", "review": {"when": "{{ index == 1 }}"}, "loop": {"until": False, "max": 3}}


def test_each_wait_of_a_draft_is_drawn_as_a_wait_and_each_comment_is_shown(run_of, api_as, visit):
    run, api = run_of({"polish": POLISH}), api_as("admin")
    for comment in ("Shorter.", "<b>Warmer."):
        api.decide(api.tasks()[0], "retry", comment=comment)
        execute_batch()

    spans = Spans([RunView(run, user=SYSTEM).steps["polish"]], clock.now())
    work, waits = spans.work["polish[1]"], spans.waits["polish[1]"]
    assert (len(work), len(waits)) == (3, 3)
    moments = [moment for pair in zip(work, waits, strict=True) for span in pair for moment in span]
    assert moments == sorted(moments)

    page = visit("viewer").get(f"/runs/{run.id}/?step=polish[1]").text
    for words in ("round 2/3", "Sent back by <strong>admin", "Shorter.", "&lt;b&gt;Warmer."):
        assert words in page
