import unicodedata
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import TypeAdapter, ValidationError

from capgate.capabilities.files.entries import Entries, Entry
from capgate.capabilities.files.paths import FilePath, FolderPath, normalise
from capgate.content.paths import require_tree
from capgate.infra.errors import InvalidInput
from capgate.runtime.artifacts import media_types

NAMES = st.text("abé图🎨한 .-_", min_size=1, max_size=6).filter(lambda name: name not in (".", ".."))


@given(st.lists(NAMES, max_size=5), st.sampled_from(["/", "\\", "//", "/./"]), st.sampled_from(["NFC", "NFD"]))
def test_every_spelling_of_a_path_is_the_same_path(names, slash, form):
    assert normalise(unicodedata.normalize(form, slash + slash.join(names) + slash)) == "/".join(names)


@given(st.text("./\\ae\u0301\0") | st.text())
def test_a_path_that_is_accepted_stays_under_the_root_and_is_settled(text):
    with suppress(ValueError):
        path = normalise(text)
        assert path == "" or not {"", ".", ".."} & set(path.split("/"))
        assert not {"\\", "\0"} & set(path)
        assert unicodedata.is_normalized("NFC", path)


@pytest.mark.parametrize(
    ("path", "fault"),
    [
        ("a/../b", r"'\.\.'"),
        ("..\\b", r"'\.\.'"),
        ("a\r\nb", "control characters"),
        ("a" * 256, "255 characters"),
        ("图/" * 300, "1024 bytes"),
        ("/", "must name a file"),
    ],
)
def test_a_bad_path_is_refused_with_its_fault(path, fault):
    with pytest.raises(ValidationError, match=fault):
        TypeAdapter(FilePath).validate_python(path)


def test_a_folder_may_be_the_root():
    assert TypeAdapter(FolderPath).validate_python("/") == ""


@given(st.sets(st.lists(st.sampled_from(["a", "a.b", "ab"]), min_size=1, max_size=3).map("/".join), max_size=5))
def test_files_are_refused_exactly_when_one_is_the_folder_of_another(paths):
    if any(other.startswith(f"{path}/") for path in paths for other in paths):
        with pytest.raises(InvalidInput, match="both a file and the folder"):
            require_tree(paths)
    else:
        require_tree(paths)


@pytest.mark.parametrize(("fields", "has"), [({}, "none"), ({"text": "", "markdown": ""}, "text and markdown")])
def test_an_entry_has_exactly_one_content(fields, has):
    with pytest.raises(ValidationError, match=f"exactly one of text, source and markdown, but has {has}"):
        Entry(path="a", **fields)


@pytest.mark.parametrize(
    ("path", "written"),
    [("a.html", "a.html"), ("a.HTM", "a.HTM"), ("b/a.MD", "b/a.html"), ("a", "a.html"), ("v1.2", "v1.2.html")],
)
def test_a_markdown_entry_is_named_as_the_html_that_it_becomes(path, written):
    assert Entry(path=path, markdown="# Hi").path == written
    assert Entry(path=path, text="# Hi").path == path


def test_two_entries_for_one_path_are_refused():
    with pytest.raises(ValidationError, match="entries 0 and 1 both write 'café'"):
        TypeAdapter(Entries).validate_python([{"path": "café", "text": "a"}, {"path": "/cafe\u0301", "text": "b"}])


@pytest.mark.parametrize(
    ("path", "media_type"),
    {
        "assets/app.MJS": "text/javascript",
        "app.js.map": "application/json",
        "app.wasm": "application/wasm",
        "logo.svg": "image/svg+xml",
        "photo.jpg": "image/jpeg",
        "inter.woff": "font/woff",
        "site.webmanifest": "application/manifest+json",
        "en.vtt": "text/vtt",
        "v1.css/CNAME": "application/octet-stream",
    }.items(),
)
def test_a_path_gives_its_media_type(path, media_type):
    assert media_types.for_path(path) == media_type
