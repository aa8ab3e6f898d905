"""A stored file as text, a piece at a time. Offsets count bytes, so the last piece costs no more than the first."""

import asyncio
import codecs
import re
from contextlib import suppress
from typing import Annotated

from pydantic import Field

from capgate.content.reading import encodings
from capgate.infra.errors import FieldError, InvalidInput
from capgate.infra.schema import Count
from capgate.infra.text import clean
from capgate.runtime.artifacts import media_types
from capgate.runtime.artifacts.objects import object_key
from capgate.runtime.artifacts.schemas import StoredArtifact
from capgate.runtime.context import Runtime

USUAL_CHARS = 20_000
HEAD_BYTES = 64 * 1024
_WIDEST_CHARACTER = 4
_MARKS = {codecs.BOM_UTF8: "utf-8", codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}
_TEXT_TYPE = re.compile(r"text/.*|.*[/+](jsonl?|xml|yaml)")
_NOT_IN_TEXT = re.compile("[\x00-\x06\x0e-\x19]")

MaxChars = Annotated[
    int, Field(ge=1, le=1_000_000, description="The most characters to give. `next_offset` leads to the rest.")
]
Offset = Annotated[Count, Field(description="The `next_offset` of the piece before. It counts bytes.")]
NextOffset = Annotated[int | None, Field(description="Pass it as `offset` for the next piece; null on the last.")]


async def read_piece(
    rt: Runtime, tenant_id: str, artifact: StoredArtifact, offset: int, max_chars: int
) -> tuple[str | None, int | None]:
    """The text from `offset`, or None for a binary file; and where the next piece starts, or None on the last."""
    if offset > artifact.size:
        raise InvalidInput.of(FieldError("input.offset", f"is past the end of the file, at {artifact.size}"))
    head = await read_bytes(rt, tenant_id, artifact, 0, HEAD_BYTES)
    if (encoding := await encoding_of(artifact, head)) is None:
        return None, None
    count = bytes_for(max_chars)
    content = head[offset : offset + count]
    content += await read_bytes(rt, tenant_id, artifact, offset + len(content), count - len(content))
    found, end = piece(content, encoding, offset, max_chars, last=offset + len(content) == artifact.size)
    return found, end if end < artifact.size else None


async def read_bytes(rt: Runtime, tenant_id: str, artifact: StoredArtifact, start: int, count: int) -> bytes:
    if not (span := range(start, min(start + count, artifact.size))):
        return b""
    async with rt.store.open(object_key(tenant_id, artifact.id), span) as chunks:
        return b"".join([chunk async for chunk in chunks])


def certain_encoding(head: bytes, *, whole: bool) -> str | None:
    """Where a file's first bytes are plainly Unicode text."""
    if media_types.sniff(head):
        return None
    encoding = next((name for mark, name in _MARKS.items() if head.startswith(mark)), "utf-8")
    with suppress(UnicodeError):
        if not _NOT_IN_TEXT.search(codecs.getincrementaldecoder(encoding)().decode(head, whole)):
            return encoding
    return None


async def encoding_of(artifact: StoredArtifact, head: bytes) -> str | None:
    """None for a binary file. Only one whose type says that it is text is tried for a legacy encoding."""
    whole = len(head) == artifact.size
    if encoding := certain_encoding(head, whole=whole):
        return encoding
    if b"\0" in head or not _TEXT_TYPE.fullmatch(artifact.media_type):
        return None
    return await asyncio.to_thread(_detect, head)


def _detect(head: bytes) -> str:
    return encodings.narrow_encoding(head, None)


def bytes_for(max_chars: int) -> int:
    """Enough for that many characters, after a byte order mark or the rest of a broken character."""
    return (max_chars + 1) * _WIDEST_CHARACTER


def piece(content: bytes, encoding: str, offset: int, max_chars: int, *, last: bool) -> tuple[str, int]:
    """The text that `content`, found at `offset`, starts with, and the offset of what follows that text."""
    wide = encoding.startswith("utf-16")
    if offset == 0:
        skipped = next((len(mark) for mark, name in _MARKS.items() if name == encoding and content.startswith(mark)), 0)
    elif encoding == "utf-8":  # an offset that the caller made up may fall inside a character
        skipped = len(content[:3]) - len(content[:3].lstrip(bytes(range(0x80, 0xC0))))
    else:
        skipped = offset % 2 if wide else 0
    # With these handlers damaged bytes survive the way back, so encoding the piece tells how many it took.
    errors = "surrogatepass" if wide else "surrogateescape"
    text = codecs.getincrementaldecoder(encoding)(errors).decode(content[skipped:], last and not wide)
    if last and len(text) <= max_chars:
        return clean(text), offset + len(content)
    return clean(text[:max_chars]), offset + skipped + len(text[:max_chars].encode(encoding, errors))
