import json

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.core.management import CommandError, call_command

from engine.classifier import import_documents, import_examples
from engine.core.errors import InvalidInput, TooLarge
from engine.models import Attachment, Example, ExampleSet
from tests.review.learning.clerk import examples_in, flow
from tests.review.learning.team import ROWS
from tests.support.documents import encrypted_pdf, receipt_fields, receipt_pdf


def test_the_same_examples_saved_another_way_train_nothing(receipts, capsys):
    rows = ["Receipts of March", "", "Document;company;date;address;total"]
    rows += [f"scans\\{n}.pdf; " + ";".join(receipt_fields(n).values()) for n in (*range(8), 0)]
    receipts.write_text("\r\n".join(rows), "utf-8-sig")
    capsys.readouterr()
    call_command("examples", "import", "receipts", receipts)
    said = json.loads(capsys.readouterr().out)
    assert said.items() >= {"trained": False, "examples": 8, "fields": sorted(receipt_fields(0))}.items()


def test_a_new_import_keeps_the_documents_that_it_has_read(receipts, clerk):
    rows = [
        (receipts.parent / f"scans/{n}.pdf", {"Sum": {"Net Total": receipt_fields(n)["total"]}})
        for n in range(5)
    ]
    imported = import_documents(
        "receipts", [*rows, (receipts.parent / "scans/5.pdf", {"sum.net_total": 1234})]
    )
    assert (imported.model.number, imported.model.rows, Attachment.objects.count()) == (2, 6, 8)
    assert "Sum.Net Total 1/6" in imported.warning
    inner = {"type": "object", "properties": {"net_total": {"type": "number"}}}
    clerk.api.publish(flow({"schema": {"type": "object", "properties": {"sum": inner}}}, False))
    assert clerk.send(receipt_pdf())["output"]["read"]["sum"] == {"net_total": 12.5}


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("scans/0.pdf,1\nscans/lost.pdf,2", r"line 3: document: There is no file .*lost\.pdf"),
        ("scans/0.pdf,1\n,2", "line 3: document: It is empty"),
        ("scans,1", "line 2: document: There is no file"),
        ("scans/0.pdf,1\nscans/0.pdf,2", "line 3: .*the same as 'scans/0.pdf' in an earlier row"),
        ("scans/0.pdf,1\nlocked.pdf,2", "line 3: document: The file 'locked.pdf' is encrypted"),
        ("scans/0.pdf,", "need values for 1 to 100 fields"),
        ("scans/0.pdf,98765", "None of the values was found"),
    ],
)
def test_a_bad_row_is_named_and_nothing_is_imported(db, tmp_path, rows, message):
    examples_in(tmp_path, 1).write_text(f"document,total\n{rows}\n")
    (tmp_path / "locked.pdf").write_bytes(encrypted_pdf())
    with pytest.raises(CommandError, match=message):
        call_command("examples", "import", "receipts", tmp_path / "labels.csv")
    assert not ExampleSet.objects.exists()


def test_a_set_keeps_its_kind_and_its_limits(receipts, clerk, settings):
    import_examples("help", ROWS)
    with pytest.raises(CommandError, match="'help' holds texts"):
        call_command("examples", "import", "help", receipts)
    with pytest.raises(InvalidInput, match="'receipts' holds documents"):
        import_examples("receipts", ROWS)
    with pytest.raises(InvalidInput, match="Lists need the language model"):
        import_documents("receipts", [(receipts.parent / "scans/0.pdf", {"items": ["a"]})])
    settings.TOOLSNODE_MAX_TRAINING_DOCUMENTS = 1
    with pytest.raises(TooLarge, match="TOOLSNODE_MAX_TRAINING_DOCUMENTS"):
        import_documents("receipts", [(receipts, {})] * 2)

    assert clerk.api._send("PATCH", "/examples/receipts", {"features": "tfidf"}, b"").status_code == 422
    changed = clerk.api._send("PATCH", "/examples/receipts", {"retrain_hours": 6}, b"").json()
    assert (changed["kind"], changed["features"], changed["models"][0]["rows"]) == ("documents", None, 8)


def test_the_admin_imports_shows_and_deletes_a_set_of_documents(admin_page, tmp_path):
    table = examples_in(tmp_path, 3)

    def send(count, **fields):
        scans = [
            SimpleUploadedFile(f"{n}.pdf", (tmp_path / f"scans/{n}.pdf").read_bytes()) for n in range(count)
        ]
        data = {
            "name": "receipts",
            "file": SimpleUploadedFile("a.csv", table.read_bytes()),
            "documents": scans,
        }
        return admin_page.post("/admin/engine/exampleset/add/", data | fields, follow=True).text

    assert f"total: {receipt_fields(0)['total']}" in send(0, preview="on")
    assert "Line 4: document: &#x27;2.pdf&#x27; is not among the chosen documents" in send(2)
    page, example = send(3), Example.objects.first()
    assert "Trained the model receipts@1" in page and "Text column" not in page
    assert (link := f"/attachments/{example.document_id}/") in page
    assert admin_page.head(link).status_code == 200
    assert "Documents" in admin_page.get("/admin/engine/exampleset/").text
    admin_page.post(f"/admin/engine/exampleset/{example.example_set_id}/delete/", {"post": "yes"})
    assert not Example.objects.exists()
