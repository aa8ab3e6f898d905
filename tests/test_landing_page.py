"""The whole chain, as a newcomer runs it: the example, under `capgate dev`, with no vendor key and no network."""

import io
import re
import subprocess
import sys
from contextlib import contextmanager

from PIL import Image
from playwright.sync_api import sync_playwright

from tests.cli.commands import Dev
from tests.support import needs
from tests.support.gateway import clean_environment


def run_example(dev, topic):
    """The addresses that it prints."""
    command = [sys.executable, needs.ROOT / "examples/landing_page.py", topic]
    done = subprocess.run(command, env=clean_environment() | dev.env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return dict(re.findall(r"^(\w+): +(http\S+)$", done.stdout, re.MULTILINE))


@contextmanager
def browser_tab(chromium):
    only_our_sites = "--host-resolver-rules=MAP *.pages.localhost 127.0.0.1, MAP * ^NOTFOUND"
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=[only_our_sites, "--no-proxy-server"])
        yield browser.new_page()
        browser.close()


def test_the_example_ships_a_page_that_a_browser_shows_and_that_can_be_rolled_back(tmp_path):
    chromium = needs.chromium()
    with Dev(tmp_path) as dev, browser_tab(chromium) as tab:
        first = run_example(dev, "Heat pumps <b>& more</b>")
        assert Image.open(io.BytesIO(dev.download({"url": first["Screenshot"]}))).width >= 390

        def shown():
            tab.goto(first["Published"])
            assert tab.evaluate("document.images[0].naturalWidth") == 960
            return tab.inner_text("h1"), tab.locator("img").screenshot()

        first_look = shown()
        assert first_look[0] == "Heat pumps <b>& more</b>"

        assert run_example(dev, "Tide mills")["Published"] == first["Published"]
        heading, picture = shown()
        assert (heading, picture != first_look[1]) == ("Tide mills", True)

        dev.agent.succeed("page.publish", {"site": "launch", "version": 1})
        assert shown() == first_look
