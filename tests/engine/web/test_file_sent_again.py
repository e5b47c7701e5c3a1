"""A file that a flow has already run starts again only when a person says so."""

from datetime import timedelta
from io import StringIO

import pytest
from django.core.management import CommandError, call_command
from django.utils import timezone

from engine.actors import SYSTEM
from engine.flows.versions import publish_flow
from engine.models import Run, Upload
from engine.runner import execute_batch
from engine.transitions.pruning import prune_runs
from engine.uploads.jobs import remove_old_uploads
from engine.uploads.receiving import current_pins
from tests.engine.web.test_uploads import FLOW, operator, press, send  # noqa: F401

ROWS = "code,amount\na,1\nb,2\n"
ASKED = "has already been started"


def start(client, content=ROWS, name="rows.csv"):
    return press(client, send(client, content, name), "start")


@pytest.mark.parametrize("content", [ROWS, "\ufeffAmount;Code\r\n2;b\r\n1;a\r\n"])
def test_the_same_rows_under_any_name_ask_first(operator, content):  # noqa: F811
    start(operator)
    page = send(operator, content, "copy.csv")
    assert ASKED in page.text and "rows.csv" in page.text
    assert ASKED in press(operator, page, "start").text
    assert Run.objects.count() == 2
    press(operator, page, "start", again=page.context["earlier"].pk)
    assert Run.objects.count() == 4


def test_other_rows_another_flow_and_a_file_never_started_do_not_ask(operator):  # noqa: F811
    publish_flow(FLOW | {"name": "other"}, user=SYSTEM)
    send(operator, ROWS)
    start(operator)
    start(operator, ROWS.replace("2", "3"))
    Upload.objects.filter(id=(page := send(operator, ROWS)).context["upload"].id).update(
        **current_pins("other")
    )
    press(operator, page, "start")
    assert Run.objects.count() == 6


def test_the_same_bytes_ask_although_they_are_now_read_otherwise(operator):  # noqa: F811
    start(operator)
    publish_flow(FLOW | {"input_schema": {"type": "object"}}, user=SYSTEM)
    assert ASKED in start(operator).text
    assert Run.objects.count() == 2


def test_a_yes_answers_only_the_start_that_the_person_saw(operator):  # noqa: F811
    start(operator)
    for page in [send(operator, ROWS), send(operator, ROWS)]:
        press(operator, page, "start", again=page.context["earlier"].pk)
    assert Run.objects.count() == 4


def test_a_file_is_remembered_after_its_runs_are_pruned(operator):  # noqa: F811
    start(operator)
    execute_batch()
    prune_runs(timezone.now())
    Upload.objects.update(created_at=timezone.now() - timedelta(days=8))
    remove_old_uploads()
    assert not Upload.objects.exists()
    assert ASKED in start(operator).text
    assert not Run.objects.exists()


def test_the_command_asks_too(operator, tmp_path):  # noqa: F811
    def run(*options):
        call_command("run", "orders", "--file", rows, *options, stdout=StringIO(), stderr=StringIO())

    (rows := tmp_path / "rows.csv").write_text(ROWS)
    run()
    with pytest.raises(CommandError, match=rf"(?s){ASKED}.*/files/{Upload.objects.get().id}/.*--again"):
        run()
    assert (Run.objects.count(), Upload.objects.count()) == (2, 1)
    run("--again")
    assert Run.objects.count() == 4
