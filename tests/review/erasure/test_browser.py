from playwright.sync_api import expect


def test_an_admin_finds_a_subject_previews_its_erasure_and_confirms(deployment, open_page):
    api = deployment.api("admin")
    node = {"tool": "echo", "review": {"when": "{{ true }}"}}
    flow = api.publish({"name": "to_erase", "subject": "{{ input.who }}", "nodes": {"check": node}})
    run = api.wait(api.start(flow, {"who": "customer-4711", "text": "Please refund my order."}))
    page = open_page(deployment, "admin", "/runs/")
    page.get_by_role("searchbox").fill("customer-4711")
    page.get_by_role("button", name="Search").click()
    page.wait_for_url("**/?q=customer-4711")
    expect(page.locator("tbody tr")).to_have_count(1)
    page.get_by_role("link", name="Erase data…").click()
    page.get_by_role("button", name="Preview").click()
    expect(page.locator("#refusals")).to_contain_text("It has not ended")

    api.decide(api.tasks(run)[0])
    api.wait(run, "succeeded")
    page.get_by_role("button", name="Preview").click()
    page.get_by_label("I understand").check()
    page.get_by_role("button", name="Erase 1 run").click()
    page.get_by_role("heading", name="Erased").wait_for()
    assert api.get(f"/runs/{run['id']}").status_code == 404
