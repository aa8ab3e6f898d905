"""From HTML to markdown, with no gateway."""

from html import escape

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from capgate.content.reading.document import parse
from capgate.infra.errors import TooLarge
from capgate.infra.text import is_storable

URL = "https://docs.test/guide/start.html"
PROSE = [
    f"Paragraph {n} explains how a heat pump moves warmth from the cold air outside into the rooms of a house, and "
    f"why that takes far less electricity than making the same warmth would, even on day {n} of a hard winter."
    for n in range(6)
]
PARAGRAPHS = "".join(f"<p>{each}</p>" for each in PROSE)
MENU = '<nav><a href="/">Home</a> <a href="/pricing">Pricing</a></nav>'
MANUAL = f"""
<h1>Start<a class="headerlink" href="#start">¶</a></h1>{PARAGRAPHS}
<section id="cookies"><h2>Cookies</h2><p>Example:</p>
<div class="highlight-python"><div class="highlight"><pre><span class="k">def</span> warm(room):
    <span class="comment"># twice</span>
    if room.cold:

        return room * 2
</pre></div></div>
<table><thead><tr><th>Option<th>Meaning
<tbody><tr><td><code>a|b</code><td class="comments">See <a href="x.html">x</a></table>
<ol><li>Install<ul><li>on Linux<li>on macOS</ul><li><p>Run</p><pre>warm \\\n  --all</pre></ol></section>
<section><h2>See also</h2><ul><li><a href="../api/">API</a><li><a href="faq.html#why">FAQ</a></ul></section>"""
MANUAL_AFTER_PROSE = """## Cookies

Example:

```python
def warm(room):
    # twice
    if room.cold:

        return room * 2
```

| Option | Meaning |
| --- | --- |
| `a\\|b` | See [x](https://docs.test/guide/x.html) |

1. Install
   - on Linux
   - on macOS
2. Run

   ```
   warm \\
     --all
   ```

## See also

- [API](https://docs.test/api/)
- [FAQ](https://docs.test/guide/faq.html#why)"""
ARTICLE = '<meta property="og:type" content="article">'


def page(html):
    return parse(URL, html.encode(), "text/html; charset=utf-8")


@pytest.mark.parametrize("head", ["", ARTICLE])
@pytest.mark.parametrize("frame", ["<main>{}</main>", '<div class="body">{}</div>', "{}"])
def test_a_documentation_page_keeps_its_code_tables_and_link_lists(head, frame):
    around = '<div class="sidebar"><a href="/a">Other pages</a></div><footer>Copyright</footer>'
    read = page(f"<html><head>{head}<title>Start</title></head><body>{MENU}{frame.format(MANUAL)}{around}")
    assert read.markdown == "\n\n".join(["# Start", *PROSE, MANUAL_AFTER_PROSE])


def test_an_index_that_is_nothing_but_links_keeps_them():
    items = "".join(f'<li><a href="{n}.html">Chapter {n}</a>' for n in range(30))
    listed = "\n".join(f"- [Chapter {n}](https://docs.test/guide/{n}.html)" for n in range(30))
    assert page(f"{MENU}<main><h1>Contents</h1><ul>{items}</ul></main>").markdown == f"# Contents\n\n{listed}"
    assert page(f"<nav><ul>{items}</ul></nav>").markdown == listed


def test_an_article_loses_what_surrounds_it():
    extras = '<div class="shareButtons">Share this</div><aside>Read next</aside><p hidden>Thanks for signing up</p>'
    comments = '<div id="comments"><p>I have had one of these for years, and would not be without it.</p></div>'
    read = page(f"{ARTICLE}<body>{MENU}<article>{PARAGRAPHS}{extras}</article>{comments}")
    assert read.markdown == "\n\n".join(PROSE)


def test_an_article_cut_into_boxes_is_read_to_its_end():
    last = f"{PROSE[0]} That is the end of the matter, as far as this article is concerned."
    boxes = "".join(f'<div class="row"><div class="text">{each}</div></div>' for each in (PARAGRAPHS, f"<p>{last}</p>"))
    assert page(f"{ARTICLE}<body><div>{boxes}</div>").markdown == "\n\n".join([*PROSE, last])


