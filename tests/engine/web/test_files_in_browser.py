import csv

from playwright.sync_api import expect

SCHEMA = {
    "type": "object",
    "properties": {"text": {"type": "string"}, "day": {"type": "string", "format": "date"}},
    "required": ["text"],
}


def test_a_file_goes_from_its_preview_to_its_results(site, name, open_page, tmp_path):
    node = {"tool": "probe", "config": {"gate": name}}
    site.api().publish({"name": name, "input_schema": SCHEMA, "nodes": {"a": node}, "output": "{{ a }}"})
    # Large enough to be left to the runner, so that the page has to follow by itself.
    rows = [f"Café {index},1/2/2024,{'x' * 12_000}" for index in range(20)]
    (file := tmp_path / "comments.csv").write_text("\n".join(["Comment,Day,Notes", *rows, "a,b"]), "cp1252")
    page = open_page(site, "operator", f"/files/?flow={name}")
    page.get_by_label("File", exact=True).set_input_files(file)
    page.get_by_role("button", name="Upload and preview").click()

    expect(page.get_by_role("alert")).to_contain_text("not UTF-8 text")
    page.get_by_label("Encoding").select_option("cp1252")
    expect(page.get_by_role("alert")).to_contain_text("No column is named 'text'")
    page.get_by_label("text", exact=True).select_option(label="Comment")
    expect(page.locator("#upload-faults")).to_contain_text("could be 2024-02-01 or 2024-01-02")
    page.get_by_label("Dates").select_option("dmy")
    expect(page.locator("#upload-sample")).to_contain_text("2024-02-01")
    page.get_by_label("Skip the bad rows").check()
    page.get_by_role("button", name="Start 20 runs").dblclick()

    expect(page.get_by_text("0 of 20 runs finished")).to_be_visible()
    site.probe.open(name)
    expect(page.get_by_text("20 of 20 runs finished")).to_be_visible()
    with page.expect_download() as download:
        page.get_by_role("link", name="Results as CSV").click()
    with open(download.value.path(), encoding="utf-8-sig", newline="") as results:
        assert [row["output.text"] for row in csv.DictReader(results)] == [
            *(f"Café {n}" for n in range(20)),
            "",
        ]
    assert len(site.api().get(f"/runs?flow={name}").json()["items"]) == 20


def test_a_files_layout_is_chosen_and_its_runs_are_retried_and_cancelled(site, name, open_page, tmp_path):
    fails_once = {"tool": "probe", "config": {"fail": 1, "retryable": False}}
    nodes = {"a": fails_once, "b": {"tool": "probe", "needs": ["a"], "config": {"pause": True}}}
    site.api().publish({"name": name, "input_schema": SCHEMA, "nodes": nodes})
    rows = [f"{index};Comment {index};2024-03-01" for index in range(12)]
    lines = ["Exported;Monday;by Ann", "Number;Text;Day", *rows, "", "12;Late;soon"]
    (file := tmp_path / "comments.csv").write_text("\n".join(lines))
    page = open_page(site, "operator", f"/files/?flow={name}")
    page.get_by_label("File", exact=True).set_input_files(file)
    page.get_by_role("button", name="Upload and preview").click()

    expect(page.get_by_role("alert")).to_contain_text("No column is named 'text'")
    page.get_by_label("Header line").select_option("2")
    expect(page.locator("#upload-layout")).to_contain_text("1: Exported · Monday · by Ann")
    page.get_by_label("Skip the bad rows").check()
    page.get_by_role("button", name="Start 12 runs").click()
    expect(page.get_by_text("12 of 12 runs finished")).to_be_visible()

    page.locator("#upload-progress").get_by_role("link", name="Failed").click()
    expect(page.locator("#run-table tbody tr")).to_have_count(12)
    page.get_by_role("link", name="comments.csv").click()
    page.get_by_role("button", name="Retry the failed runs").click()
    expect(page.get_by_role("heading", name="Retried 12 of 12 runs")).to_be_visible()
    page.get_by_role("link", name="Back to the file").click()
    page.get_by_role("button", name="Cancel the unfinished runs").click()
    page.get_by_role("button", name="Cancel the runs").click()
    expect(page.locator("#upload-progress").get_by_role("link", name="Cancelled")).to_contain_text("12")

    page = open_page(site, "admin", "/admin/engine/exampleset/add/")
    page.get_by_label("File").set_input_files(file)
    expect(page.locator("#example-preview")).to_contain_text("No column is named")
    for label, value in (("Header line", "2"), ("Label column", "Day")):
        page.get_by_label(label).fill(value)
        page.get_by_label(label).blur()
    expect(page.locator("#example-preview")).to_contain_text("Comment 2")


def test_the_admin_is_told_of_too_many_example_documents_before_they_are_sent(site, open_page):
    page = open_page(site, "admin", "/admin/engine/exampleset/add/")
    files = [{"name": f"{n}.pdf", "mimeType": "application/pdf", "buffer": b"%PDF-"} for n in range(100)]
    documents = page.get_by_label("Documents")
    documents.set_input_files(files)
    assert "at most 99 documents" in documents.evaluate("(input) => input.validationMessage")
    documents.set_input_files(files[:99])
    assert documents.evaluate("(input) => input.checkValidity()")
