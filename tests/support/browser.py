"""Playwright, driving the Chromium on PATH."""

import asyncio
import re

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.accounts import PASSWORD
from tests.support.processes import require

# Chromium logs every answer such as 403 or 422, which pages give on purpose.
_REFUSAL = re.compile(r"Failed to load resource: the server responded with a status of 4")


def chromium_path():
    # The headless shell is Chromium without its windows, and opens a page in a third of the time.
    return require("Chromium", "chromium-headless-shell", "chromium", "chromium-browser", "google-chrome")


@pytest.fixture(scope="session")
def _chromium():
    program = chromium_path()
    expect.set_options(timeout=20_000)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=program, args=["--disable-gpu", "--disable-quic"]
        )
        loop = asyncio.get_running_loop()
        asyncio._set_running_loop(None)
        yield browser, loop
        asyncio._set_running_loop(loop)
        browser.close()


@pytest.fixture
def browser(_chromium):
    # Playwright's sync API leaves its loop marked as running in this thread, which would make later
    # async tests and Django's ORM refuse to work. So the mark is only there during a browser test.
    browser, loop = _chromium
    asyncio._set_running_loop(loop)
    yield browser
    for context in browser.contexts:
        context.close()
    asyncio._set_running_loop(None)


@pytest.fixture
def open_page(browser):
    """open_page(deployment, user="admin", path=None, **options of Playwright's new_context)

    Each page has a session of its own; None is a visitor. `page.errors` gathers console errors, policy
    violations and uncaught exceptions, and must end empty: clear it in a test that causes some on purpose.
    """
    pages = []

    def open_page(deployment, user="admin", path=None, password=PASSWORD, **options):
        context = browser.new_context(base_url=deployment.url, **options)
        cookies = deployment.cookies(user, password) if user else {}
        context.add_cookies([{"name": n, "value": v, "url": deployment.url} for n, v in cookies.items()])
        page = context.new_page()
        page.errors = []
        page.on("pageerror", lambda error: page.errors.append(str(error)))
        page.on("console", lambda message: page.errors.extend(_errors(message)))
        pages.append(page)
        if path:
            page.goto(path)
        return page

    yield open_page
    assert [error for page in pages for error in page.errors] == []


def _errors(message):
    url = message.location["url"]
    if message.type == "error" and ("/static/" in url or not _REFUSAL.match(message.text)):
        yield f"{message.text} ({url})"
