import pytest
from playwright.sync_api import sync_playwright

from tests.support import needs
from tests.support.console import CHROMIUM_FLAGS, Console, sign_in


@pytest.fixture
def console(gateway, tenant):
    return Console(gateway.url, tenant.owner.key)


@pytest.fixture
def tab():
    """A browser that has not signed in. It says yes to every question, and no page may break its content policy."""
    faults = []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=needs.chromium(), args=CHROMIUM_FLAGS)
        page = browser.new_page(viewport={"width": 1280, "height": 800})
        page.set_default_timeout(90_000)
        page.on("dialog", lambda dialog: dialog.accept())
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on("console", lambda said: "Content Security Policy" in said.text and faults.append(said.text))
        yield page
    assert faults == []


@pytest.fixture
def browser_page(tab, gateway, tenant):
    """Signed in as the tenant's owner."""
    sign_in(tab, gateway.url, tenant.owner.key)
    return tab
