"""Unpacks an archive into the files that its sender meant. This runs in a parser process.

The files' bytes are streamed, one after another, into a single file. No name from the archive ever reaches the disk.
"""

import hashlib
import posixpath
import re
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import BinaryIO, NamedTuple

from capgate.content.archives_formats import Member, open_archive
from capgate.content.paths import normalise
from capgate.infra.errors import InvalidInput, TooLarge
from capgate.infra.text import byte_size, clean, shorten

# Beside each file, an archive may list a folder, and macOS adds a twin of both.
_MEMBERS_PER_FILE = 5
_ABSOLUTE = re.compile(r"[/\\]|[A-Za-z]:[/\\]")
_CLUTTER = re.compile(r"(^|/)(__MACOSX(/|$)|(\._[^/]*|\.DS_Store|Thumbs\.db|desktop\.ini)$)", re.IGNORECASE)
_PACK_AGAIN = "Pack it again from inside its folder, with plain files and relative paths only."


class Limits(NamedTuple):
    files: int
    bytes: int


class Unpacked(NamedTuple):
    offset: int
    size: int
    sha256: str


def unpack(archive: Path, target: Path, limits: Limits) -> dict[str, Unpacked]:
    """Where in `target` each file now lies, by its path in the archive."""
    files = {}
    with open_archive(archive, most_members=_MEMBERS_PER_FILE * limits.files) as members, target.open("wb") as output:
        wanted = _wanted(members, limits)
        # A zip has an index, so it can be judged whole before a byte is unpacked.
        for path, member in list(wanted) if isinstance(members, list) else wanted:
            files[path] = _copy(member, output)
    if not files:
        raise InvalidInput("The archive holds no files.", hint=_PACK_AGAIN)
    return files


def _wanted(members: Iterable[Member], limits: Limits) -> Iterable[tuple[str, Member]]:
    spellings: dict[str, str] = {}
    size = 0
    for member in members:
        path = _path(member)
        size += member.size  # of clutter too: in a tar.gz, passing over a file takes as long as reading it
        if size > limits.bytes:
            raise TooLarge(f"The archive unpacks to more than the limit of {byte_size(limits.bytes)}.")
        if member.kind == "folder" or _CLUTTER.search(path):
            continue
        if member.kind != "file":
            raise _refusal(member, f"is a {member.kind}")
        if not path:
            raise _refusal(member, "has no name")
        # The very same name again is an update, as `tar --append` makes.
        if spellings.setdefault(path, member.name) != member.name:
            raise _refusal(member, "is there twice, spelt in two ways")
        if len(spellings) > limits.files:
            raise TooLarge(f"The archive holds more than the limit of {limits.files:,} files.")
        yield path, member


def _path(member: Member) -> str:
    if _ABSOLUTE.match(member.name) and not (member.kind == "folder" and member.name == "/"):  # Dropbox lists the root
        raise _refusal(member, "has an absolute path")
    try:
        return normalise(member.name)
    except ValueError as error:
        raise _refusal(member, f"has a path that is not allowed: it {error}") from None


def _copy(member: Member, output: BinaryIO) -> Unpacked:
    offset, digest = output.tell(), hashlib.sha256()
    for chunk in member.chunks():
        digest.update(chunk)
        output.write(chunk)
    return Unpacked(offset, output.tell() - offset, digest.hexdigest())


def wrapper_of(files: Collection[str]) -> str:
    """The folder that holds everything, with its slash. Folders nested in it count only if they lead to a site."""
    common = posixpath.commonpath([posixpath.dirname(path) for path in files] or [""])
    if not common:
        return ""
    return f"{common}/" if f"{common}/index.html" in files else f"{common.partition('/')[0]}/"


def _refusal(member: Member, fault: str) -> InvalidInput:
    return InvalidInput(f"In the archive, '{clean(shorten(member.name))}' {fault}.", hint=_PACK_AGAIN)
