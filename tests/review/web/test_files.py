"""Files in the values that pages show, and the review form's file fields."""

import html
import io
import re
import wave

import pytest
from django.db import connection
from django.template import Context, Template
from django.test.utils import CaptureQueriesContext
from playwright.sync_api import expect

from engine.attachments import upload
from engine.core.attachments import SCHEMA as FILE
from review.models import Task
from review.web.forms.editor import Editor
from tests.review.browser_queue import MARKUP, ready
from tests.review.documents import GONE, PROPOSAL, SCHEMA, attach
from tests.review.flows import pausing_flow
from tests.review.web.test_accessibility import faults
from tests.support.documents import receipt

OTHER = GONE | {"attachment": "11111111-0000-4000-8000-000000000000"}


def text_of(source, **values):
    drawn = Template("{% load ui %}" + source).render(Context(values))
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", drawn)).split())


def silence():
    with wave.open(file := io.BytesIO(), "wb") as sound:
        sound.setparams((1, 2, 8000, 0, "NONE", ""))
        sound.writeframes(bytes(16000))
    return file.getvalue()


def test_a_reference_reads_as_its_name():
    assert text_of("{{ v|gist }}", v={"scan": GONE, "n": 2}) == "a.pdf · 2"
    difference = "{% difference a b %}"
    assert text_of(difference, a={"f": GONE}, b={"f": OTHER | {"name": "b.pdf"}}) == "f a.pdf became b.pdf"
    assert text_of(difference, a={"f": GONE}, b={"f": OTHER}) == "f a.pdf (00000000) became a.pdf (11111111)"
    assert text_of(difference, a={}, b={"f": [GONE]}) == 'f · added [ "a.pdf" ]'


def test_an_object_with_more_than_a_reference_hides_nothing():
    assert "amount 9000" in text_of("{% value v raw=False %}", v=GONE | {"amount": 9000})


@pytest.mark.parametrize("odd", [None, 10**400, [], "\0", -1.5])
def test_a_reference_with_any_name_type_and_size_is_drawn(odd):
    reference = GONE | dict.fromkeys(("name", "type", "size"), odd)
    assert text_of("{% value v raw=False %}", v=reference) == "file file Unavailable"


@pytest.mark.parametrize("attached", ["", "[]", "[1]", "{", '[{"attachment": "x"}]'])
def test_only_references_can_be_attached(attached):
    editor = Editor("output", None, {"scan": GONE})
    editor.read({"change": "attach output-0", "attached": attached})
    assert (editor.value, [each.path for each in editor.faults]) == ({"scan": GONE}, [("output", "scan")])


@pytest.mark.parametrize(
    ("review", "first"),
    [({"below": 0.5}, ["Total", "Company"]), ({"below": 0.5, "audit": 0.1}, ["Total", "Items", "Date"])],
)
def test_doubtful_fields_come_first_in_an_order_that_hides_an_audited_threshold(
    pause, sign_in, review, first
):
    task = pause(output=PROPOSAL, output_schema=SCHEMA, review=review)
    page = sign_in("reviewer").get(f"/inbox/{task['id']}/").text
    assert re.findall(r'id="output-\d+-label"[^>]*>(\w+)', page)[: len(first)] == first
    assert not re.search("[Ss]ources|by.field", page)


def test_citations_named_sources_stay_a_field(pause, sign_in):
    task = pause(output={"sources": {"manual": "Section 4"}, "confidence": 0.1})
    assert "Section 4</textarea>" in sign_in("reviewer").get(f"/inbox/{task['id']}/").text


@pytest.mark.parametrize(
    "node", [{}, {"input": {"n": 1}}, {"input": {"n": 1}, "review": {"lead": ["first.scan"]}}]
)
def test_a_task_finds_its_document_and_the_inbox_has_a_thumbnail_for_no_query(
    pause, sign_in, users, admin, work, node
):
    client = sign_in("reviewer")

    def inbox():
        with CaptureQueriesContext(connection) as queries:
            return client.get("/inbox/").text.count("/thumbnail/"), len(queries)

    pause()
    inbox()
    _none, queries = inbox()
    scan = upload(users["admin"], io.BytesIO(receipt()), "scan.png").reference
    run = admin.start(admin.publish(pausing_flow("scans", **node)), {"scan": scan})
    work()
    [task] = admin.tasks(run)

    assert inbox() == (1, queries)
    assert Task.objects.get(id=task["id"]).summary["content"] == (
        "1" if node.keys() == {"input"} else "scan.png"
    )
    assert (
        f'<img src="/attachments/{scan["attachment"]}/pages/1/"' in client.get(f"/inbox/{task['id']}/").text
    )