@pytest.mark.parametrize(
    ("html", "markdown"),
    [
        ("<p>a <b>bold </b><b>run</b> and <em>so<i>me</i></em>", "a **bold** **run** and *some*"),
        ("<p><b>one</b><b>word</b>", "**oneword**"),
        ("<p>one<br>two<br><br>three", "one  \ntwo\n\nthree"),
        ("<p>Look!<a href='/a (1)'>here</a>", "Look\\![here](https://docs.test/a%20%281%29)"),
        ("<p><a href='javascript:go()'>go</a> <a href='http://[bad'>bad</a>", "go bad"),
        ("<p>x<sup>2</sup> in snake_case, <code>a`b</code>", "x^2 in snake_case, `` a`b ``"),
        ("<img src='a.png' alt='A pump'><img src='dot.gif'>", "![A pump](https://docs.test/guide/a.png)"),
        ("<a href='/b'><h3>Card</h3><p>About it</p></a>", "### [Card](https://docs.test/b)\n\nAbout it"),
        ("<blockquote><p>one<p>two</blockquote>", "> one\n>\n> two"),
        ("<p>2<sup>n</sup> on the 1<sup>st</sup>", "2^n on the 1st"),
        ("<ol reversed><li>a<li>b</ol>", "2. a\n1. b"),
        ("<ol start=9><li>a</li><ul><li>b</ul><li>c</ol>", "9. a\n   - b\n10. c"),
        ("<pre><code class='language-md'>```\nx\n```</code></pre>", "````md\n```\nx\n```\n````"),
        ("<pre><div>if a:</div><div>  b<br></div><button>Copy</button></pre>", "```\nif a:\n  b\n```"),
        ("<table><tr><td class=linenos><pre>1\n2</pre><td><pre>a\n  b</pre></table>", "```\na\n  b\n```"),
        (
            "<table><tr><th colspan=2>A<tr><td rowspan=2>x<td>1<br>2<tr><td>3</table>",
            "| A |  |\n| --- | --- |\n| x | 1<br>2 |\n| x | 3 |",
        ),
        ("<table><tr><td><h1>Laid out</h1><td><p>with a table</table>", "# Laid out\n\nwith a table"),
        ("<html><body><p>before</p></body></html><p>after", "before\n\nafter"),
        ("<p>a\x00b&#0;c&#xD800;d&#1;e", "ab\ufffdc\ufffdd e"),
        ("<div>" * 1000 + "deep", "deep"),
        ("", ""),
    ],
    ids=lambda value: value[:30].encode("unicode_escape").decode(),
)
def test_html_is_written_as_markdown(html, markdown):
    assert page(html).markdown == markdown


def test_a_page_nested_too_deep_to_parse_is_refused_and_not_cut_short():
    with pytest.raises(TooLarge, match="nested"):
        page("<div>" * 5000 + "lost")


def test_links_are_resolved_against_the_base_tag_and_listed_with_the_menus():
    read = page(
        f'<base href="/v2/"><link rel="Canonical" href="start"><meta name="ROBOTS" content="noindex, follow">{MENU}'
        '<p>See <a href=" next\n.html">this</a>, <a href="next.html">again</a> or <a href="mailto:a@docs.test">us</a>.'
    )
    assert "[this](https://docs.test/v2/next.html)" in read.markdown
    assert read.links == ("https://docs.test/", "https://docs.test/pricing", "https://docs.test/v2/next.html")
    assert (read.canonical, read.noindex, read.nofollow) == ("https://docs.test/v2/start", True, False)


@pytest.mark.parametrize(
    ("body", "needs_script"),
    [
        ("<div id=app></div>", True),
        ("<noscript>You need to enable JavaScript to run this app.</noscript><div id=app></div>", True),
        (f"{MENU}<div>Loading…</div>", True),
        ("<p>Back soon.</p>", False),
        (f"<noscript>{PARAGRAPHS}</noscript>", False),
    ],
    ids=range(5),
)
def test_a_shell_for_scripts_is_told_from_a_short_page(body, needs_script):
    assert page(f"<title>App</title><script src=app.js></script><body>{body}").needs_script is needs_script


@given(st.lists(st.text("ab1 *_`[]()<>#-+=.!&;\\~|", min_size=1).filter(str.strip), min_size=1, max_size=3))
def test_a_pages_text_never_turns_into_markup(lines):
    markdown = page(f"<p>{'<br>'.join(map(escape, lines))}</p>").markdown
    opening, inline, _ = MarkdownIt("commonmark").enable(["table", "strikethrough"]).parse(markdown)
    assert opening.type == "paragraph_open"
    assert {token.type for token in inline.children} <= {"text", "hardbreak"}
    assert "".join(token.content or " " for token in inline.children).split() == " ".join(lines).split()


TAGS = [
    "p",
    "div",
    "ul",
    "li",
    "table",
    "tr",
    "td",
    "th rowspan=3",
    "pre",
    "code",
    "a href=#",
    "b",
    "h1",
    "main",
    "nav",
]
SOUP = st.sampled_from([*(f"<{tag}>" for tag in TAGS), *(f"</{tag.split()[0]}>" for tag in TAGS), "&#11;", PROSE[0]])


@given(st.lists(SOUP | st.text(st.characters(codec="utf-8", min_codepoint=32), max_size=5), max_size=40))
def test_any_tag_soup_gives_text_that_can_be_stored(parts):
    assert is_storable(page("<html>" + "".join(parts)).markdown)
