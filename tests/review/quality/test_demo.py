import json
import re

from playwright.sync_api import expect

from tests.support.waiting import until
from toolsnode_site.demo.samples import table


def test_the_sample_repeats_no_text_and_none_was_trained_on():
    texts = [row["text"] for name in ("audited_comments", "comment_examples") for row in table(name)]
    assert len(set(texts)) == len(texts)


def test_the_demo_certifies_a_threshold_and_says_that_its_decisions_are_simulated(deploy, open_page):
    site = deploy(start=False, env={"TOOLSNODE_TOOLS": None})
    assert re.search("Password", site.start_server("demo").output)
    page = open_page(site, "admin", "/quality/")
    until(lambda: page.reload() and page.get_by_text("Certified, not published").count(), timeout=90)
    page.get_by_role("link", name="comment_audit").click()
    expect(page.get_by_text("150 of the 150 decisions behind this page are simulated")).to_be_visible()
    expect(page.locator("#certificate")).to_contain_text("at most 10% of that is wrong")
    expect(page.locator("#certificate")).to_contain_text("150 labels on 150 different inputs")
    expect(page.locator("figure.chart")).to_have_count(3)
    page.get_by_role("button", name="Publish").click()
    expect(page.get_by_text("Version 2 of comment_audit has the threshold")).to_be_visible()

    export = site.api("admin").get("/decisions/export", params={"format": "jsonl"}).text
    rows = [json.loads(line) for line in export.splitlines()]
    assert {row["simulated"] for row in rows} == {True}
    for path in (f"/inbox/{rows[0]['task']}/", f"/runs/{rows[0]['run']}/?step=classify", "/inbox/history/"):
        page.goto(site.url + path)
        expect(page.get_by_text("Simulated").first).to_be_visible()
