"""The pages that move runs to the latest version."""

from playwright.sync_api import expect

from engine.actors import SYSTEM
from engine.flows.versions import publish_flow

PAY = {"pay": {"tool": "probe_once", "input": {"sum": 5}}}
TYPO = {"tell": {"tool": "probe", "input": {"text": "{{ pay.summ }}"}}}
TELL = {"tell": {"tool": "probe", "input": {"text": "{{ pay.sum }}"}}}


def test_only_an_operator_is_offered_the_move_and_only_to_something_newer(visit, run_of):
    publish_flow({"name": "inner", "nodes": PAY}, user=SYSTEM)
    path = f"/runs/{run_of({'a': {'flow': 'inner'}}).id}/"
    assert "newer" not in visit("operator").get(path).text
    publish_flow({"name": "inner", "nodes": PAY | TELL}, user=SYSTEM)
    assert 'id="move"' in visit("operator").get(path).text
    page = visit("viewer").get(path).text
    assert "A sub-flow has a newer version" in page and 'id="move"' not in page
    assert visit("viewer").post(f"{path}rerun/?version=latest").status_code == 403


def test_the_dialog_shows_a_publish_since_it_opened_and_then_moves_the_run(site, open_page, name):
    api = site.api()
    run = api.wait(api.start(api.publish({"name": name, "nodes": PAY | TYPO})))
    api.publish({"name": name, "nodes": PAY | TELL})
    page = open_page(site, "operator", f"/runs/{run['id']}/")
    expect(page.locator("#newer-version")).to_have_text("v2 is newer")
    page.locator("#move").click()
    expect(page.locator("#affected")).to_have_text("tell")
    api.publish({"name": name, "nodes": {"transfer": PAY["pay"]}})
    page.get_by_role("button", name="Move the run").click()
    expect(page.locator("#rerun")).to_contain_text("has changed since you opened this")
    expect(page.locator("#removed")).to_contain_text("pay")
    page.get_by_label("Let 1 step repeat its side effect").check()
    page.get_by_role("button", name="Move the run").click()
    expect(page.locator("#run-status")).to_have_text("Succeeded")
    expect(page.locator('.graph-node[data-step="transfer"]')).to_be_visible()
    expect(page.locator("#move")).to_have_count(0)


def test_a_rejected_step_is_asked_again_on_the_latest_version(site, open_page, name):
    api, asking = site.api(), {"pay": PAY["pay"] | {"review": {"before": True}}}
    run = api.wait(api.start(api.publish({"name": name, "nodes": asking | TYPO})))
    api.decide(api.tasks(run)[0], "reject")
    api.wait(run, "failed")
    api.publish({"name": name, "nodes": asking | TELL})
    page = open_page(site, "operator", f"/runs/{run['id']}/?step=pay")
    page.get_by_role("button", name="Rerun…").click()
    page.get_by_label("Also move the run").click()
    expect(page.get_by_role("heading", name="May execute", exact=True)).to_be_visible()
    page.get_by_role("button", name="Rerun", exact=True).click()
    assert api.wait(run, "waiting")["version"] == 2


def test_failed_runs_are_retried_on_the_latest_version_through_a_confirmation(visit, run_of):
    run, operator = run_of(PAY | TYPO), visit("operator")
    publish_flow({"name": "example", "nodes": {"transfer": PAY["pay"]}}, user=SYSTEM)
    results = operator.post("/runs/retry/", {"run": run.id, "version": "latest"}, follow=True)
    assert 'name="version" value="latest"' in results.text and "side effects of transfer" in results.text
    operator.post("/runs/retry/", {"run": results.context["held_back"], "version": "latest", "confirm": "on"})
    run.refresh_from_db()
    assert (run.status, run.version.number) == ("queued", 2)


def test_the_dialog_shows_how_a_payment_changes_after_its_approval(site, open_page, name):
    def flow(amount):
        pay = {"tool": "probe_once", "needs": ["approve"], "input": {"to": "Acme", "amount": amount}}
        return {"name": name, "nodes": {"approve": {"tool": "echo", "review": {"before": True}}, "pay": pay}}

    api = site.api()
    run = api.wait(api.start(api.publish(flow("{{ approve.amonut }}")), {"amount": 40}))
    api.decide(api.tasks(run)[0], "accept")
    api.wait(run, "failed")
    api.publish(flow("{{ approve.amount * 100 }}"))
    page = open_page(site, "operator", f"/runs/{run['id']}/")
    page.get_by_role("button", name="Move to the latest version…").click()
    expect(page.locator("#changed")).to_contain_text("4000")
    page.get_by_label("Let the marked steps act").check()
    page.get_by_role("button", name="Move the run").click()
    assert api.wait(run, "succeeded")["output"]["pay"]["amount"] == 4000
