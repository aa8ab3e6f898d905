"""Names in an archive that does not say how they are encoded.

Most are UTF-8. Older Windows writes the code page of the sender's language, which shows only in that the names then
read as words of that language. Where two languages fit, we refuse, because a wrong name breaks links silently.
"""

import re
from collections.abc import Iterable

from capgate.infra.errors import UnsupportedType

# The bytes of a word in each code page's everyday letters, which its table keeps together.
_WORDS = {
    "gbk": rb"(?:[\xb0-\xd7][\xa1-\xfe]){2,}",
    "big5": rb"(?:[\xa4-\xc6][\x40-\x7e\xa1-\xfe]){2,}",
    "cp932": rb"(?:\x81\x5b|\x82[\x9f-\xf1]|[\x83\x88-\x98][\x40-\xfc]){2,}",
    "cp949": rb"(?:[\xb0-\xc8][\xa1-\xfe]){2,}",
    "cp866": rb"[\x80-\xaf\xe0-\xf1]{4,}",
}
_ACCENTED = re.compile("[\x00-\x7f\xc0-\xff]*")


def code_page_of(names: Iterable[bytes]) -> str:
    """For those of the names that are not UTF-8. CP437, zip's default, unless they are plainly in another."""
    legacy = b"/".join({part for name in names if not _is_in("utf-8", name) for part in name.split(b"/")})
    fitting = [page for page in _WORDS if _reads_as_words(page, legacy)]
    if len(fitting) > 1:
        raise UnsupportedType(
            f"The zip does not say how its file names are encoded, and they could be {' or '.join(fitting)}.",
            hint="Pack the files again with a tool that writes names in UTF-8, or as a tar.gz.",
        )
    western = (page for page in ("cp437", "cp850") if _ACCENTED.fullmatch(legacy.decode(page)))
    return fitting[0] if fitting else next(western, "cp437")


def decode(name: bytes, code_page: str = "cp437") -> str:
    # A short name in a code page can be valid UTF-8 by chance, as 图片 is in GBK.
    is_utf8 = _is_in("utf-8", name) and not (code_page in _WORDS and _reads_as_words(code_page, name))
    return name.decode("utf-8" if is_utf8 else code_page)


def _reads_as_words(page: str, names: bytes) -> bool:
    """Whether words make up nearly all that is not ASCII. The rest may be punctuation, or a rare or lone character."""
    outside_words = _beyond_ascii(re.sub(_WORDS[page], b"", names))
    return _is_in(page, names) and 4 * outside_words < _beyond_ascii(names)


def _beyond_ascii(text: bytes) -> int:
    return len(text.translate(None, bytes(range(128))))


def _is_in(encoding: str, text: bytes) -> bool:
    try:
        text.decode(encoding)
    except UnicodeDecodeError:
        return False
    return True
