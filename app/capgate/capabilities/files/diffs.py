"""What a write would change, for a person to look at. Its cost is bounded, however many and large the files are."""

import asyncio
import difflib
from collections.abc import Mapping
from itertools import islice
from typing import Literal

from capgate.capabilities.files import text
from capgate.capabilities.files.bundle import Content, digest_of, size_of
from capgate.infra.text import byte_size
from capgate.runtime.artifacts.schemas import StoredArtifact
from capgate.runtime.catalog.intent import Change, Preview
from capgate.runtime.context import Runtime

MOST_CHANGES = 100
MOST_DIFFS = 20
COMPARED_BYTES = 128 * 1024
COMPARED_LINES = 2000
SHOWN_CHARACTERS = 20_000
CUT = "… cut here: there may be more"
_MEDIA = ("image/png", "image/jpeg", "image/gif", "image/webp", "audio/", "video/")

Kind = Literal["added", "changed", "removed"]


async def changes_between(
    rt: Runtime, tenant_id: str, before: Mapping[str, StoredArtifact], after: Mapping[str, Content]
) -> Preview:
    """By path, leaving out the files whose bytes stay the same."""
    kinds = await asyncio.to_thread(_kinds, before, after)
    changes, compared, notes = [], 0, []
    for path, kind in islice(kinds.items(), MOST_CHANGES):
        old, new, diff = before.get(path), after.get(path), None
        shown = old if new is None else new
        if not (isinstance(shown, StoredArtifact) and shown.media_type.startswith(_MEDIA)):
            compared += 1
            diff = await _diff(rt, tenant_id, old, new) if compared <= MOST_DIFFS else None
        file = rt.links.present(tenant_id, shown) if isinstance(shown, StoredArtifact) else None
        changes.append(Change(path, kind, diff, file))
    if compared > MOST_DIFFS:
        notes.append(f"Only the text of the first {MOST_DIFFS} files is shown.")
    if any(change.diff and change.diff.endswith(CUT) for change in changes):
        notes.append(
            f"Long files are compared in their first {COMPARED_LINES:,} lines and {byte_size(COMPARED_BYTES)}, "
            "and long differences are cut."
        )
    return Preview(changes=changes, more_changes=len(kinds) - len(changes), notes=notes)


def unified(old: str, new: str, *, whole: bool = True) -> str:
    """The hunks alone, with no header of file names. `whole` says that neither text is only its file's start."""
    old_lines, new_lines = old.splitlines(), new.splitlines()
    lines = difflib.unified_diff(old_lines[:COMPARED_LINES], new_lines[:COMPARED_LINES], lineterm="")
    diff = "\n".join(islice(lines, 2, None))
    if whole and len(diff) <= SHOWN_CHARACTERS and max(len(old_lines), len(new_lines)) <= COMPARED_LINES:
        return diff
    return f"{diff[:SHOWN_CHARACTERS]}\n{CUT}".lstrip()


def _kinds(before: Mapping[str, StoredArtifact], after: Mapping[str, Content]) -> dict[str, Kind]:
    kinds: dict[str, Kind] = {}
    for path in sorted(before.keys() | after.keys()):
        if path not in before:
            kinds[path] = "added"
        elif path not in after:
            kinds[path] = "removed"
        elif before[path].sha256 != digest_of(after[path]):
            kinds[path] = "changed"
    return kinds


async def _diff(rt: Runtime, tenant_id: str, old: Content | None, new: Content | None) -> str | None:
    """None where what would be there is not text. Text that replaces a binary file is shown as added."""
    was, will_be = await _start(rt, tenant_id, old), await _start(rt, tenant_id, new)
    if will_be is None or (was is None and new is None):
        return None
    whole = max(size_of(old or b""), size_of(new or b"")) <= COMPARED_BYTES
    return await asyncio.to_thread(unified, was or "", will_be, whole=whole) or None


async def _start(rt: Runtime, tenant_id: str, content: Content | None) -> str | None:
    """The start of its text, or None for a binary file."""
    if content is None:
        return ""
    if isinstance(content, StoredArtifact):
        head = await text.read_bytes(rt, tenant_id, content, 0, COMPARED_BYTES)
        encoding = await text.encoding_of(content, head)
    else:
        head = content[:COMPARED_BYTES] if isinstance(content, bytes) else await content.head(COMPARED_BYTES)
        encoding = text.certain_encoding(head, whole=len(head) == size_of(content))
    if encoding is None:
        return None
    return text.piece(head, encoding, 0, COMPARED_BYTES, last=len(head) == size_of(content))[0]
