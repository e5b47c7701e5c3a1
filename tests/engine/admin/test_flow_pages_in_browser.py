"""Finding, rolling back, scheduling and deleting a flow, in a browser."""

import re

from playwright.sync_api import expect

from tests.support.waiting import until


def shell(site, code):
    return site.cli("shell", "--no-imports", "-c", f"from engine.models import *\n{code}").stdout.strip()


def admin_path(site, name):
    return f"/admin/engine/flow/{shell(site, f'print(Flow.objects.get(name={name!r}).pk)')}"


def test_an_operator_reaches_a_flows_graph_and_runs_from_the_top_bar(site, name, open_page):
    api = site.api()
    run = api.wait(api.start(api.publish({"name": name, "nodes": {"greet": {"tool": "echo"}}})))
    page = open_page(site, "operator", "/runs/")
    page.get_by_role("navigation", name="Main").get_by_role("link", name="Flows").click()
    page.wait_for_url("**/flows/")
    row = page.get_by_role("row").filter(has_text=name)
    while not row.count():  # Other tests' flows may fill the first pages.
        page.goto("/flows/" + page.locator("a[rel=next]").get_attribute("href"))
    expect(row).to_contain_text("Succeeded")
    row.get_by_role("link", name=name).click()
    expect(page.locator(".graph [data-step=greet]")).to_be_visible()
    expect(page.locator(f"a[href*='{run['id']}']")).to_be_visible()
    expect(page.get_by_role("link", name="Start a run")).to_be_visible()
    expect(page.get_by_role("link", name="Edit", exact=True)).to_have_count(0)


def test_the_current_text_is_not_offered_for_a_rollback(site, name, open_page):
    for node in "ab":
        site.api().publish({"name": name, "nodes": {node: {"tool": "echo"}}})
    first = f"{admin_path(site, name)}/versions/?to=1"
    page, stale = (open_page(site, "admin", first) for _ in range(2))
    page.get_by_role("button", name="Roll back to v1").click()
    expect(page.get_by_text("Rolled back. The current version is")).to_be_visible()
    page.goto(first)
    expect(page.get_by_text("The current version has the same text.")).to_be_visible()
    expect(page.get_by_role("button", name="Roll back")).to_have_count(0)

    stale.get_by_role("button", name="Roll back to v1").click()
    expect(stale.get_by_text("Not rolled back")).to_be_visible()
    expect(stale.locator("a.version")).to_have_count(3)


def test_a_weekend_schedule_is_saved_and_then_listed_before_its_flow_is_deleted(site, name, open_page):
    site.api().publish({"name": name, "nodes": {"a": {"tool": "echo"}}})
    page = open_page(site, "admin", "/admin/engine/schedule/add/")
    page.locator("#id_name").fill(f"{name}-weekends")
    page.locator("#id_flow").select_option(label=name)
    page.locator("#id_user").select_option(label="operator")
    page.locator("#id_cron").fill("0 9 * * SAT-SUN")
    page.locator("#id_enabled").uncheck()  # A run would keep the flow from being deleted.
    expect(page.locator("#id_input")).to_have_value("{}")
    page.get_by_role("button", name="Save and continue editing").click()
    page.wait_for_url("**/change/")
    expect(page.locator("#id_cron")).to_have_value("0 9 * * SAT-SUN")
    expect(page.locator("#id_input")).to_have_value("{}")

    shell(
        site,
        f"s = Schedule.objects.get(flow__name={name!r})\n"
        f"InboundWebhook.objects.create(name='{name}-shop', flow=s.flow, user=s.user)",
    )
    page.goto(f"{admin_path(site, name)}/delete/")
    expect(page.locator("#deleted")).to_contain_text(f"Schedule{name}-weekends")
    expect(page.locator("#deleted")).to_contain_text(f"Inbound webhook{name}-shop")
    page.get_by_role("button", name="Delete flow").click()
    page.wait_for_url(re.compile("/flows?/$"))
    assert site.api().get(f"/flows/{name}").status_code == 404


def test_a_flow_whose_reviewed_run_was_pruned_says_why_it_stays(site, name, open_page):
    api = site.api()
    run = api.wait(api.start(api.publish({"name": name, "nodes": {"a": {"tool": "human"}}})), "waiting")
    api.post(f"/runs/{run['id']}/cancel")
    # `prune_runs` would also take the runs of other tests.
    prune = (
        "from django.utils.timezone import now; from engine.transitions.pruning import _delete\n"
        f"print(_delete([Run.objects.get(flow__name={name!r}).pk], now()))"
    )
    until(lambda: shell(site, prune) == "1")
    page = open_page(site, "admin", f"{admin_path(site, name)}/delete/")
    expect(page.get_by_role("heading", name=f"{name} cannot be deleted")).to_be_visible()
    expect(page.get_by_text("It has review tasks")).to_be_visible()
    expect(page.get_by_role("button", name="Delete flow")).to_have_count(0)
