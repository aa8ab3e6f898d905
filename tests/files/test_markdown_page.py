import pytest
from hypothesis import given
from hypothesis import strategies as st
from lxml import html

from capgate.content.markdown_page import render_pages
from tests.support import media, needs

WIDE = f"""\
# {"Unbreakable" * 12}

https://example.test/{"x" * 200} and `{"y" * 200}`

![wide]({media.data_uri(media.image(3000, 20))})

| {" | ".join(["Heading"] * 20)} |
|{"---|" * 20}
| {"some words of prose " * 4} |

```
{"z" * 300}
```
"""


def source(markdown, path="notes.html"):
    return render_pages({path: markdown}, {path})[path]


def page(markdown):
    return html.fromstring(source(markdown))


@pytest.mark.parametrize(
    ("markdown", "title"),
    [
        ("Intro\n\n## The *real* `deal` 图表\n\n# Later", "The real deal 图表"),
        ("# </title> & {body}", "</title> & {body}"),
        ("---\ntitle: 'Given'\ntags:\n  - a\n---\n# Heading", "Given"),
        ("No heading", "notes"),
    ],
)
def test_the_title_is_the_first_heading(markdown, title):
    assert page(markdown).findtext(".//title") == title


def test_front_matter_is_not_shown_but_a_leading_rule_is():
    rendered = page("---\nlang: de\ndescription: Kurz\n---\nText")
    assert (rendered.get("lang"), rendered.xpath("//meta[@name='description']/@content")) == ("de", ["Kurz"])
    assert rendered.find(".//main").text_content().strip() == "Text"
    assert [each.tag for each in page("---\n# Kept\n---\n").find(".//main")] == ["hr", "h1", "hr"]


def test_front_matter_that_never_closes_is_shown():
    assert page("---\n" + "-a: b\n" * 100).find(".//main").text_content().count("-a: b") == 100


def test_markdown_saved_on_windows_gives_the_same_page():
    clean = "---\ntitle: T\n---\n# Plan\n\n- [x] one\n\n```\ncode\n```\n"
    assert source("\ufeff" + clean.replace("\n", "\r\n")) == source(clean)


def test_tables_code_tasks_and_anchors_are_rendered():
    rendered = page(
        "# A b!\n# A b!\n|x|y|\n|-|-:|\n|1|2|\n\n```py\nif a < b:\n    c\n```\n- [x] done\n- [ ] *open*\n- [y] no"
    )
    assert rendered.xpath("//h1/@id") == ["a-b", "a-b-1"]
    assert rendered.xpath("//td/text()") == ["1", "2"]
    assert rendered.findtext(".//pre/code") == "if a < b:\n    c\n"
    items = [(item.text_content(), [box.checked for box in item.iter("input")]) for item in rendered.iter("li")]
    assert items == [("done", [True]), ("open", [False]), ("[y] no", [])]


def test_a_bare_address_becomes_a_link_without_its_sentence():
    text = "See http://a.test/x?a=1&b=2. (Or http://a.test/b_(c)), 见http://a.test/d。"
    rendered = page(f"{text} `http://code.test` [http://label.test](/e)")
    assert rendered.xpath("//a/@href") == ["http://a.test/x?a=1&b=2", "http://a.test/b_(c)", "http://a.test/d", "/e"]
    assert rendered.find(".//p").text_content().startswith(text)


def test_a_link_to_markdown_follows_it_only_where_it_became_a_page():
    links = "[a](../图.md#top) [b](/docs/b.md) [c](kept.md) [d](http://a.test/图.md) [e](missing.md)"
    pages = {"docs/b.html": links, "图.html": "", "docs/kept.html": ""}
    rendered = html.fromstring(render_pages(pages, {*pages, "docs/kept.md"})["docs/b.html"])
    expected = ["../%E5%9B%BE.html#top", "/docs/b.html", "kept.md", "http://a.test/%E5%9B%BE.md", "missing.md"]
    assert rendered.xpath("//a/@href") == expected


def test_raw_html_and_script_links_stay_text():
    text = "<script>alert(1)</script> <b>b</b> [x](javascript:alert(1)) [y](data:text/html,hi)"
    paragraph = page(text).find(".//p")
    assert (paragraph.text, list(paragraph)) == (text, [])


PIECES = ["<script>", "<i onclick=", "[a](", "![", "](", "JavaScript:", "http://a", '"', ")", " ", "\n", "# ", "```"]


@given(st.lists(st.sampled_from([*PIECES, "- [x] ", "---\nlang: ", "\n---\n", "|", "*"]), max_size=14).map("".join))
def test_no_markdown_puts_script_in_the_page(markdown):
    for element in page(markdown).iter():
        assert element.tag not in ("script", "i")
        assert not [name for name in element.attrib if name.startswith("on")]
        assert not element.get("href", "").lower().startswith("javascript:")


def test_the_page_fits_a_phone_follows_dark_mode_and_asks_for_nothing():
    chromium = needs.chromium()
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=["--disable-gpu", "--disable-quic"])
        tab, asked = browser.new_page(viewport={"width": 320, "height": 600}, offline=True), []
        tab.on("request", lambda request: asked.append(request.url))
        tab.set_content(source(WIDE).decode())
        assert tab.evaluate("document.documentElement.scrollWidth") == 320
        assert tab.locator("td.prose").bounding_box()["width"] > 160
        background = "getComputedStyle(document.body).backgroundColor"
        light = tab.evaluate(background)
        tab.emulate_media(color_scheme="dark")
        assert (light, tab.evaluate(background)) == ("rgb(255, 255, 255)", "rgb(20, 22, 27)")
        assert not [url for url in asked if not url.startswith("data:")]
