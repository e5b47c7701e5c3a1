import csv
import io
import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.db import connection

from engine.actors import SYSTEM
from engine.attachments import store
from engine.core.attachments import SCHEMA
from engine.flows.versions import publish_flow
from engine.models import Run, RunAttachment, Upload, UploadAttachment
from engine.runner import execute_batch
from engine.uploads.boxes import without_boxes

FOUND = {"total": 5, "confidence": 1, "confidence_by_field": {"total": 1}}
FOUND["sources"] = {"total": {"page": 1, "box": [0, 0, 1, 1]}}
FLOW = {
    "name": "invoices",
    "input_schema": {
        "type": "object",
        "properties": {"document": SCHEMA, "account": {"type": "integer", "minimum": 1}},
        "required": ["document"],
    },
    "nodes": {"read": {"tool": "echo", "input": FOUND}},
}
DROP, START = "/files/documents/?flow=invoices", "/runs/new/?flow=invoices"


@pytest.fixture
def operator(visit):
    publish_flow(FLOW, user=SYSTEM)
    return visit("operator")


def uploaded(client, name, content=None):
    file = SimpleUploadedFile(name, (name if content is None else content).encode())
    return client.post("/attachments/", {"file": file}).json()


def drop(client, *files, nonce="n", **fields):
    return client.post(DROP, {"files": json.dumps(files), "nonce": nonce, **fields}, follow=True)


def press(client, page, action, **fields):
    upload = page.context["upload"]
    return client.post(f"/files/{upload.id}/{action}/", {"revision": upload.revision, **fields}, follow=True)


def results(client, page, format):
    return client.get(f"/files/{page.context['upload'].id}/results.{format}").getvalue().decode("utf-8-sig")


def started():
    return [run.input["document"]["name"] for run in Run.objects.order_by("id")]


def test_each_document_starts_a_run_that_holds_it_and_results_name_it(operator):
    files = [uploaded(operator, name) for name in ("a.pdf", "=b.pdf")]
    page = drop(operator, *files, field1="7")
    assert drop(operator, *files, field1="7").context["upload"] == page.context["upload"]
    execute_batch()

    assert [run.input for run in Run.objects.order_by("id")] == [{"document": f, "account": 7} for f in files]
    assert (RunAttachment.objects.count(), UploadAttachment.objects.count()) == (2, 0)
    header, *rows = csv.reader(io.StringIO(results(operator, page, "csv")))
    assert header[:3] == ["line", "document", "status"]
    assert sorted(header[3:-4]) == ["input.account", "output.read.confidence", "output.read.total"]
    assert [(row[1], row[-1]) for row in rows] == [("a.pdf", ""), ("'=b.pdf", "")]

    RunAttachment.objects.all().delete()
    Run.objects.order_by("id").first().delete()
    removed, kept = map(json.loads, results(operator, page, "jsonl").splitlines())
    assert (removed["document"], removed["status"]) == ("a.pdf", "removed")
    assert kept["output"] == {"read": {"total": 5, "confidence": 1}}


def test_a_flows_own_sources_stay_in_the_results():
    own = {"sources": {"a": "a book"}, "confidence_by_field": {}, "text": "", "pages": [1]}
    assert without_boxes(own) == own
    assert without_boxes({"read": {"text": "a", "pages": [{"lines": []}]}}) == {"read": {"text": "a"}}


def test_bad_files_are_named_and_the_rest_start(operator):
    private = store(b"another's", "secret.pdf").reference | {"name": "guess.pdf"}
    files = [uploaded(operator, "a.pdf"), uploaded(operator, "a (1).pdf", "a.pdf"), private]
    page = drop(
        operator, *files, uploaded(operator, "nil.pdf", ""), {"name": "big.pdf", "reason": "Too large."}
    )
    assert dict(page.context["faults"]) == {
        "a (1).pdf": "It is the same document as a.pdf.",
        "guess.pdf": "It was not stored. It is no longer stored. Drop it again.",
        "nil.pdf": "The file is empty.",
        "big.pdf": "It was not stored. Too large.",
    }
    assert started() == []
    press(operator, page, "start", skip="")
    assert started() == ["a.pdf"]
    last = list(csv.DictReader(io.StringIO(results(operator, page, "csv"))))[-1]
    assert (last["document"], last["status"]) == ("big.pdf", "skipped")


def test_a_document_that_comes_again_is_left_out_unless_that_is_confirmed(operator):
    drop(operator, uploaded(operator, "a.pdf"))
    page = drop(operator, uploaded(operator, "renamed.pdf", "a.pdf"), uploaded(operator, "b.pdf"))
    assert "already been started for this flow, as a.pdf" in page.text
    page = press(operator, page, "read", repeats="")
    page = press(operator, page, "start")
    assert started() == ["a.pdf"]
    press(operator, page, "start", again=page.context["earlier"].pk)
    assert started() == ["a.pdf", "renamed.pdf", "b.pdf"]


