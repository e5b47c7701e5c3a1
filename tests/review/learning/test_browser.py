from playwright.sync_api import expect

from tests.review.learning.team import ROWS


def test_an_admin_retrains_and_replays_while_the_server_works_in_the_background(shared_deployment, open_page):
    site = shared_deployment("embedded")
    (site.folder / "parcels.csv").write_text(
        "text,label\n" + "".join(f"{text},{label}\n" for text, label in ROWS)
    )
    site.cli("examples", "import", "parcels", "parcels.csv")
    api = site.api()
    node = {"tool": "classify", "config": {"examples": "parcels"}, "review": {"below": 1, "queue": "parcels"}}
    api.publish({"name": "parcels", "nodes": {"intent": node}})
    [task] = api.tasks(api.wait(api.start("parcels", {"text": "I forgot my password"})))
    api.decide(task, "edit", output={"label": "account"})

    page = open_page(site, "admin", "/quality/parcels/intent/")
    page.get_by_role("button", name="Retrain").click()
    expect(page.locator("#model-2")).to_contain_text("Candidate", timeout=90_000)
    page.get_by_role("button", name="Promote by hand").click()
    expect(page.locator("#model-2")).to_contain_text("Serving")

    page.goto(f"{site.url}/admin/engine/flow/?q=parcels")
    page.get_by_role("link", name="parcels", exact=True).click()
    expect(page.locator("#editor")).to_have_attribute("aria-busy", "false")
    page.get_by_role("button", name="Replay").click()
    expect(page.get_by_role("heading", name="Replay past decisions")).to_be_visible()
    page.get_by_role("button", name="Replay").click()
    expect(page.locator(f"#task-{task['id']}")).to_contain_text("Mended")