def test_a_run_shows_and_plays_its_files_and_marks_those_that_are_gone(bench):
    given = {
        "deep": [{"photo": attach(bench.api, receipt(), "photo.png")}],
        "call": attach(bench.api, silence(), "call.wav"),
        "notes": attach(bench.api, b"<script>alert(1)</script>", "notes.html"),
    }
    forged = [
        GONE | {"name": "<img onerror=alert(1)>", "type": kind} for kind in ("image/png", "video/mp4", MARKUP)
    ]
    [task] = bench.start(given, output={"forged": forged, "confidence": 0.1})
    page = bench.open()
    page.wait_for_function("() => document.querySelector('.thumbnail img')?.naturalWidth")
    assert not faults(page, "inbox", images=True)

    page.goto(f"/runs/{task['run']}/")
    page.locator("#run-input audio").scroll_into_view_if_needed()
    page.wait_for_function("() => document.querySelector('#run-input img')?.naturalWidth")
    page.wait_for_function("() => document.querySelector('#run-input audio').duration === 1")
    with page.expect_download() as download:
        page.get_by_role("link", name="notes.html").click()
    assert download.value.path().read_bytes() == b"<script>alert(1)</script>"
    assert not faults(page, "run", images=True)
    player = page.locator("#run-input audio")
    player.evaluate("(audio) => Object.assign(audio, {loop: true, muted: true}).play()")
    page.wait_for_function("() => document.querySelector('#run-input audio').played.length")
    bench.api.post(f"/runs/{task['run']}/cancel")
    expect(page.get_by_role("button", name="Cancel run")).to_be_hidden()
    assert player.evaluate("(audio) => audio.played.length > 0"), "A live update replaced the player."

    page.goto(f"/inbox/{task['id']}/")
    page.locator(".answer-body .value-files").scroll_into_view_if_needed()
    expect(page.locator(".answer-body [data-view-file=unavailable]")).to_have_count(3)
    expect(page.locator(".answer-body .value-files").get_by_role("link")).to_have_count(0)
    assert not faults(page, "forged", images=True)


def test_files_are_uploaded_replaced_and_removed_in_the_form(bench):
    schema = {"properties": {"proof": FILE, "extra": FILE, "scans": {"type": "array", "items": FILE}}}
    [task] = bench.start({"extra": attach(bench.api, b"old", "old.txt")}, output_schema=schema)
    page = bench.open(task)
    form = page.locator("#answer")

    def choose(button, *names):
        files = [{"name": name, "mimeType": "text/plain", "buffer": name.encode()} for name in names]
        form.get_by_label(button).set_input_files(files)
        expect(form.get_by_role("link", name=names[-1])).to_be_visible()

    page.route(
        "**/attachments/", lambda route: route.fulfill(status=413, json={"message": "Too large."}), times=1
    )
    form.get_by_label("Choose a file: Proof").set_input_files(
        {"name": "big", "mimeType": "a/b", "buffer": b"x"}
    )
    expect(form).to_contain_text("Too large.")
    choose("Choose a file: Proof", "wrong.txt")
    choose("Replace: Proof", "right.txt")
    choose("Add files: Scans", "a.txt", "b.txt")
    form.get_by_label("Remove 1").click()
    expect(form.get_by_role("link", name="a.txt")).to_have_count(0)
    form.get_by_label("Remove Extra").click()
    expect(form.locator(".change-list del")).to_have_text("old.txt")
    assert not faults(page, "file fields")

    page.reload()
    expect(form.get_by_role("link", name="right.txt")).to_be_visible()
    ready(page, task).keyboard.press("Enter")
    output = bench.passed_on(task)
    assert ("extra" in output, [each["name"] for each in output["scans"]]) == (False, ["b.txt"])
    assert bench.api.get(f"/attachments/{output['proof']['attachment']}").content == b"right.txt"
