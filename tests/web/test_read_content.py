"""What counts as a page's content, with no gateway."""

import pytest

from capgate.content.reading.document import parse
from capgate.content.reading.encodings import narrow_encoding

URL = "https://site.test/page"
PARAGRAPHS = "".join(
    f"<p>Paragraph {n} tells how our bakery began in a small kitchen by the river, and why we still knead every loaf "
    f"by hand before sunrise, even on day {n} of a hard winter when the ovens take hours to warm.</p>"
    for n in range(6)
)
ARTICLE = '<meta property="og:type" content="article">'
LINKS = "<a href=/a>Elsewhere</a> <a href=/b>Further</a>"


def page(html):
    return parse(URL, html.encode(), "text/html; charset=utf-8")


@pytest.mark.parametrize("top", ["<div><h1>Bread</h1></div><div class=about>{}</div>", "<div><h1>Bread</h1>{}</div>"])
def test_a_landing_page_with_no_landmark_keeps_all_but_its_furniture(top):
    rest = "<div class=pricing>$4 a loaf</div><div class=contact>555 0100</div><ul><li><a href=/faq>FAQ</a></ul>"
    markdown = page(f"<body><div class=navbar>{LINKS}</div>{top.format(PARAGRAPHS)}{rest}").markdown
    assert markdown.startswith("# Bread\n\nParagraph 0")
    assert markdown.endswith("$4 a loaf\n\n555 0100\n\n- [FAQ](https://site.test/faq)")


@pytest.mark.parametrize(
    "html",
    [
        "<section class=menu><h2>Lunch</h2><p>Kept soup, $4</section>",
        "<div class=cookie-recipe>Kept butter</div>",
        "<div class=market-share>Kept 40%</div>",
        "<div id=comments><p>Kept reply</div>",
        "<h2 class='scroll-mt-[var(--navbar-height)]'>Kept</h2>",
        "<div class='md:ad'>Kept</div>",
        "<div class=bg-sidebar><pre>Kept()</pre></div>",
        "<div class=ads><table><tr><th>Campaign<th>Clicks<tr><td>Kept<td>9</table></div>",
        "<ul><li class=nav-item><a class=nav-link href=/a>Kept</a></ul>",
        "<div class=card-footer>Kept $9</div>",
    ],
)
def test_a_name_alone_does_not_remove_content(html):
    assert "Kept" in page(f"<main><h1>Bread</h1>{PARAGRAPHS}{html}</main>").markdown


@pytest.mark.parametrize(
    "html",
    [
        f"<div class=menu>{LINKS}</div>",
        f"<div class=social-share>{LINKS}</div>",
        "<div class=cookie-banner>We use cookies.</div>",
        "<div class=newsletter>Sign up <input></div>",
        f"<button aria-expanded=false>Menu</button><div hidden>{LINKS}</div>",
        "<div hidden>Thanks!</div><button>Copy</button>",
    ],
)
def test_what_also_looks_like_furniture_is_removed(html):
    assert page(f"<main>{PARAGRAPHS}{html}</main>").markdown == page(PARAGRAPHS).markdown


@pytest.mark.parametrize(
    ("html", "markdown"),
    [
        ("<button aria-expanded=false>Why?</button><div hidden>Because.</div>", "Why?\n\nBecause."),
        ("<dl><dt><button>Why?</button></dt><dd style='display:none'>Because.</dl>", "Why?\n\nBecause."),
        (
            "<h5><button aria-expanded aria-controls=a>Why?</button></h5><hr><p id=a hidden>So.",
            "##### Why?\n\n---\n\nSo.",
        ),
        ("<p>Press <button>Save</button> to go on", "Press Save to go on"),
        ("<main><template id='B:0'></template><p>End</main><div hidden id='S:0'><p>Late</div>", "Late\n\nEnd"),
        ("<div hidden id='S:0'><template id='B:0'></template>Late</div>", "Late"),
    ],
)
def test_what_is_a_click_or_a_moment_away_is_kept(html, markdown):
    assert page(html).markdown == markdown


