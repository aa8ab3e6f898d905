"""Text as the terms that keywords are matched by."""

import re
import unicodedata

from Stemmer import Stemmer

# Scripts that are written without spaces: Han, kana, Hangul and Thai.
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\uf900-\ufaff"
_RUN = re.compile(f"([{_UNSPACED}]+)|([^\\W_{_UNSPACED}]+)")
_CASE_CHANGE = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])")
_ACCENTS = re.compile("[\u0300-\u036f]")
_FILLER = frozenset(
    """a about am an and any are as at be been but by can could did do does for from had has have how i if in into is it
    its just like me my need no not of on or our please should so some such that the their them then there these they
    this to us want was we were what when where which who will with would you your""".split()  # noqa: SIM905
)


def spaced(name: str) -> str:
    """`getUser_profile` as `get User profile`."""
    return " ".join(re.split(r"[\s_./:-]+", _CASE_CHANGE.sub(" ", name))).strip()


def of(text: str) -> list[str]:
    """Stems; and for a script without spaces, each pair of characters, and each Han character by itself."""
    terms, words = [], []
    for unspaced, word in _RUN.findall(unicodedata.normalize("NFKC", text)):
        if unspaced:
            terms += [unspaced[at : at + 2] for at in range(max(1, len(unspaced) - 1))]
            terms += [each for each in unspaced if "\u3400" <= each <= "\u9fff" and len(unspaced) > 1]
        elif (plain := _plain(word)) not in _FILLER:
            words.append(plain)
            if not word.islower() and len(parts := _CASE_CHANGE.split(word)) > 1:
                words += map(_plain, parts)
    stems: list[str] = Stemmer("english", 0).stemWords(words)  # a stemmer is cheap, and not safe between threads
    return terms + stems


def _plain(word: str) -> str:
    return word.lower() if word.isascii() else _ACCENTS.sub("", unicodedata.normalize("NFD", word.casefold()))
