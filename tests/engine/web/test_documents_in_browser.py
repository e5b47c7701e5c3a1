from playwright.sync_api import expect

from engine.core.attachments import SCHEMA
from tests.support.waiting import until

PROPERTIES = {"document": SCHEMA, "account": {"type": "integer", "minimum": 1}}
INPUT = {"type": "object", "properties": PROPERTIES, "required": ["document"]}
DROP = """(count) => {
  const dataTransfer = new DataTransfer();
  for (let n = 0; n < count; n++) dataTransfer.items.add(new File([`invoice ${n}`], `${n}.txt`));
  dataTransfer.items.add(new File(["system"], ".DS_Store"));
  document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true, cancelable: true }));
}"""


def publish(site, name):
    site.api().publish({"name": name, "input_schema": INPUT, "nodes": {"a": {"tool": "echo"}}})


def inputs(site, name):
    api = site.api()
    return [api.run(run["id"])["input"] for run in api.get(f"/runs?flow={name}").json()["items"]]


def test_more_files_than_one_request_takes_are_dropped(site, name, open_page):
    publish(site, name)
    page = open_page(site, "operator", f"/files/documents/?flow={name}")
    page.evaluate(DROP, 102)
    page.locator("#dropped li").first.get_by_role("button", name="Remove").click()
    page.get_by_label("account").fill("7")
    page.get_by_role("button", name="Start 101 runs").dblclick(timeout=90_000)
    expect(page.get_by_text("101 of 101 runs finished")).to_be_visible(timeout=90_000)

    page.goto(f"{site.url}/files/documents/?flow={name}")
    page.evaluate(DROP, 3)
    page.get_by_role("button", name="Start 3 runs").click()
    expect(page.locator("#already-started")).to_contain_text("2 documents are repeats")
    page.get_by_role("button", name="Start 1 run").click()
    expect(page.get_by_text("1 of 1 run finished")).to_be_visible()
    expect(page.locator("#upload-first")).to_contain_text("0.txt")


def test_the_start_form_waits_for_its_file_and_keeps_it(site, name, open_page, tmp_path):
    publish(site, name)
    (file := tmp_path / "invoice.txt").write_text("An invoice")
    page, held = open_page(site, "operator", f"/runs/new/?flow={name}"), []
    page.route("**/attachments/", lambda route: held.append(route))
    page.get_by_label("account").fill("0")
    page.get_by_label("document").set_input_files(file)
    page.get_by_role("button", name="Start the run").click()
    expect(page.get_by_role("progressbar")).to_be_visible()
    until(lambda: page.evaluate("true") and held)  # Playwright calls a route's handler only during a call.
    held[0].continue_()
    expect(page.locator(".errorlist")).to_contain_text("1")
    expect(page.locator(".attached")).to_contain_text("invoice.txt")
    page.wait_for_load_state()
    page.get_by_label("account").fill("7")
    page.get_by_role("button", name="Start the run").click()
    page.wait_for_url("**/runs/*-*/")
    assert [(each["document"]["name"], each["account"]) for each in inputs(site, name)] == [
        ("invoice.txt", 7)
    ]


def test_the_editors_test_form_takes_a_file(site, name, open_page, tmp_path):
    publish(site, name)
    (file := tmp_path / "invoice.txt").write_text("An invoice")
    page = open_page(site, "admin", f"/flows/{name}/")
    page.get_by_role("link", name="Edit").click()
    page.get_by_role("button", name="Test", exact=True).click()
    page.locator("#test-form").get_by_label("document").set_input_files(file)
    page.get_by_role("button", name="Start test run").click()
    expect(page.locator("#test-status")).to_contain_text("Succeeded")
    expect(page.locator(".attached")).to_contain_text("invoice.txt")


def test_a_dropped_folder_gives_its_files_and_a_failed_one_is_sent_again(site, name, open_page, tmp_path):
    publish(site, name)
    for file in ("scans/b.txt", "scans/march/a.txt", "scans/Thumbs.db", "scans/.git/config"):
        (tmp_path / file).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / file).write_text(file)
    page = open_page(site, "operator", f"/files/documents/?flow={name}")
    page.route("**/attachments/", lambda route: route.fulfill(status=408), times=1)
    data = {"items": [], "files": [str(tmp_path / "scans")], "dragOperationsMask": 1}
    devtools = page.context.new_cdp_session(page)
    for kind in ("dragEnter", "dragOver", "drop"):
        devtools.send("Input.dispatchDragEvent", {"type": kind, "x": 600, "y": 250, "data": data})
    expect(page.locator(".dropped-name")).to_have_text(["a.txt", "b.txt"])
    page.get_by_role("button", name="Try again").click()
    page.get_by_role("button", name="Start 2 runs").click()
    expect(page.get_by_text("2 of 2 runs finished")).to_be_visible()
