"""Bytes going up and down through a real server, and what a browser does with them."""

import io
import os
import random
import wave
from urllib.parse import unquote

import httpx

from benchmarks.attachments import megabytes

SCRIPT = "<script>localStorage.ran = 1; document.title = 'ran'</script>"
PAGES = {
    "page.html": f"<!doctype html><html>{SCRIPT}</html>".encode(),
    "picture.svg": f'<svg xmlns="http://www.w3.org/2000/svg">{SCRIPT}</svg>'.encode(),
    "wide.html": f"<html>{SCRIPT}</html>".encode("utf-16"),
    "both.html": b"GIF89a\0\0" + SCRIPT.encode(),
}
LIMIT = 40_000_000


def upload(api, data, name="a.bin", type="text/html"):
    response = api.post("/attachments", files={"file": (name, data, type)})
    assert response.status_code == 201, response.text
    return response.json()


def address(reference):
    return f"/attachments/{reference['attachment']}"


def test_bytes_come_back_whole_and_in_ranges(deployment):
    api, data = deployment.api("reviewer"), random.Random(1).randbytes(2_500_000)
    path, size, choose = address(upload(api, data)), len(data), random.Random(2).randrange
    assert api.get(path).content == data
    ranges = {"0-0": (0, 1), "-5": (size - 5, size), "7-": (7, size), f"9-{2 * size}": (9, size)}
    ranges |= {f"{a}-{b}": (a, b + 1) for a, b in (sorted([choose(size), choose(size)]) for _ in range(5))}
    for asked, (start, end) in ranges.items():
        part = api.get(path, headers={"Range": f"bytes={asked}"})
        assert (part.status_code, part.headers["Content-Range"]) == (206, f"bytes {start}-{end - 1}/{size}")
        assert part.content == data[start:end]
    statuses = {
        f"bytes={size}-": 416,
        "bytes=-0": 416,
        "bytes=5-1": 200,
        "bytes=0-1,4-5": 200,
        "bytes=-": 200,
    }
    assert {each: api.get(path, headers={"Range": each}).status_code for each in statuses} == statuses
    assert api.get(address(upload(api, b""))).content == b""


def test_any_name_is_safe_in_the_headers(deployment):
    api = deployment.api("operator")
    for name in ['a"; filename=b.html', "发票 1.txt", "../../etc/x", "a\r\nSet-Cookie: b=c", "x" * 400]:
        reference = upload(api, b"text", name)
        headers = api.get(address(reference)).headers
        assert (
            reference["name"] in unquote(headers["Content-Disposition"]).replace("\\", "")
            or "%" in reference["name"]
        )
        assert headers["Content-Disposition"].startswith("attachment; filename")
        assert (headers["Content-Type"], headers["X-Content-Type-Options"]) == ("text/plain", "nosniff")
        assert headers["Content-Security-Policy"].startswith("sandbox;")
        assert "Set-Cookie" not in headers


def test_a_bad_upload_is_told_why(deployment):
    api, file = deployment.api("operator"), ("file", ("a", b"a"))
    assert deployment.api("viewer").post("/attachments", files=[file]).status_code == 403
    for sent in ({"files": {"other": b"a"}}, {"files": [file, file]}, {"json": {"file": "a"}}):
        assert [fault["path"] for fault in api.post("/attachments", **sent).json()["detail"]] == ["file"]
    broken = api.post("/attachments", content=b"a", headers={"Content-Type": "multipart/form-data"})
    assert (broken.status_code, "boundary" in broken.text) == (400, True)


def test_a_form_may_come_in_chunks(deployment):
    request = httpx.Request("POST", deployment.url, files={"file": ("a", b"abc")})
    headers = {"Content-Type": request.headers["Content-Type"]}
    response = deployment.api("operator").post(
        "/attachments", content=iter([request.read()]), headers=headers
    )
    assert response.json()["size"] == 3


def test_a_start_that_could_be_gathered_still_checks_and_links_its_files(deployment):
    api = deployment.api("operator")
    flow = deployment.api().publish({"name": "gathered-file", "nodes": {"read": {"tool": "read_text"}}})
    api.start(flow)
    run = api.wait(api.start(flow, {"file": upload(api, b"mine")}))
    assert run["steps"]["read"]["output"] == {"text": "mine"}
    theirs = upload(deployment.api("reviewer"), b"theirs")
    assert api.post(f"/flows/{flow}/runs", json={"input": {"file": theirs}}).status_code == 422


def test_a_large_file_has_its_own_limit_and_stays_out_of_memory(deploy):
    site = deploy(
        "embedded", env={"TOOLSNODE_MAX_ATTACHMENT_BYTES": LIMIT, "TOOLSNODE_MAX_BODY_BYTES": 100_000}
    )
    api, data = site.api(), os.urandom(LIMIT)
    api.get(address(upload(api, data[:3_000_000])))
    before = megabytes(site.server.pid, "VmHWM")
    assert api.get(address(upload(api, data))).content == data
    assert megabytes(site.server.pid, "VmHWM") - before < 20
    for extra in (1, 2_000_000):
        refusal = api.post("/attachments", files={"file": data + bytes(extra)})
        assert (refusal.status_code, "TOOLSNODE_MAX_ATTACHMENT_BYTES" in refusal.text) == (413, True)


def test_an_uploaded_page_runs_no_script(deployment, open_page):
    page = open_page(deployment, "operator", "/runs/")
    for name, data in PAGES.items():
        reference = upload(deployment.api("operator"), data, name)
        if reference["type"] == "image/gif":
            page.goto(f"{address(reference)}/")
        else:
            with page.expect_download() as download:
                page.evaluate("address => { location = address }", f"{address(reference)}/")
            assert (download.value.suggested_filename, download.value.path().read_bytes()) == (name, data)
        assert page.title() != "ran"
    page.goto("/runs/")
    assert page.evaluate("localStorage.ran") is None


def test_a_page_uploads_and_plays_a_sound(deployment, open_page):
    with wave.open(sound := io.BytesIO(), "wb") as writer:
        writer.setparams((1, 1, 8000, 0, "NONE", ""))
        writer.writeframes(bytes(16_000))
    page = open_page(deployment, "reviewer", "/inbox/")
    token = next(each["value"] for each in page.context.cookies() if each["name"] == "csrftoken")
    form = {"file": {"name": "a.bin", "mimeType": "text/html", "buffer": sound.getvalue()}}
    assert page.request.post("/attachments/", multipart=form).status == 403
    reference = page.request.post("/attachments/", multipart=form, headers={"X-CSRFToken": token}).json()
    assert page.request.head(f"{address(reference)}/").headers["content-length"] == str(reference["size"])
    page.goto(f"{address(reference)}/")
    page.wait_for_function("() => document.querySelector('video').duration === 2")
