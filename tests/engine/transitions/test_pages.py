import pytest
from playwright.sync_api import expect

pytestmark = pytest.mark.parametrize("mode", ["embedded"])


def test_the_rerun_dialog_shows_a_correction_made_while_it_was_open(team, open_page):
    run = team.run("a: {tool: probe, review: {when: true}}", {"total": 100})
    page = open_page(team.deployment, "operator", f"/runs/{run['id']}/?step=a")
    page.get_by_role("button", name="Rerun…").click()
    page.get_by_role("button", name="Edit output").click()
    expect(page.get_by_label("New output")).to_be_visible()
    team.decide(team.reviewer, run, "a", "edit", output={"total": 10}, comment="The receipt says 10")
    page.get_by_label("New output").fill('{"total": 101}')
    expect(page.locator("#impact ins")).to_have_text("101")
    with page.expect_response(lambda response: response.status == 422):
        page.get_by_role("button", name="Rerun", exact=True).click()
    expect(page.locator("#impact")).to_contain_text("since you opened this")
    expect(page.locator("#discarded")).to_contain_text("The receipt says 10")
    assert team.admin.run(run)["steps"]["a"]["output"] == {"total": 10}
    page.get_by_role("button", name="Rerun", exact=True).click()
    expect(page.locator("#rerun")).to_be_hidden()
    assert team.admin.run(run)["steps"]["a"]["output"] == {"total": 101}


def test_a_rejected_run_is_listed_apart_and_its_reopened_task_shows_the_objection(team, open_page):
    run = team.run("pay: {tool: probe_once, review: {before: true}}", {"amount": 900})
    team.decide(team.reviewer, run, "pay", "reject", comment="Fraud: the card was reported stolen")
    page = open_page(team.deployment, "operator", f"/runs/?flow={run['flow']}")
    page.get_by_role("link", name="Rejected").click()
    expect(page.locator(f"#run-{run['id']} .state")).to_have_text("Rejected")
    expect(page.locator("[name=run]")).to_have_count(0)
    team.rerun(team.operator, run, "pay")
    page.goto(f"/inbox/{team.task(run, 'pay')['id']}/")
    expect(page.locator("#earlier-answers")).to_contain_text("Fraud: the card was reported stolen")


def test_only_an_operator_who_ticks_the_box_repeats_a_payment(team, open_page):
    run = team.run("pay: {tool: probe_once, review: {below: 0.5}}", {"amount": 900})
    path = f"/inbox/{team.task(run, 'pay')['id']}/"
    page = open_page(team.deployment, "reviewer", path)
    page.get_by_role("button", name="Retry").click()
    expect(page.get_by_role("button", name="Run again")).to_be_disabled()
    page = open_page(team.deployment, "operator", path)
    page.get_by_role("button", name="Retry").click()
    page.get_by_role("button", name="Run again").click()
    expect(page.get_by_text("which an operator must confirm")).to_be_visible()
    assert len(team.inputs(run)) == 1
    if not page.locator("#retry").is_visible():
        page.get_by_role("button", name="Retry").click()
    page.locator("#retry").get_by_label("Let it happen again").check()
    with page.expect_response("**/decision/"):
        page.get_by_role("button", name="Run again").click()
    assert len(team.inputs(team.admin.wait(run))) == 2


def test_the_results_of_a_bulk_retry_can_be_opened_again(team, open_page):
    run = team.run("a: {tool: probe, config: {fail: true}}")
    page = open_page(team.deployment, "operator", f"/runs/?flow={run['flow']}")
    page.get_by_label("Select every failed run").check()
    page.get_by_role("button", name="Retry from the failed step").click()
    expect(page.get_by_role("heading")).to_have_text("Retried 1 of 1 run")
    team.admin.wait(run)
    page.reload()
    expect(page.get_by_role("heading")).to_have_text("Retried 1 of 1 run")
    assert len(team.inputs(team.admin.wait(run), "a")) == 2
