"""Bytes to text: by byte order mark, then the header, then the document's own label, then detection.

A label is believed unless the bytes plainly read better another way, since a wrong one is as common as none.
"""

import codecs
import re
from itertools import islice

from capgate.content.reading import plausibility

_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",  # before UTF-16's, with which it starts
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
# Pages use the wider Windows form of the encoding that they name, and browsers read them so.
_MEANT = {
    label: encoding
    for encoding, labels in {
        "gb18030": "gb2312 gbk x-gbk gb_2312 gb_2312-80 csgb2312",
        "cp932": "shift_jis x-sjis windows-31j",
        "cp949": "euc_kr windows-949 ks_c_5601-1989 cseuckr",
        "cp1252": "ascii iso8859-1",
        "cp1254": "iso8859-9",
        "cp874": "tis-620 iso8859-11 windows-874",
        "big5hkscs": "big5 cp950 x-x-big5 cn-big5",
        "euc_jis_2004": "euc_jp x-euc-jp",
        "iso8859-8": "iso-8859-8-i",
        "mac-cyrillic": "x-mac-cyrillic",
    }.items()
    for label in labels.split()
}
_JUDGES = {
    "gb18030": plausibility.as_chinese,
    "cp932": plausibility.as_japanese,
    "cp949": plausibility.as_korean,
    "big5hkscs": plausibility.as_chinese,
    "euc_jis_2004": plausibility.as_japanese,
    "utf-8": plausibility.as_any,
}
# On a tie the earlier one wins.
_DETECTED = (
    *("utf-8", "cp1252", "cp1251", "gb18030", "cp932", "cp949", "big5hkscs", "euc_jis_2004"),
    *("cp1250", "iso8859-2", "koi8-u", "cp866", "cp1253", "cp1254", "cp1255", "cp1256", "cp1257", "cp874"),
)
_BELIEVED = re.compile(r"utf-8|gb18030|big5hkscs|euc_jis_2004|cp(125\d|866|874|932|949)|iso8859-\d+|koi8-.|mac-\w+")

_IN_HEADER = re.compile(r"""charset\s*=\s*["']?([\w.:-]{1,40})""", re.IGNORECASE)
_IN_DOCUMENT = re.compile(
    r"""<(?:meta\s[^<>]{0,500}?charset|\?xml\s[^<>]{0,100}?encoding)\s*=\s*["']?\s*([\w.:-]{1,40})""", re.IGNORECASE
)
_HEAD_BYTES = 16 * 1024
# Bytes outside ASCII, with the neighbours that may belong to the same character or word.
_TELLING = re.compile(rb"[A-Za-z]?(?:[\x80-\xff][\x30-\x7e]{0,2}){1,600}")
_SAMPLE_BYTES = 4096
_JIS_ESCAPE = re.compile(rb"\x1b\$[B@]")
_ASCII = bytes(range(128))


def decode(content: bytes, content_type: str | None) -> str:
    if wide := wide_encoding(content):
        return content.decode(wide, "replace")
    if content.isascii() and _JIS_ESCAPE.search(content):
        return content.decode("iso2022_jp_ext", "replace")
    return content.removeprefix(codecs.BOM_UTF8).decode(narrow_encoding(content, content_type), "replace")


def narrow_encoding(content: bytes, content_type: str | None) -> str:
    """The encoding of text that is not UTF-16 or UTF-32. ASCII counts as UTF-8, since more may follow it."""
    if content.startswith(codecs.BOM_UTF8) or content.isascii() or _is_surely_utf8(content):
        return "utf-8"
    return _likeliest(_sample(content), _labels(content, content_type))


def wide_encoding(content: bytes) -> str | None:
    """UTF-16 or UTF-32, whose bytes would otherwise pass for binary."""
    for mark, encoding in _MARKS.items():
        if content.startswith(mark):
            return encoding
    head = content[:_SAMPLE_BYTES]
    for encoding, high, low in (("utf-16-le", head[1::2], head[::2]), ("utf-16-be", head[::2], head[1::2])):
        text = head.decode(encoding, "replace")[:-1]  # the last character may be cut in two
        if "\ufffd" in text or "\0" in text or len(text) < 2:
            continue
        # Markup, spaces and digits have a zero as their high byte. Without any, the text must speak for itself.
        if high.count(0) > max(len(high) / 10, 4 * low.count(0)):
            return encoding
        if len(text) >= 12 and (0 in head or not head.isascii()) and plausibility.as_any(text) > 0.7:
            return encoding
    return None


def _is_surely_utf8(content: bytes) -> bool:
    """Other encodings seldom form its sequences by chance. A few broken ones, as from a cut, are let pass."""
    text = content.decode("utf-8", "replace")
    broken = text.count("\ufffd") - content.count("\ufffd".encode())
    whole = len(text) - (len(content) - len(content.translate(None, _ASCII))) - broken
    return whole >= 6 + 3 * broken


def _labels(content: bytes, content_type: str | None) -> list[str]:
    found = (_IN_HEADER.search(content_type or ""), _IN_DOCUMENT.search(content[:_HEAD_BYTES].decode("latin-1")))
    return [encoding for label in found if label and (encoding := _meant_by(label[1].lower()))]


def _meant_by(label: str) -> str | None:
    try:
        name = _MEANT.get(label) or codecs.lookup(label).name
    except LookupError:
        return None
    name = _MEANT.get(name, name)
    return name if _BELIEVED.fullmatch(name) else None  # Python also has codecs such as 'zip' and 'unicode_escape'


def _sample(content: bytes) -> bytes:
    sample = bytearray()
    for run in islice(_TELLING.finditer(content), _SAMPLE_BYTES):
        sample += run[0] + b" "
        if len(sample) > _SAMPLE_BYTES:
            break
    return bytes(sample)


def _likeliest(sample: bytes, labels: list[str]) -> str:
    # The less there is to go on, the more a label counts.
    trust = 0.1 + 2 / len(sample)

    def score(encoding: str) -> float:
        text = sample.decode(encoding, "replace")
        judged = _JUDGES.get(encoding, plausibility.as_alphabetic)(text)
        if encoding == "utf-8" and "\ufffd" not in text:
            judged = max(judged, 0.9)  # emoji and symbols belong to no language
        return judged + (trust if encoding in labels else 0)

    return max(dict.fromkeys((*labels, *_DETECTED)), key=score)