def test_a_document_that_was_started_after_the_preview_is_noticed(operator):
    page = drop(operator, uploaded(operator, "a.pdf"), uploaded(operator, "b.pdf"), {"name": "c"})
    operator.post(START, {"field0": json.dumps(uploaded(operator, "a.pdf"))})
    page = press(operator, page, "start", skip="")
    assert "Nothing was started" in page.text and started() == ["a.pdf"]
    press(operator, page, "start", skip="")
    assert started() == ["a.pdf", "b.pdf"]


def test_forms_that_are_sent_at_once_start_a_document_once(operator, visit):
    same, copy = uploaded(operator, "a.pdf"), uploaded(operator, "a.pdf")

    def send(client, file):
        try:
            return drop(client, file).status_code
        finally:
            connection.close()

    with ThreadPoolExecutor(4) as pool:
        clients = [visit("operator") for _ in range(4)]
        assert set(pool.map(send, clients, [same, same, copy, copy])) == {200}
    assert started() == ["a.pdf"] and Upload.objects.count() == 2


def test_a_fault_in_another_field_keeps_the_files(operator):
    file = uploaded(operator, "a.pdf")
    page = drop(operator, file, field1="0")
    assert page.status_code == 422 and file["attachment"] in page.text and not Upload.objects.exists()
    page = operator.post(START, {"field0": json.dumps(file), "field1": "0"})
    assert page.status_code == 422 and file["attachment"] in page.text
    page = operator.post(START, {"field0": json.dumps(file), "field1": "3", "to_json": ""})
    assert file["attachment"] in page.text and page.context["form"].initial["json"] == {"account": 3}
    operator.post(START, {"field0": json.dumps(file), "json": '{"account": 3}'})
    assert Run.objects.get().input == {"document": file, "account": 3}


@pytest.mark.parametrize("files", ["", "[]", "{}", "[1]", "[", '[{"attachment": 1}]'])
def test_a_batch_needs_a_document(operator, files):
    assert operator.post(DROP, {"files": files, "nonce": "n"}).status_code == 422


def test_the_start_form_asks_before_it_runs_a_document_again(operator):
    form = {"field0": json.dumps(uploaded(operator, "a.pdf")), "nonce": "n"}
    assert operator.post(START, form).url == operator.post(START, form).url
    form = {"field0": json.dumps(uploaded(operator, "b.pdf", "a.pdf")), "nonce": "m"}
    page = operator.post(START, form)
    assert page.status_code == 409 and started() == ["a.pdf"]
    operator.post(START, form | {"again": page.context["earlier"].pk})
    assert started() == ["a.pdf", "b.pdf"]


def test_a_rows_references_are_checked_for_its_sender_and_linked(operator, visit):
    mine, admins = uploaded(operator, "a.pdf"), uploaded(visit("admin"), "b.pdf")
    rows = [{"document": mine | {"name": "other.pdf"}}, {"document": admins}]
    file = SimpleUploadedFile("rows.json", json.dumps(rows).encode())
    page = operator.post("/files/", {"flow": "invoices", "file": file}, follow=True)
    assert [line for line, fault in page.context["faults"] if "may not read" in fault] == [1]
    press(visit("admin"), page, "start", skip="")
    assert Run.objects.get().input == {"document": mine}
    assert str(RunAttachment.objects.get().attachment_id) == mine["attachment"]


def test_a_document_in_place_of_a_table_is_pointed_to_its_page(operator):
    page = operator.post("/files/", {"flow": "invoices", "file": SimpleUploadedFile("a.pdf", b"%PDF-1.7")})
    assert page.status_code == 422 and "not a table" in page.text


def test_results_hold_a_correction_and_the_rest_of_a_batch_can_be_cancelled(operator, api_as):
    unsure = {"tool": "echo", "input": FOUND | {"confidence": 0.1}, "review": {"below": 0.5}}
    publish_flow(FLOW | {"nodes": {"read": unsure}, "output": "{{ read }}"}, user=SYSTEM)
    page = drop(operator, uploaded(operator, "a.pdf"), uploaded(operator, "b.pdf"))
    execute_batch()
    api = api_as("reviewer")
    api.decide(api.tasks(run=str(page.context["upload"].run_id(0)))[0], "edit", output={"total": 6})
    execute_batch()
    press(operator, page, "cancel")
    rows = csv.DictReader(io.StringIO(results(operator, page, "csv")))
    assert [(row["document"], row["status"], row["output.total"], row["reviewed_by"]) for row in rows] == [
        ("a.pdf", "succeeded", "6", "reviewer"),
        ("b.pdf", "cancelled", "", ""),
    ]
