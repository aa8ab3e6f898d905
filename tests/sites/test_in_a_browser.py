"""What depends on how a real browser treats cookies and caches."""

from playwright.sync_api import sync_playwright

from tests.support import needs
from tests.support.sites import deploy

ONLY_OUR_SITES = "--host-resolver-rules=MAP *.pages.localhost 127.0.0.1, MAP * ^NOTFOUND"


def version(name):
    return {"index.html": f"<h1>{name}</h1>", "lazy.js": f"export default '{name}'"}


def test_a_visitor_signs_in_and_an_open_page_keeps_to_its_version_until_it_is_reloaded(tenant):
    chromium = needs.chromium()
    url = deploy(tenant, version("one"), password="open sesame")["url"]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=[ONLY_OUR_SITES, "--no-proxy-server"])
        tab = browser.new_page()

        def page_and_script():
            return tab.inner_text("h1"), tab.evaluate("import('/lazy.js').then(module => module.default)")

        tab.goto(url)
        tab.fill("input[type=password]", "open sesame")
        with tab.expect_navigation():
            tab.keyboard.press("Enter")
        deploy(tenant, version("two"))
        assert page_and_script() == ("one", "one")
        tab.reload()
        assert page_and_script() == ("two", "two")

        # The page is the same as before, so only a 304 tells the browser that the version has changed.
        deploy(tenant, version("two") | {"lazy.js": "export default 'three'"})
        tab.reload()
        assert page_and_script() == ("two", "three")
