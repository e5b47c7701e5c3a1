import io
from uuid import uuid4

import pytest
from asgiref.sync import async_to_sync
from PIL import Image

from engine import ExecutionContext, ToolError, attachments
from engine.attachments.removal import remove_now
from engine.attachments.run_store import STORED_ATTACHMENTS
from engine.documents import DocumentError, document_of, read_in_step, stored
from engine.documents.pool import Pool
from tests.support.documents import encrypted_pdf, picture, receipt, scanned_pdf, text_pdf

ROUTES = ["pages/", "pages/1/", "pages/1/lines/", "thumbnail/"]


@pytest.fixture
def asked(monkeypatch):
    """The action and page of each request to a child process."""
    requests, ask = [], Pool.ask

    def record(self, request, caller):
        requests.append((request["action"], request["page"]))
        return ask(self, request, caller)

    monkeypatch.setattr(Pool, "ask", record)
    return requests


@pytest.fixture
def upload(client, users):
    """Stores bytes as the signed-in operator's, and returns the attachment and the start of its routes."""
    client.force_login(users["operator"])

    def store(data):
        attachment = attachments.store(data, "bill", uploaded_by_id=users["operator"].pk)
        return attachment, f"/attachments/{attachment.id}/"

    return store


def test_pages_and_pictures_need_no_extra_and_the_browser_may_keep_them(client, upload, without_extra):
    _, url = upload(text_pdf(["One"], [("Total", "9.00")]))
    assert client.get(f"{url}pages/").json() == {"pages": [{"width": 420, "height": 595}] * 2}
    assert [line["text"] for line in client.get(f"{url}pages/2/lines/").json()["lines"]] == ["Total", "9.00"]
    for route, height in (("pages/2/", 2380), ("thumbnail/", 256)):
        response = client.get(url + route)
        assert (response["Content-Type"], response["Cache-Control"]) == (
            "image/jpeg",
            "private, max-age=3600",
        )
        assert "Cookie" in response["Vary"]
        assert Image.open(io.BytesIO(response.content)).height == pytest.approx(height, abs=2)
    assert [client.get(f"{url}pages/{number}/").status_code for number in (0, 3, 10**30)] == [404] * 3
    assert client.get(f"{upload(receipt())[1]}pages/1/lines/").json() == {"lines": []}


def test_a_page_goes_through_ocr_once_whoever_asks(client, upload, asked):
    attachment, url = upload(scanned_pdf(picture(["First page"]), picture(["Second page"])))
    assert client.get(f"{url}pages/2/lines/").json()["lines"][0]["text"] == "Second page"
    assert document_of(attachment).text == "First page\n\nSecond page"
    assert [page for action, page in asked if action == "ocr"] == [2, 1]

    asked.clear()
    assert document_of(attachment).text == "First page\n\nSecond page"
    assert [client.get(url + route).status_code for route in ROUTES] == [200] * 4
    assert asked == []


def test_a_large_file_is_fetched_once_for_several_pages_and_its_removal_leaves_nothing(
    storage, client, upload, monkeypatch, django_capture_on_commit_callbacks
):
    attachment, url = upload(text_pdf(*([f"Page {number}"] for number in range(1, 7))))
    fetched = []
    monkeypatch.setattr(stored, "_BYTES_A_PAGE_AHEAD", attachment.size // 2)
    monkeypatch.setattr(
        stored, "local_file", lambda each: fetched.append(each) or attachments.local_file(each)
    )
    for route in [f"pages/{number}/" for number in range(1, 7)] + ["pages/2/lines/"] * 2:
        assert client.get(url + route).status_code == 200
    assert len(fetched) == (4 if storage.url.startswith("s3") else 7)
    with django_capture_on_commit_callbacks(execute=True):
        remove_now([attachment.id])
    assert not [name for name in storage.files() if attachment.id.hex in name]


@pytest.mark.parametrize("route", ROUTES)
def test_only_a_reader_of_the_attachment_gets_its_pages(client, upload, users, route):
    _, url = upload(text_pdf(["One"]))
    assert client.get(url + route).status_code == 200
    client.force_login(users["outsider"])
    assert client.get(url + route).status_code == 404
    client.logout()
    assert client.get(url + route).status_code == 302


@pytest.mark.parametrize("route", ROUTES)
def test_a_file_that_is_no_document_is_refused_in_words_and_not_tried_again(client, upload, asked, route):
    for data, cause in ((b"<svg onload='alert(1)'/>", "is not a PDF"), (encrypted_pdf(), "is encrypted")):
        _, url = upload(data)
        for _ in range(2):
            response = client.get(url + route)
            assert response.status_code == 422
            assert response.json()["message"].startswith(f"The file 'bill' {cause}")
            assert "no-store" in response["Cache-Control"]
    assert len(asked) == 2


def test_a_refusal_is_not_kept_once_the_limit_is_raised(db, settings):
    attachment = attachments.store(text_pdf(["One"], ["Two"]), "bill")
    settings.TOOLSNODE_MAX_DOCUMENT_PAGES = 1
    with pytest.raises(DocumentError, match="more pages"):
        document_of(attachment)
    settings.TOOLSNODE_MAX_DOCUMENT_PAGES = 2
    assert document_of(attachment).text == "One\n\nTwo"


def test_a_run_cannot_read_stored_text_of_an_attachment_that_it_does_not_hold(transactional_db):
    attachment = attachments.store(text_pdf(["Secret"]), "bill")
    document_of(attachment)
    context = ExecutionContext(request_id=str(uuid4()), attachments=STORED_ATTACHMENTS)
    with pytest.raises(ToolError, match="holds no attachment"):
        async_to_sync(read_in_step)(context, attachment.reference)
