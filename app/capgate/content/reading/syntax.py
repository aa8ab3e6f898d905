"""Markdown's spelling. A page's text stays text: what would read as markup is escaped, and little else."""

import re

_INLINE_MARKUP = re.compile(r"[`*\[\]]|\\(?=[\W_]|$)|(?<![^\W_])_|_(?![^\W_])|<(?=[A-Za-z/!?])|&(?=#?\w{1,32};)|~(?=~)")
_BLOCK_MARKUP = re.compile(r"^(?=#{1,6}(?: |$)|>|[-+](?: |$)|[-=][-= ]*$)|^\d{1,9}(?=[.)](?: |$))", re.MULTILINE)
_STARTS_BOLD, _ENDS_BOLD = re.compile(r"\*\*[^*]"), re.compile(r"[^*\\]\*\*")
_IN_ADDRESS = str.maketrans({"(": "%28", ")": "%29", "<": "%3C", ">": "%3E", "\\": "%5C", "|": "%7C"})


def escaped(text: str) -> str:
    return _INLINE_MARKUP.sub(r"\\\g<0>", text)


def joined(parts: list[str]) -> str:
    """Two harmless parts can spell something else where they meet."""
    result = [""]
    for part in filter(None, parts):
        if result[-1].endswith("!") and part.startswith("["):
            result[-1] = result[-1][:-1] + r"\!"
        elif _ENDS_BOLD.search(result[-1][-3:]) and _STARTS_BOLD.match(part):
            result[-1], part = result[-1][:-2], part[2:]
        elif result[-1].endswith("`") and part.startswith("`"):
            result.append(" ")
        result.append(part)
    return "".join(result)


def paragraph(text: str) -> str:
    return _BLOCK_MARKUP.sub(r"\g<0>\\", text)


def fenced(code: str, language: str = "") -> str:
    fence = "`" * max(3, _most_backticks(code) + 1)
    return f"{fence}{language}\n{code}\n{fence}"


def code_span(code: str) -> str:
    ticks, gap = "`" * (_most_backticks(code) + 1), " " if "`" in code else ""
    return f"{ticks}{gap}{code}{gap}{ticks}"


def link(label: str, address: str) -> str:
    return f"[{label}]({address.translate(_IN_ADDRESS)})"


def _most_backticks(code: str) -> int:
    return max(map(len, re.findall("`+", code)), default=0)
