"""A corrupt run becomes readable, and keeps the text that could not be read."""

from django.db import connection

from engine.actors import SYSTEM
from engine.flows.versions import publish_flow
from engine.models import Run, Step
from engine.transitions import start_run
from engine.transitions.records import read_runs
from engine.transitions.salvage import quote_unreadable


def test_unreadable_values_are_quoted_and_the_others_stay(db):
    publish_flow({"name": "flow", "nodes": {"a": {"tool": "echo"}}}, user=SYSTEM)
    run, _ = start_run("flow", {}, user=SYSTEM)
    Step.objects.create(run_id=run.id, name="a", status="succeeded", input={"n": 1}, attempts=1, epoch=0)
    with connection.cursor() as cursor:
        cursor.execute("UPDATE engine_run SET input = '{run', pins = '{pins'")
        cursor.execute("UPDATE engine_step SET output = '{step'")

    quote_unreadable(read_runs([run.id])[0])

    assert Run.objects.values_list("input", "pins").get() == ({"unreadable": "{run"}, None)
    assert Step.objects.values_list("input", "output").get() == ({"n": 1}, {"unreadable": "{step"})
