import codecs

import pytest
from hypothesis import given
from hypothesis import strategies as st

from capgate.content.reading.document import parse
from capgate.content.reading.encodings import decode

CHINESE = "热泵把室外空气中的热量搬到室内，所以它用的电比电暖器少得多。即使在冬天，它也能正常工作。"
JAPANESE = "ヒートポンプは外の空気から熱を集めて、部屋の中へ運びます。冬でも少ない電気で動きます。"
KOREAN = "열펌프는 바깥 공기의 열을 집 안으로 옮깁니다. 그래서 겨울에도 전기를 적게 사용합니다."
RUSSIAN = "Тепловой насос переносит тепло с улицы в дом, поэтому даже зимой он тратит мало энергии."
FRENCH = "L’été, la pompe à chaleur rafraîchit la pièce où l’on dort — pour 2 € par journée."
WRITTEN = [
    (CHINESE, "gbk"),
    (JAPANESE, "shift_jis"),
    (JAPANESE, "euc-jp"),
    (JAPANESE, "iso-2022-jp"),
    (KOREAN, "euc-kr"),
    ("熱泵把室外空氣中的熱量搬到室內，所以它用的電比電暖器少得多。", "big5"),
    (RUSSIAN, "windows-1251"),
    (RUSSIAN, "koi8-r"),
    (FRENCH, "windows-1252"),
    *[(text, wide) for text in (CHINESE, RUSSIAN) for wide in ("utf-16", "utf-16-le", "utf-16-be", "utf-8")],
]
LABELS = [None, "iso-8859-1", "utf-8", "gb2312", "shift_jis", "euc-kr", "big5", "windows-1251", "utf-16", "nonsense"]


def html(text, label=None):
    meta = f'<meta http-equiv="Content-Type" content="text/html; charset={label}">' if label else ""
    return f"<!doctype html><html><head>{meta}<title>{text[:6]}</title></head><body><p>{text}</p></body></html>"


@pytest.mark.parametrize(("text", "encoding"), WRITTEN, ids=[encoding for _, encoding in WRITTEN])
def test_a_page_labelled_rightly_wrongly_or_not_at_all_gives_the_same_text(text, encoding):
    for label in (encoding, *LABELS):
        header = f"text/html; charset={label}" if label else "text/html"
        for content_type, meta in ((header, None), ("text/html", label), (header, label), (header, encoding)):
            page = parse("http://site.test/", html(text, meta).encode(encoding), content_type)
            assert (page.title, page.markdown) == (text[:6].strip(), text), (content_type, meta)


@pytest.mark.parametrize(("text", "encoding"), WRITTEN, ids=[encoding for _, encoding in WRITTEN])
def test_plain_text_with_no_label_is_detected_too(text, encoding):
    assert parse("http://site.test/a.txt", text.encode(encoding), "text/plain").markdown == text


@pytest.mark.parametrize(
    ("label", "encoding", "text"),
    [
        ("gb2312", "gb18030", "朱镕基 € 𠮷"),
        ("GBK", "gb18030", "他说的是𠮷"),
        ("Shift_JIS", "cp932", "①の髙橋さん"),
        ("latin-1", "cp1252", "“5 €”"),
        ("us-ascii", "cp1252", "it’s"),
        ("EUC-KR", "cp949", "똠방각하"),
    ],
)
def test_a_label_means_the_wider_encoding_that_browsers_use(label, encoding, text):
    assert decode(text.encode(encoding), f'text/plain; charset="{label}"') == text


def test_where_the_bytes_could_be_either_the_mark_beats_the_header_which_beats_the_meta_tag():
    either = b'<meta charset="windows-1250">cr\xe8me'
    assert decode(either, "text/html").endswith("crčme")
    assert decode(either, "text/html; charset=windows-1252").endswith("crème")
    assert decode(codecs.BOM_UTF8 + "crème".encode(), "text/html; charset=windows-1250") == "crème"


def test_the_text_is_found_after_a_long_run_of_ascii():
    text = "<script>" + "var a = 1;\n" * 20_000 + "</script>" + KOREAN
    assert decode(text.encode("euc-kr"), None) == text


def test_one_broken_byte_does_not_spoil_a_utf8_page():
    assert decode(RUSSIAN.encode() + b"\xd0", "text/plain; charset=latin-1") == RUSSIAN + "\ufffd"


@pytest.mark.parametrize("label", ["zip", "unicode_escape", "idna", "utf-7", "rot13"])
def test_a_label_that_names_some_other_codec_of_pythons_is_ignored(label):
    assert decode(FRENCH.encode("cp1252"), f"text/plain; charset={label}") == FRENCH


@given(st.text(st.characters(exclude_categories=["C"])))
def test_utf8_that_says_so_is_always_read_as_utf8(text):
    assert decode(f"<p>{text}</p>".encode(), "text/html; charset=utf-8") == f"<p>{text}</p>"
