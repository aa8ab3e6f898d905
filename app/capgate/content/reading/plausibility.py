"""How much some decoded text looks like writing, and not like bytes read in the wrong encoding.

Legacy encodings accept nearly any bytes, so decoding without an error proves little. But real text leans on its
language's commonest characters, and misread text is spread evenly over the table. Only what is outside ASCII counts:
real text scores about 0.8, and misread text 0.5 or less.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable
from functools import partial

FREQUENT, ORDINARY, RARE, IMPOSSIBLE = 1.0, 0.5, 0.0, -2.0

_PUNCTUATION = "\xa0‘’“”„«»–—…•·©®™€£°№¿¡、。，：；！？（）《》「」『』【】・\u3000"
_CHINESE = (
    "的一是不了在人有我他这个们中来上大为和国地到以说时要就出会可也你对生能而子那得于着下自之年过发后作里用道行所然家"
    "种事成方多经么去法学如都同现当没动面起看定天分还进好小部其些主样理心她本前开但因只从想实日者意无力它与长把机十民"
    "第公此已工使情明性知全三又关点正业外将两高间由问很最重并物手应向头文体新见被利二等产或制加月话合回特代内信表化老"
    "给世位次度门常先海通教原东提立及比员解水名真论处入几口认条平系气题活更别打变四总何电数安少报才结受目量感建务做接"
    "场件计管期市直资山金指许统区保至形社空决治展科司基书非则白界达光放强即像难且权思设式色路记南品据程北张该交规取格"
    "网页首字件输错误户码选项"
    "這個們來為國說時會對於著過發後裡種經麼學現當沒動還進樣開從實無與長機關點業將兩間問應體見產話電數檔網頁"
)
_JAPANESE = "ー々日本人大年一国中会出時行事自分者上生見言間前後合方新月今気手定用入学場内的動使作名数表示文字語"
_KOREAN = (
    "이다는의에을를하가고지한로은기서사리도자시어대수있니정인나일해아적으들부전라상구보주제스과게만것그요면장국성소우원"
    "여용문화동습합없되할된위내연경계비무와신입개중거모세생마방공관치트유오실했었미행드음간학터안선년러야데파명물분저말"
)
# Where the letters outside ASCII are only a few, all of them are expected.
_LATIN = (
    *("àâçéèêëîïôùûœ", "äöüß", "áéíñóúüºª", "àáâãçéêíóôõúºª", "àèéìíòóùïüç", "åäöæøé", "áðéíóúýþæö", "äöõüšž"),
    *(
        "ąćęłńóśźż",
        "áčďéěíňóřšťúůýž",
        "áäčďéíĺľňóôŕšťúýž",
        "áéíóöőúüű",
        "čćđšž",
        "ăâîşţșț",
        "çğıİöşüâ",
        "ąčęėįšųūžāēģīķļņ",
    ),
)
# For each other alphabet, its commonest letters.
_ALPHABETS = {
    "CYRILLIC": "оеаинтсрвлкі",
    "GREEK": "αοετινσρηςκπ",
    "HEBREW": "יוהלארתבמש",
    "ARABIC": "اليمونرتبة",
    "THAI": "านรอกเงม่้ัยลวดี",
}
_WORD = re.compile(r"[^\W\d_]{2,}")
_OUTSIDE_ASCII = re.compile(r"[^\x00-\x7f]")
_FOUR_OUTSIDE_ASCII = re.compile(r"[^\x00-\x7f]{4}")


def as_chinese(text: str) -> float:
    def is_common(character: str) -> bool:
        return _lies_in(character, "gb2312", 0xB0A1, 0xD7F9) or _lies_in(character, "big5", 0xA440, 0xC67E)

    return _mean(_counted(text), partial(_worth, _CHINESE, is_common))


def as_japanese(text: str) -> float:
    kana = "".join(map(chr, (*range(0x3041, 0x3094), *range(0x30A1, 0x30F7))))
    is_common = partial(_lies_in, encoding="shift_jis", first=0x889F, last=0x9872)
    return _mean(_counted(text), partial(_worth, _JAPANESE + kana, is_common))


def as_korean(text: str) -> float:
    is_common = partial(_lies_in, encoding="euc_kr", first=0xB0A1, last=0xC8FE)
    return _mean(_counted(text), partial(_worth, _KOREAN, is_common))


def as_alphabetic(text: str) -> float:
    counts = _counted(text)
    scores = [_mean(counts, partial(_worth, letters + letters.upper(), _never)) for letters in _LATIN]
    scores += [_mean(counts, partial(_worth, letters, partial(_is_of, name))) for name, letters in _ALPHABETS.items()]
    misshapen = sum(len(_OUTSIDE_ASCII.findall(word)) for word in _WORD.findall(text) if _is_misshapen(word))
    return max(scores) - misshapen / max(counts.total(), 1)


def as_any(text: str) -> float:
    return max(judge(text) for judge in (as_alphabetic, as_chinese, as_japanese, as_korean))


def _is_misshapen(word: str) -> bool:
    """Two alphabets in one word, a capital after a small letter, or Latin with nothing but accents."""
    if word.isascii():
        return False
    scripts = {_script(letter) for letter in word} - {"MASCULINE", "FEMININE"}
    cased_oddly = not (word.isupper() or word[1:] == word[1:].lower())
    return len(scripts) > 1 or cased_oddly or (scripts == {"LATIN"} and bool(_FOUR_OUTSIDE_ASCII.search(word)))


def _counted(text: str) -> Counter[str]:
    return Counter(_OUTSIDE_ASCII.findall(text))


def _mean(counts: Counter[str], worth: Callable[[str], float]) -> float:
    return sum(worth(character) * count for character, count in counts.items()) / max(counts.total(), 1)


def _worth(frequent: str, is_ordinary: Callable[[str], bool], character: str) -> float:
    if character in frequent or character in _PUNCTUATION:
        return FREQUENT
    if character == "\ufffd" or unicodedata.category(character) in ("Cc", "Co", "Cn"):
        return IMPOSSIBLE
    return ORDINARY if is_ordinary(character) else RARE


def _lies_in(character: str, encoding: str, first: int, last: int) -> bool:
    """Each national standard keeps its everyday characters in one range."""
    return first <= int.from_bytes(character.encode(encoding, "ignore")) <= last


def _script(character: str) -> str:
    return unicodedata.name(character, "").partition(" ")[0]


def _is_of(script: str, character: str) -> bool:
    return _script(character) == script


def _never(_: str) -> bool:
    return False
