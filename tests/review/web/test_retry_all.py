from playwright.sync_api import expect


def test_all_errors_are_retried_from_the_inbox_after_one_question(bench):
    errors = bench.start(
        {"n": 1}, {"n": 2}, output={"confidence": 1}, config={"fail": 1}, review={"on_error": True}
    )
    [unknown] = bench.start({"n": 3}, tool="probe_once", config={"doubt": 1})
    page = bench.open()
    question, results = page.get_by_role("dialog"), page.locator("#bulk-results")

    page.get_by_role("button", name="Retry all errors…").click()
    expect(question).to_contain_text("Retry 2 failed steps?")
    expect(question).to_contain_text("1 call has an unknown outcome")
    page.keyboard.press("Enter")
    expect(question).to_be_hidden()
    assert {bench.task(task)["status"] for task in errors} == {"open"}

    page.get_by_role("button", name="Retry all errors…").click()
    page.get_by_role("button", name="Retry 2 steps").click()
    expect(results).to_contain_text("Retried: 2. Not retried: 1.")
    expect(results.get_by_role("link", name=f"Task {unknown['id']}")).to_be_visible()
    expect(question).to_be_hidden()
    expect(page.locator("tbody tr")).to_have_count(1)
    expect(page.get_by_role("button", name="Retry all errors…")).to_be_hidden()
    assert [bench.passed_on(task)["n"] for task in errors] == [1, 2]
    assert bench.deployment.probe.count("judge", run=unknown["run"]) == 1
