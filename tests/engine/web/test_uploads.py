import csv
import io
import json

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.utils import translation
from django.utils.translation import trans_real
from openpyxl import Workbook

from engine.actors import SYSTEM
from engine.flows.versions import publish_flow
from engine.models import Run, Upload, UploadPiece
from engine.runner import execute_batch

PROPERTIES = {
    "code": {"type": "string"},
    "amount": {"type": "number"},
    "day": {"type": "string", "format": "date"},
}
FLOW = {
    "name": "orders",
    "input_schema": {"type": "object", "properties": PROPERTIES, "required": ["code"]},
    "nodes": {"a": {"tool": "probe"}},
}


@pytest.fixture
def operator(visit):
    publish_flow(FLOW, user=SYSTEM)
    return visit("operator")


def send(client, content, name="rows.csv"):
    file = SimpleUploadedFile(name, content.encode() if isinstance(content, str) else content)
    return client.post("/files/", {"flow": "orders", "file": file}, follow=True)


def press(client, page, action, **fields):
    upload = page.context["upload"]
    return client.post(f"/files/{upload.id}/{action}/", {"revision": upload.revision, **fields}, follow=True)


def results(client, page, format):
    return client.get(f"/files/{page.context['upload'].id}/results.{format}").getvalue().decode("utf-8-sig")


def inputs():
    return [run.input for run in Run.objects.order_by("id")]


def test_text_is_kept_and_runs_plus_reported_errors_equal_rows(operator):
    page = send(operator, "\ufeffCode,Amount\nNA,1\nnull,2\nragged\n00123,3\n=1+1,-5\n")
    assert "4 rows are ready" in page.text and "The header has 2 columns, and this row 1." in page.text
    assert "Fix them, or choose to skip them" in press(operator, page, "start").text
    assert not Run.objects.exists()

    press(operator, page, "start", skip="on")
    execute_batch()

    assert [each["code"] for each in inputs()] == ["NA", "null", "00123", "=1+1"]
    rows = list(csv.DictReader(io.StringIO(results(operator, page, "csv"))))
    assert [(row["line"], row["status"], row["output.a.code"], row["input.amount"]) for row in rows] == [
        ("2", "succeeded", "NA", "1"),
        ("3", "succeeded", "null", "2"),
        ("4", "skipped", "", ""),
        ("5", "succeeded", "00123", "3"),
        ("6", "succeeded", "'=1+1", "-5"),
    ]
    records = [json.loads(line) for line in results(operator, page, "jsonl").splitlines()]
    assert records[4]["output"] == {"a": {"code": "=1+1", "amount": -5}}
    assert "this row 1" in records[2]["error"]
    assert "4 of 4 runs finished" in operator.get(page.request["PATH_INFO"]).text
    assert not UploadPiece.objects.exists()


def test_the_preview_settles_the_encoding_the_columns_and_the_spellings(operator):
    page = send(operator, "Référence;amount;day\nCafé;1.234;01/02/2024\n".encode("cp1252"))
    assert "not UTF-8 text" in page.text
    page = press(operator, page, "read", encoding="cp1252")
    assert "No column is named &#x27;code&#x27;" in page.text
    page = press(operator, page, "read", encoding="cp1252", field0="0")
    assert "could be 1.234 or 1234" in page.text and "could be 2024-02-01 or 2024-01-02" in page.text
    page = press(operator, page, "read", encoding="cp1252", field0="0", decimal=",", date_order="dmy")
    press(operator, page, "start")
    assert inputs() == [{"code": "Café", "amount": 1234, "day": "2024-02-01"}]


def test_a_column_can_go_to_another_field_or_be_left_out(operator):
    page = send(operator, '{"id": "x", "amount": "12", "day": "soon"}\n', "rows.jsonl")
    press(operator, press(operator, page, "read", field0="1", field2="none"), "start")
    assert inputs() == [{"id": "x", "code": "12"}]


def test_a_double_click_starts_each_row_once_and_a_stale_preview_none(operator):
    stale = send(operator, "code\na\nb\n")
    page = press(operator, stale, "read", decimal=",")
    assert "read again since that preview" in press(operator, stale, "start").text
    assert inputs() == []
    for _ in range(2):
        press(operator, page, "start")
    assert inputs() == [{"code": "a"}, {"code": "b"}]
    assert {run.started_by.username for run in Run.objects.all()} == {"operator"}


def test_a_flow_published_after_the_preview_has_the_file_checked_again(operator):
    page = send(operator, "ref\na\n")
    page = press(operator, page, "read", field0="0")
    publish_flow(FLOW | {"input_schema": {"type": "object", "required": ["name"]}}, user=SYSTEM)
    page = press(operator, page, "start")
    assert "The flow has changed" in page.text and "No column is named &#x27;name&#x27;" in page.text
    assert inputs() == []


def test_the_limits_hold_just_under_and_over(operator, settings):
    settings.TOOLSNODE_MAX_FILE_ROWS, settings.TOOLSNODE_MAX_FILE_BYTES = 3, 20
    assert "3 rows are ready" in send(operator, "code\n1\n2\n3456789012\n").text
    heavy = send(operator, "code\n1\n2\n34567890123\n")
    assert heavy.status_code == 413 and "TOOLSNODE_MAX_FILE_BYTES" in heavy.text
    assert Upload.objects.count() == 1
    long = send(operator, "code\n1\n2\n3\n4\n")
    assert "TOOLSNODE_MAX_FILE_ROWS" in press(operator, long, "start", skip="on").text
    assert inputs() == []


@pytest.mark.parametrize(("content", "said"), [("", "The file is empty"), ("code\n", "The file has no rows")])
def test_a_file_without_rows_says_so(operator, content, said):
    assert said in send(operator, content).text


