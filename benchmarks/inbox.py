"""Key press to next task, in Chromium, with 10,000 tasks open: `python -m benchmarks.inbox`."""

import argparse
import statistics

from playwright.sync_api import sync_playwright

from benchmarks import flows
from benchmarks.cluster import cluster
from tests.support.browser import chromium_path

WARM_UP = 5

# From the key's own timestamp until the frame that shows another task has been painted.
# A key that the page holds back ends the benchmark: it is neither pressed again nor left out of the figures.
STOPWATCH = """() => {
    const shown = () => document.querySelector("#task")?.dataset.task;
    const before = shown();
    window.lap = new Promise((resolve, reject) => addEventListener("keydown", ({timeStamp}) => {
        setTimeout(() => document.querySelector("#not-taken:popover-open") && reject("A key was not taken."));
        new MutationObserver((_, observer) => {
            if (!shown() || shown() === before) return;
            observer.disconnect();
            requestAnimationFrame(() => setTimeout(() => resolve(performance.now() - timeStamp)));
        }).observe(document.querySelector("#task-pane"), {childList: true});
    }, {once: true, capture: true}));
}"""


def time_presses(site, presses):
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
            page.wait_for_timeout(400)
            page.evaluate(STOPWATCH)
            page.keyboard.press("Enter")
            laps.append(page.evaluate("window.lap"))
        browser.close()
    return laps


def count(site, status):
    return site.db.execute("SELECT count(*) FROM review_task WHERE status = %s", [status]).fetchone()[0]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--open", type=int, default=10_000, help="tasks that stay open throughout")
    parser.add_argument("--presses", type=int, default=100)
    options = parser.parse_args()
    presses = options.presses + WARM_UP
    with cluster() as site:
        site.api().publish(flows.resume())
        for runs in (options.open, presses):
            site.await_end(site.start_bulk("resume", runs))
        site.db.execute("ANALYZE")
        laps = time_presses(site, presses)[WARM_UP:]
        assert (count(site, "open"), count(site, "decided")) == (options.open, presses)
    median, slow = statistics.median(laps), statistics.quantiles(laps, n=20, method="inclusive")[-1]
    print(f"Key press to next task, {options.open:,} open: median {median:.0f} ms, p95 {slow:.0f} ms")


if __name__ == "__main__":
    main()
