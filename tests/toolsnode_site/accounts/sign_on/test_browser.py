from playwright.sync_api import expect

from tests.toolsnode_site.accounts.sign_on.providers import RealProvider, environment


def test_people_sign_in_through_a_real_provider(deploy, mode, open_page):
    site = deploy(mode, start=False)

    def sign_on(subject, button="Continue"):
        page = open_page(site, None, "/runs/?status=waiting")
        expect(page.locator("[type=password]")).to_have_count(0)
        page.get_by_role("link", name="Continue with single sign-on").click()
        page.locator("[name=subject]").fill(subject)
        page.get_by_role("button", name=button).click()
        page.wait_for_url(f"{site.url}/**")
        return page

    with RealProvider(site.url) as provider:
        site.env |= environment(provider.url, site.url) | {"TOOLSNODE_PASSWORDS": "off"}
        site.start(workers=0)
        provider.knows(s1={"preferred_username": "admin", "groups": ["leads"]})
        first = sign_on("s1")
        expect(first).to_have_url("/runs/?status=waiting")
        first.get_by_title("Your account").click()
        expect(first.locator("#account p")).to_have_text("admin-2 Operator")
        expect(first.get_by_text("Change password")).to_have_count(0)

        first.goto("about:blank")  # Its socket would be refused once the person's access changes.
        provider.restart()  # With another signing key.
        provider.knows(s1={"preferred_username": "renamed", "groups": "payers"})
        second = sign_on("s1")
        expect(second.locator("#account p")).to_have_text("admin-2 Reviewer")
        second.goto("about:blank")
        expect(sign_on("s1", "Cancel").get_by_role("alert")).to_contain_text("access_denied")

        provider.knows(s1={"groups": ["alumni"]})
        expect(sign_on("s1").get_by_role("alert")).to_contain_text("None of your groups")
        first.goto("/inbox/")
        expect(first).to_have_url("/login/?next=/inbox/")

    first.get_by_role("link", name="Continue with single sign-on").click()
    expect(first.get_by_role("alert")).to_contain_text("provider is down")
    first.errors[:] = [each for each in first.errors if "502" not in each]
    assert "only+for/tests" not in site.server.output
