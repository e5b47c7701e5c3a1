"""Random keys at random gaps, on a slow link. The page is watched from outside, as a person would see it."""

import random

import pytest

from tests.review.browser_queue import ready
from tests.review.flows import LABELS

KEYS = [*["Enter"] * 5, "Control+Enter", *"112233zzcq", "Escape", "Escape"]
LOOK_MS = 300

# Notes each task's first and last appearance, and for each request to decide, the key that it came from.
WATCH = """() => {
    window.seen = {};
    window.sent = [];
    let key;
    const look = () => {
        const task = document.querySelector("#task");
        if (!task) return;
        const { task: id } = task.dataset;
        seen[id] = {
            since: seen[id]?.since ?? performance.now(),
            label: JSON.parse(task.querySelector("#answer :checked").value),
            comment: task.querySelector("#answer [name=comment]").value,
        };
        return id;
    };
    new MutationObserver(look).observe(document.querySelector("#task-pane"), {childList: true});
    addEventListener("htmx:before:swap", look, true);
    addEventListener("keydown", ({timeStamp}) => (key = {at: timeStamp, task: look()}), true);
    addEventListener("htmx:before:request", ({detail: {ctx}}) => {
        const id = ctx.request.action.match(/(\\d+)\\/decision/)?.[1];
        if (id) sent.push({id, typedFor: key.task, lookedMs: key.at - seen[id].since});
    });
    look();
    Object.values(seen)[0].since = 0;
}"""


@pytest.mark.parametrize("seed", [20])
def test_every_decision_is_what_its_page_last_showed(bench, seed):
    chance = random.Random(seed)
    tasks = bench.start(*({"text": f"comment {n}"} for n in range(6)), output_schema=LABELS)
    page = bench.open(min(tasks, key=lambda task: task["id"]))
    page.evaluate(WATCH)
    network = page.context.new_cdp_session(page)
    network.send("Network.enable")

    for _ in range(600):
        link = {"offline": False, "downloadThroughput": -1, "uploadThroughput": -1}
        network.send("Network.emulateNetworkConditions", link | {"latency": chance.choice([20, 150, 400])})
        page.keyboard.press(chance.choice(KEYS))
        # Long gaps are the likelier, or a burst would seldom end and little would be decided.
        page.wait_for_timeout(chance.choice([chance.uniform(30, 400), chance.uniform(350, 400)]))
        if page.locator("#done").count():
            break

    seen, sent = ready(page).evaluate("[seen, sent]")
    assert sorted(int(each["id"]) for each in sent) == sorted(task["id"] for task in tasks)
    assert [each for each in sent if each["typedFor"] != each["id"] or each["lookedMs"] < LOOK_MS] == []
    for task in tasks:
        shown = seen[str(task["id"])]
        stored = bench.passed_on(task)["label"], bench.task(task)["decision"]["comment"]
        assert stored == (shown["label"], shown["comment"]), task["id"]
