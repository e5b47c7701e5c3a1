"""Input that is far too large, or wrong in every item, is refused quickly and in little memory."""

import io
import json
import time
from zipfile import ZIP_DEFLATED, ZipFile

from openpyxl import Workbook

from benchmarks import flows
from benchmarks.bounds import Figure, case
from benchmarks.bounds.pages import browser, processor_seconds, spent_since

SCHEMA = {"properties": {"ids": {"type": "array", "items": {"type": "integer"}}, "text": {"type": "string"}}}


def publish(site):
    return site.api().publish(flows.flow("typed", {"a": {"tool": "echo"}}) | {"input_schema": SCHEMA})


def refusals(site, bodies):
    api = site.api()
    publish(site)
    for what, (method, route, body) in bodies.items():
        before = processor_seconds(site)
        reply = api.request(method, route, content=body, headers={"Content-Type": "application/json"})
        assert reply.status_code in (413, 422) and len(reply.content) < 50_000, reply.text[:500]
        yield Figure(what, spent_since(site, before), "processor s", at_most=2)
    yield Figure("the web process's memory", site.caps.peak_megabytes(site.server), "MB", at_most=500)


@case()
def wrong_items(site):
    wrong = ["x"] * 500_000
    definition = flows.flow("bad", {"a": {"tool": "echo", "needs": [0] * 500_000}})
    bodies = {
        "500,000 items of the wrong type": ("POST", "/flows/typed/runs", {"input": {"ids": wrong}}),
        "the same as ids to retry": ("POST", "/runs/retry", {"ids": wrong}),
        "the same in a definition": ("PUT", "/flows/bad", definition),
        "500,000 unknown keys": ("POST", "/flows/typed/runs", dict.fromkeys(map(str, range(500_000)))),
    }
    yield from refusals(site, {what: (*to, json.dumps(body)) for what, (*to, body) in bodies.items()})


@case()
def large_bodies(site):
    start, bulk, texts = "/flows/typed/runs", "/flows/typed/runs/bulk", ",".join([f'"{"x" * 997}"'] * 60_000)
    bodies = {
        "60 MB of empty objects": ("POST", start, f'{{"input":{{"ids":[{"{}," * 20_000_000}0]}}}}'),
        "the same as a bulk start": ("POST", bulk, f'{{"inputs":[{"{}," * 20_000_000}0]}}'),
        "one text of 60 MB": ("POST", start, f'{{"input":{{"text":"😀{"x" * 60_000_000}"}}}}'),
        "60 MB of short texts": ("POST", start, f'{{"input":{{"ids":["😀",{texts}]}}}}'),
    }
    yield from refusals(site, bodies)


def wide_workbook():
    book, saved, file = Workbook(), io.BytesIO(), io.BytesIO()
    book.active.append(["text"])
    book.active.append(["a"])
    book.save(saved)
    row = b'<row r="2">'
    with ZipFile(saved) as source, ZipFile(file, "w", ZIP_DEFLATED) as target:
        for name in source.namelist():
            target.writestr(name, source.read(name).replace(row, row + b"<c><v>1</v></c>" * 1_000_000))
    return file.getvalue()


@case()
def wide_rows(site):
    pages, flow = browser(site), publish(site)
    form = {"flow": flow, "csrfmiddlewaretoken": pages.cookies["csrftoken"]}
    for name, content in (("wide.xlsx", wide_workbook()), ("wide.csv", b"text,n\n" + b"12," * 1_000_000)):
        before = processor_seconds(site)
        reply = pages.post("/files/", data=form, files={"file": (name, content)}, follow_redirects=True)
        while "more than 16,384 cells" not in reply.text:
            time.sleep(0.2)
            reply = pages.get(reply.url).raise_for_status()
        seconds = spent_since(site, before)
        yield Figure(f"a row of a million cells in {name}", seconds, "processor s", at_most=2)
    for name, process in (("web process", site.server), ("worker", site.runner)):
        yield Figure(f"the {name}'s memory", site.caps.peak_megabytes(process), "MB", at_most=250)
