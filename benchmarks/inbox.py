"""Key press to next task, in Chromium, with 10,000 tasks open: `python -m benchmarks.inbox`.

With `--documents pdf` or `--documents photo`, each task has a document of its own, which a step has read and
the browser has never seen. The time runs until its first page has been decoded and painted.
"""

import argparse
import statistics

from PIL import Image
from playwright.sync_api import sync_playwright

from benchmarks import flows
from benchmarks.cluster import cluster
from tests.support import documents
from tests.support.browser import chromium_path

WARM_UP = 5

# From the key's own timestamp until another task has been painted, with its page if it has one.
# A key that the page holds back ends the benchmark: it is neither pressed again nor left out of the figures.
STOPWATCH = """() => {
    const task = "#task:not(:has(.viewer:not([data-shown])))";
    const shown = () => document.querySelector(task)?.dataset.task;
    const before = shown();
    const changes = {childList: true, subtree: true, attributeFilter: ["data-shown"]};
    window.lap = new Promise((resolve, reject) => addEventListener("keydown", ({timeStamp}) => {
        setTimeout(() => document.querySelector("#not-taken:popover-open") && reject("A key was not taken."));
        new MutationObserver((_, observer) => {
            if (!shown() || shown() === before) return;
            observer.disconnect();
            requestAnimationFrame(() => setTimeout(() => resolve(performance.now() - timeStamp)));
        }).observe(document.querySelector("#task-pane"), changes);
    }, {once: true, capture: true}));
}"""


def time_presses(site, presses, look_ms):
    """The milliseconds that each accept took, for a reviewer who looks at a task for a moment first."""
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium_path(), args=["--disable-gpu"])
        context = browser.new_context(base_url=site.url)
        cookies = site.cookies("reviewer").items()
        context.add_cookies([{"name": name, "value": value, "url": site.url} for name, value in cookies])
        page = context.new_page()
        page.goto("/inbox/")
        page.keyboard.press("n")
        page.wait_for_selector("[data-ready] > #task[data-mine]")
        laps = []
        for _ in range(presses):
            page.wait_for_timeout(look_ms)
            page.evaluate(STOPWATCH)
            page.keyboard.press("Enter")
            laps.append(page.evaluate("window.lap"))
        browser.close()
    return laps


def document(kind, number):
    """A two-page PDF with text of its own, or a JPEG of 5 megapixels with a camera's grain."""
    rows = documents.receipt_rows(**documents.receipt_fields(number))
    if kind == "pdf":
        return documents.text_pdf(rows, [f"Terms of order {number}"])
    page = documents.picture(rows, scale=4.5)
    grain = Image.effect_noise(page.size, 40).convert("RGB")
    return documents.encoded(Image.blend(page, grain, 0.15), "JPEG", quality=85)


def start_documents(site, kind, runs):
    """These tasks have a priority, so that they come before the others."""
    api = site.api()
    node = {"tool": "read_document", "input": {"document": "{{ input.document }}"}}
    fields = {
        "company": "{{ read.pages[0].lines[0].text }}",
        "total": 12.5,
        "confidence_by_field": {"company": 0.99, "total": 0.4},
        "sources": {"total": {"page": 1, "box": [0.7, 0.31, 0.8, 0.34]}},
    }
    review = {"when": True, "priority": 1, "lead": ["input.document"]}
    check = {"tool": "echo", "input": fields, "review": review}
    api.publish({"name": "documents", "nodes": {"read": node, "check": check}})
    files = ({"file": (f"receipt-{number}", document(kind, number))} for number in range(runs))
    inputs = [{"document": api.post("/attachments", files=each).json()} for each in files]
    return api.post("/flows/documents/runs/bulk", json={"inputs": inputs}).json()["ids"]


def count(site, status):
    return site.db.execute("SELECT count(*) FROM review_task WHERE status = %s", [status]).fetchone()[0]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--open", type=int, default=10_000, help="tasks that stay open throughout")
    parser.add_argument("--presses", type=int, help="100, or 30 with photos, each of which needs OCR first")
    parser.add_argument("--documents", choices=["pdf", "photo"])
    parser.add_argument("--look", type=int, default=400, help="milliseconds that each task is on screen")
    options = parser.parse_args()
    presses = (options.presses or (30 if options.documents == "photo" else 100)) + WARM_UP
    with cluster() as site:
        site.api().publish(flows.resume())
        site.await_end(site.start_bulk("resume", options.open))
        if options.documents:
            print(f"Reading {presses + 1} documents, which is not timed.", flush=True)
            site.await_end(start_documents(site, options.documents, presses + 1))
        else:
            site.await_end(site.start_bulk("resume", presses + 1))
        site.db.execute("ANALYZE")
        laps = time_presses(site, presses, options.look)[WARM_UP:]
        assert (count(site, "open"), count(site, "decided")) == (options.open + 1, presses)
    median, slow = statistics.median(laps), statistics.quantiles(laps, n=20, method="inclusive")[-1]
    shown = f"next task with its {options.documents}" if options.documents else "next task"
    print(f"Key press to {shown}, {options.open:,} open: median {median:.0f} ms, p95 {slow:.0f} ms")


if __name__ == "__main__":
    main()