@pytest.mark.parametrize(
    ("cells", "row"),
    [
        ("<td>a<td><svg></svg><span class=sr-only>Yes</span>", "a | Yes"),
        ("<td>a<span class=sr-only>no</span><td><svg><title>Yes</title></svg>", "a | Yes"),
        ("<td class=ln>12<td class=ln>Smith", "12 | Smith"),
        ("<form><td>a</td><td>b</td></form>", "a | b"),
        ("<td>a<td><pre>x = 1\ny = 2</pre>", "a | `x = 1`<br>`y = 2`"),
    ],
)
def test_a_table_keeps_every_cell(cells, row):
    assert (
        page(f"<table><tr><th>A<th>B</tr><tr>{cells}</tr></table>").markdown == f"| A | B |\n| --- | --- |\n| {row} |"
    )


def test_numbered_code_loses_only_its_numbers():
    assert page("<pre class=linenos><span class=ln>1</span>go()</pre>").markdown == "```\ngo()\n```"


@pytest.mark.parametrize(
    ("formula", "spelled"),
    [
        ("<mfrac><mn>1</mn><mn>2</mn></mfrac>", "1/2"),
        ("<msup><mn>10</mn><mn>3</mn></msup>", "10^3"),
        ("<mn>3</mn><mfrac><mrow><mi>a</mi><mo>+</mo><mn>1</mn></mrow><mn>2</mn></mfrac>", "3((a+1)/2)"),
        ("<semantics><mn>1</mn><annotation encoding=application/x-tex>\\frac12</annotation></semantics>", "\\frac12"),
    ],
)
def test_a_formula_keeps_its_meaning(formula, spelled):
    assert page(f"<p>Take <math>{formula}</math>.").markdown == f"Take `{spelled}`."


@pytest.mark.parametrize(
    ("html", "ending"),
    [
        ("<ul><li>Opening: <span class=date>3 May</span></li></ul>", "- Opening: 3 May"),
        ("<p><b>Opening:</b> <span class=date>3 May</span></p>", "**Opening:** 3 May"),
        ("<aside class=warning>Contains nuts.</aside>", "Contains nuts."),
        ("<blockquote><p>Superb.</p><footer>A baker</footer></blockquote>", "> A baker"),
    ],
)
def test_an_article_keeps_its_facts(html, ending):
    assert page(f"{ARTICLE}<body><article>{PARAGRAPHS}{html}</article>").markdown.endswith(ending)


@pytest.mark.parametrize(
    ("body", "needs_script"),
    [
        ("<header><a href=/>Acme</a></header><div id=root></div>", True),
        ("<header>Acme</header><p>Loading your orders...", True),
        ("<header><h1>Back soon</h1></header>", False),
        ("<h1>Loading dock hours</h1><p>Open 9 to 5", False),
    ],
)
def test_a_logo_is_no_text_and_a_loading_dock_is_no_placeholder(body, needs_script):
    assert page(f"<script src=app.js></script><body>{body}").needs_script is needs_script


@pytest.mark.parametrize("content", ["0;url=/new", "3; URL = '/new'", "0.5, new"])
def test_a_quick_refresh_names_where_the_page_went(content):
    read = page(f'<meta http-equiv="Refresh" content="{content}">')
    assert (read.moved_to, read.links) == ("https://site.test/new", ("https://site.test/new",))


@pytest.mark.parametrize("content", ["600;url=/new", "0", "0;", "0;url=/page#top", "0;url=javascript:go()", "soon"])
def test_other_refreshes_are_no_redirects(content):
    assert page(f'<meta http-equiv="refresh" content="{content}">').moved_to is None


@pytest.mark.parametrize("encoding", ["utf-8", "cp1251"])
def test_the_encoding_of_narrow_text_is_named(encoding):
    assert narrow_encoding("Хлеб печётся каждое утро на рассвете.".encode(encoding), None) == encoding


@pytest.mark.parametrize("shape", ["<font size=2><p>{}</p>", "<p><font>{}", "<span><p>{}</p>", "<div>{}"])
def test_tags_left_open_do_not_run_paragraphs_together(shape):
    lines = [f"Line {n}" for n in range(300)]
    assert page("".join(map(shape.format, lines))).markdown == "\n\n".join(lines)
