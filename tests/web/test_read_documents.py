"""Documents other than HTML, and pieces, with no gateway."""

import gzip
import io
import random
import zipfile

import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from pypdf import PdfWriter
from pypdf.annotations import Link
from pypdf.generic import DecodedStreamObject, DictionaryObject, NameObject

from capgate.capabilities.web.read.pieces import piece
from capgate.content.reading.document import parse
from capgate.infra.errors import UnsupportedType
from capgate.infra.text import is_storable

URL = "https://site.test/files/My%20file"


def saved(save):
    save(buffer := io.BytesIO())
    return buffer.getvalue()


def pdf(*texts, password=None):
    def dictionary(**entries):
        return DictionaryObject({NameObject(f"/{name}"): value for name, value in entries.items()})

    writer = PdfWriter()
    font = dictionary(Type=NameObject("/Font"), Subtype=NameObject("/Type1"), BaseFont=NameObject("/Helvetica"))
    for text in texts:
        page, stream = writer.add_blank_page(600, 800), DecodedStreamObject()
        stream.set_data(f"BT /F1 12 Tf 50 700 Td ({text}) Tj ET".encode())
        page[NameObject("/Resources")] = dictionary(Font=dictionary(F1=font))
        page.replace_contents(stream)
    writer.add_annotation(0, Link(rect=(0, 0, 9, 9), url="https://site.test/more"))
    writer.add_metadata({"/Title": "A report"})
    if password is not None:
        writer.encrypt(password, "owner", algorithm="AES-128")
    return saved(writer.write)


def zipped(name):
    def write(buffer):
        with zipfile.ZipFile(buffer, "w") as archive:
            archive.writestr(name, "Stored without compression, so most of this file is text. " * 100)

    return saved(write)


@pytest.mark.parametrize("label", ["application/pdf", "application/octet-stream", "text/html", None])
def test_a_pdf_is_read_whatever_its_label(label):
    page = parse(URL, pdf("Page one.", "Page two."), label)
    assert (page.title, page.markdown) == ("A report", "Page one.\n\nPage two.")
    assert page.links == ("https://site.test/more",)


def test_a_pdf_that_is_locked_only_against_editing_is_read():
    assert parse(URL, pdf("Open to all.", password=""), None).markdown == "Open to all."


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: pdf("Secret.", password="hunter2"), "encrypted"),
        (lambda: pdf("Cut short.")[:300], "damaged"),
        (lambda: saved(lambda to: Image.new("RGB", (9, 9)).save(to, "PDF")), "scanned"),
        (lambda: zipped("word/document.xml"), "Office document"),
        (lambda: zipped("notes.txt"), "zip archive"),
        (lambda: gzip.compress(b"words"), "an archive"),
        (lambda: saved(lambda to: Image.new("RGB", (9, 9)).save(to, "PNG")), "an image"),
        (lambda: random.Random(0).randbytes(5000), "binary"),
        (lambda: b"\xff\xfe" + random.Random(0).randbytes(5000), "binary"),
        (lambda: b"\0asm\1\0\0\0", "binary"),
        (lambda: bytes(5000), "binary"),
    ],
)
@pytest.mark.parametrize("label", ["text/html; charset=utf-8", "application/octet-stream"])
def test_what_is_not_text_is_refused_with_its_cause(make, cause, label):
    with pytest.raises(UnsupportedType, match=cause):
        parse(URL, make(), label)


@pytest.mark.parametrize(
    ("content", "label", "title", "markdown"),
    [
        (b"a <b>\r\n  *c*\r\n", "text/plain", "My file", "a <b>\n  *c*\n"),
        (b"A file that starts\n%PDF-1.7 is a PDF.", "text/plain", "My file", "A file that starts\n%PDF-1.7 is a PDF."),
        (b"\xef\xbb\xbf# Notes\n\n- one", "text/markdown", "Notes", "# Notes\n\n- one"),
        (b'{"price": 1.10}\n', "application/json", "My file", '```json\n{"price": 1.10}\n```'),
        (b'["<p>"]', "text/html", "My file", '```json\n["<p>"]\n```'),
        (b"<?xml version='1.0'?><a/>", None, "My file", "```xml\n<?xml version='1.0'?><a/>\n```"),
        (b"<!DOCTYPE html><title>Hi</title><p>there", "application/octet-stream", "Hi", "there"),
        (b"<h1>Not found</h1>", "application/pdf", "Not found", "# Not found"),
    ],
)
def test_text_is_kept_as_it_was_written(content, label, title, markdown):
    page = parse(URL, content, label)
    assert (page.title, page.markdown) == (title, markdown)


def test_a_markdown_files_links_are_made_absolute_but_its_code_is_left_alone():
    code = "`a[0](b)`\n\n```\n[x](y)\n```\n"
    page = parse(URL, f'[Next](next.md "More") ![](/a.png)\n{code}'.encode(), "text/markdown")
    assert page.markdown == f'[Next](https://site.test/files/next.md "More") ![](https://site.test/a.png)\n{code}'
    assert page.links == ("https://site.test/files/next.md", "https://site.test/a.png")


@given(st.sampled_from([b"", b"%PDF-1.4", b"\xff\xfe", b"<html>"]), st.binary(), st.none() | st.text())
def test_any_bytes_give_storable_text_or_a_refusal(start, content, label):
    try:
        page = parse(URL, start + content, label)
    except UnsupportedType:
        return
    assert is_storable(page.title + page.markdown)


def pieces(text, most):
    found, offset = [], 0
    while offset is not None:
        part, offset = piece(text, offset, most)
        found.append(part)
    return found


@given(st.lists(st.sampled_from(["word", " ", ". ", "\n", "\n\n", "# ", "```", "🎨"])).map("".join), st.integers(1, 40))
def test_pieces_join_to_the_whole_and_none_is_too_long_or_needlessly_short(text, most):
    found = pieces(text, most)
    assert "".join(found) == text
    assert all(len(each) <= most for each in found)
    assert all(len(each) >= most / 2 for each in found[:-1])


@pytest.mark.parametrize(
    "expected",
    [
        ["The first paragraph.\n\n", "# Next\n\nAnd a few more words."],
        ["The first paragraph.\n\n", "It goes on. And on and on."],
        ["This is one long sentence. ", "And here is another."],
        ["The first paragraph.\n\n", "```\na = 1\n\nb = 2\nc = 3\n```"],
    ],
)
def test_a_piece_ends_at_the_best_break_in_reach(expected):
    assert pieces("".join(expected), 36) == expected
