import json
import re
from zoneinfo import ZoneInfo

import pytest
import redis
from playwright.sync_api import expect
from rq import Queue

from tests.support.accounts import PASSWORD
from tests.support.waiting import until


def test_the_language_and_the_zone_follow_the_user_into_the_admin(shared_deployment, open_page):
    site = shared_deployment("embedded")
    page = open_page(site, None, "/admin/toolsnode_site/token/add/", timezone_id="Asia/Shanghai")
    page.get_by_role("button", name="简体中文").click()
    expect(page.locator("html")).to_have_attribute("lang", "zh-hans")
    page.get_by_label("用户名").fill("admin")
    page.get_by_label("密码").fill(PASSWORD)
    page.keyboard.press("Enter")
    page.locator(".account-button").click()
    page.get_by_role("button", name="English").click()
    expect(page.locator("html")).to_have_attribute("lang", "en")

    page.locator("#id_user").select_option(label="outsider")
    page.locator("#id_expires_at_0").fill("2099-01-01")
    page.locator("#id_expires_at_1").fill("08:00")
    page.locator("[name=_save]").click()
    expect(page.get_by_role("heading", name="New API token")).to_be_visible()
    stored = json.loads(site.cli("token", "list", "outsider").stdout.splitlines()[-1])
    assert stored["expires_at"] == "2099-01-01T00:00:00Z"
    page.goto("/admin/toolsnode_site/token/")
    expect(page.get_by_text("Jan. 1, 2099, 8 a.m.")).to_be_visible()

    page.locator(".account-button").click()
    page.get_by_role("button", name="Sign out").click()
    expect(page).to_have_url(re.compile("/login/"))


@pytest.mark.parametrize("zone", ["Mars/Olympus", "Asia", "../UTC", ""])
def test_an_unknown_zone_reads_as_utc(client, users, zone):
    client.force_login(users["admin"])
    client.cookies["toolsnode_zone"] = zone
    assert 'data-admin-utc-offset="0"' in client.get("/admin/").text


def test_the_queues_pages_work_under_the_policy(deploy, open_page):
    site = deploy("cluster", workers=0)
    with redis.Redis.from_url(site.redis.url) as connection:
        queue = Queue(connection=connection)
        job, _ = (queue.enqueue("math.sqrt", -1) for _ in range(2))
        site.start_worker()
        until(lambda: queue.failed_job_registry.count == 2)
    page = open_page(site, "admin", "/admin/", timezone_id="Asia/Shanghai")
    page.locator("#content-main a[href*='django_rq/dashboard']").first.click()
    links = page.locator("#results_list a").evaluate_all("links => links.map(link => link.href)")
    assert len(links) == 8
    for link in links:
        assert page.goto(link).ok
    page.goto(links[5])
    page.locator("#action-toggle").check()
    expect(page.locator("input.action-select:checked")).to_have_count(2)
    page.get_by_role("link", name=job.id[:8]).click()
    created = job.created_at.astimezone(ZoneInfo("Asia/Shanghai"))
    expect(page.get_by_text(f"{created:%Y-%m-%d %H:%M:%S}").first).to_be_visible()
    page.locator("tr.rq-clickable td").first.click()
    expect(page.get_by_role("heading", name="Result")).to_be_visible()