def test_viewers_read_and_only_operators_start(operator, visit):
    page = send(operator, "code\na\n")
    url, viewer, reviewer = page.request["PATH_INFO"], visit("viewer"), visit("reviewer")
    assert "Start 1 run" in page.text and "Start 1 run" not in viewer.get(url).text
    refused = [send(viewer, "code\na\n"), press(viewer, page, "read"), press(viewer, page, "start")]
    assert [each.status_code for each in refused] == [403] * 3
    assert viewer.get(f"{url}results.csv").status_code == 404
    press(operator, page, "start")
    for path in ("/files/", url, f"{url}results.csv"):
        assert [each.get(path).status_code for each in (viewer, reviewer, visit(None))] == [200, 403, 302]


def test_the_preview_says_what_it_read_and_takes_another_header_line_or_separator(operator):
    page = send(operator, "Report,March\nref;a,b,c\n\nx;1,2,3\n")
    page = press(operator, page, "read", header_line="2", separator=";")
    page = press(operator, page, "read", header_line="2", separator=";", field0="0")
    for words in ("Header line</dt><dd>2", "Semicolon</dd>", "1: Report,March", "blank</dt><dd>line 3"):
        assert words in page.text
    press(operator, page, "start")
    assert inputs() == [{"code": "x", "a,b,c": "1,2,3"}]


def test_the_preview_offers_the_sheets_and_warns_of_hidden_rows(operator):
    book, file = Workbook(), io.BytesIO()
    for sheet in (book.active, book.create_sheet("April")):
        sheet["A1"], sheet["A2"], sheet["A3"] = "code", sheet.title, "hidden"
        sheet.row_dimensions[3].hidden = True
    book.save(file)
    page = press(operator, send(operator, file.getvalue(), "a.xlsx"), "read", sheet="1")
    assert "1 is hidden in the sheet" in page.text
    press(operator, press(operator, page, "read", sheet="1", hidden_rows="skip"), "start")
    assert inputs() == [{"code": "April"}]


def test_skipped_rows_are_exported_with_their_cells(operator):
    page = send(operator, 'code,amount\na,1\nb,lots\nc,2,extra\n"d,3\n')
    press(operator, page, "start", skip="on")
    rows = list(csv.DictReader(io.StringIO(results(operator, page, "csv"))))[1:]
    assert [(row["input.code"], row["input.amount"], row["other"]) for row in rows] == [
        ("b", "lots", ""),
        ("c", "2", '{"input.column 3":"extra"}'),
        ('"d', "3", ""),
    ]


def test_faults_are_worded_when_they_are_shown_in_the_language_of_the_page(operator, monkeypatch):
    bad_rows = send(operator, "code,amount\na,lots\nragged\n").request["PATH_INFO"]
    bad_encoding = send(operator, "code\né\n".encode("cp1252")).request["PATH_INFO"]
    chinese = {
        "Enter a number, such as 12 or 0.5.": "请输入数字。",
        "The header has %(width)s columns, and this row %(count)s.": "表头 %(width)s 列、此行 %(count)s 列。",
        "The file is not %(encoding)s text. Choose its encoding, or save it as UTF-8.": "不是 %(encoding)s。",
    }
    with translation.override("zh-hans"):
        monkeypatch.setattr(trans_real.catalog(), "gettext", lambda text: chinese.get(text, text))
    rows, encoding = (
        operator.get(url, headers={"Accept-Language": "zh-hans"}).text for url in (bad_rows, bad_encoding)
    )
    assert "amount: 请输入数字。" in rows and "lots" in rows and "表头 2 列、此行 1 列。" in rows
    assert "不是 UTF-8。" in encoding and "--encoding" not in operator.get(bad_encoding).text


def test_a_file_checked_by_release_0_1_0_opens_starts_and_exports(operator):
    url = send(operator, "code\na\nb\n").request["PATH_INFO"]
    upload, fault = Upload.objects.get(), "The header has 2 columns, and this row 1."
    report = {"refusal": "", "columns": {"code": "code"}, "fields": {"code": None}, "faults": [[3, fault]]}
    report |= {"sample": [[2, {"code": "a"}]], "rows_digest": "0"}
    options = {"encoding": None, "columns": {}, "decimal": None, "date_order": None}
    Upload.objects.update(report=report, options=options, good_rows=1, bad_rows=1)
    upload.blocks.update(rows=[[2, None], [3, fault]], inputs=['{"code":"a"}'])
    page = operator.get(url)
    assert fault in page.text and fault in press(operator, page, "start", skip="on").text
    assert inputs() == [{"code": "a"}]
    assert f'3,skipped,,"{fault}"' in results(operator, page, "csv")


def test_rows_that_json_cannot_store_are_skipped_with_their_cells_as_text(operator):
    page = send(operator, '{"code": "a"}\n{"code": "b", "\\ud800": 1}\n{"amount": NaN}\n{bad\n', "a.jsonl")
    press(operator, page, "start", skip="on")
    assert [json.loads(line)["input"] for line in results(operator, page, "jsonl").splitlines()] == [
        {"code": "a"},
        {"code": "b", "\\ud800": "1"},
        {"amount": "nan"},
        {"line": "{bad"},
    ]


def test_a_customer_called_total_starts_once_the_user_says_that_the_row_is_data(operator):
    page = send(operator, "code,amount\nAcme,10\nTotal,70\n")
    assert "This row is labelled as a total" in page.text and "Rows labelled as totals" in page.text
    page = press(operator, page, "read", totals="read")
    assert page.context["upload"].bad_rows == 0 and '<option value="read" selected>' in page.text
    press(operator, page, "start")
    assert [each["code"] for each in inputs()] == ["Acme", "Total"]
