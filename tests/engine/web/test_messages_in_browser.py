"""What the pages of runs and files say of a step's time, a refused retry and bad input, in a browser."""

import pytest
from playwright.sync_api import expect

SCHEMA = {"type": "object", "properties": {"count": {"type": "integer", "minimum": 1}}}


def test_a_step_shows_its_own_time_after_its_output_is_edited_a_minute_later(site, name, open_page):
    api = site.api()
    run = api.wait(api.start(api.publish({"name": name, "nodes": {"a": {"tool": "echo"}}})), "succeeded")
    backdate = (
        "import time; from engine.models import Step; began = time.time() - 63\n"
        f"Step.objects.filter(run={run['id']!r}).update(started_at=began, finished_at=began + 3)"
    )
    site.cli("shell", "-c", backdate)
    page = open_page(site, "operator", f"/runs/{run['id']}/?step=a")
    page.get_by_role("button", name="Rerun…").click()
    page.get_by_role("button", name="Edit output").click()
    page.get_by_label("New output").fill('{"word": "edited"}')
    expect(page.locator("#impact")).to_contain_text("edited")
    page.get_by_role("button", name="Rerun", exact=True).click()
    expect(page.locator("#step-output")).to_contain_text("edited")
    expect(page.locator("dt:text-is('Took') + dd")).to_have_text("3.0 s")
    expect(page.locator(".timeline td.number")).to_have_text("3.0 s")


def test_a_run_that_its_flows_output_failed_is_not_called_retried(site, name, open_page):
    api = site.api()
    api.publish({"name": name, "nodes": {"a": {"tool": "probe"}}, "output": "{{ 1 / a.count }}"})
    run = api.wait(api.start(name, {"count": 0}), "failed")
    page = open_page(site, "operator", f"/runs/?flow={name}")
    page.get_by_label("Select every failed run").check()
    page.get_by_role("button", name="Retry from the failed step").click()
    expect(page.get_by_role("heading")).to_have_text("Retried 0 of 1 run")
    for words in ("Not retried", "No step failed"):
        expect(page.locator(".retried tbody")).to_contain_text(words)
    assert (api.run(run)["status"], site.probe.count("a", run=run["id"])) == ("failed", 1)


@pytest.mark.parametrize(
    ("locale", "too_small", "not_whole", "advice"),
    [
        ("en-US", "Enter 1 or more.", "Enter a whole number", "Choose its encoding, or save it as UTF-8."),
        ("zh-CN", "不能小于 1。", "请输入整数", "请选择正确的编码"),
    ],
    ids=["english", "chinese"],
)
def test_a_bad_value_encoding_and_row_are_explained_in_the_pages_language(
    site, name, open_page, tmp_path, locale, too_small, not_whole, advice
):
    site.api().publish({"name": name, "input_schema": SCHEMA, "nodes": {"a": {"tool": "echo"}}})
    page = open_page(site, "operator", f"/runs/new/?flow={name}", locale=locale)
    page.locator("[name=field0]").fill("0")
    page.keyboard.press("Enter")
    expect(page.locator(".field .errorlist")).to_contain_text(too_small)

    (file := tmp_path / "counts.csv").write_text("count,note\n2,Café\nlots,tea\n0,milk\n", "cp1252")
    page.goto(f"/files/?flow={name}")
    page.locator("#file").set_input_files(file)
    page.locator(".upload-form button").click()
    expect(page.get_by_role("alert")).to_contain_text(advice)
    expect(page.locator("body")).not_to_contain_text("--encoding")
    page.locator("[name=encoding]").select_option("cp1252")
    expect(page.locator("#upload-faults td.prose")).to_contain_text([not_whole, too_small])
