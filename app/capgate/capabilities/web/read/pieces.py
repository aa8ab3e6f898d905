"""Long text in pieces that join to exactly the whole."""

import re

# Best first. A piece ends just after one of these.
_BREAKS = [re.compile(pattern) for pattern in (r"\n\n(?=#)", r"\n\n", r"\n", r"[.!?] |[。！？]", r" ")]
_FENCE = re.compile(r"^[ >]*(`{3,})(.*)", re.MULTILINE)


def piece(text: str, offset: int, most: int) -> tuple[str, int | None]:
    """At most `most` characters from `offset`, and where the next piece starts, if there is one."""
    if offset + most >= len(text):
        return text[offset:], None
    earliest, latest = offset + (most + 1) // 2, offset + most
    if (fence := _open_fence(text, latest)) is not None and fence >= earliest:
        latest = fence  # the code starts the next piece, where it may fit whole
    breaks = ([found.end() for found in pattern.finditer(text, earliest, latest)] for pattern in _BREAKS)
    end = latest if latest == fence else next((ends[-1] for ends in breaks if ends), latest)
    return text[offset:end], end


def _open_fence(text: str, position: int) -> int | None:
    """Where the code block starts that `position` is inside, if it is."""
    opening = None
    for fence in _FENCE.finditer(text, 0, position):
        if opening is None and "`" not in fence[2]:
            opening = fence
        elif opening and len(fence[1]) >= len(opening[1]) and not fence[2]:
            opening = None
    return opening.start() if opening else None
