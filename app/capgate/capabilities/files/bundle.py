"""The files of one write, gathered from a folder, an archive and entries, and then stored together.

Everything is read and checked before the first byte goes to the store. What is already an artifact is never copied.
"""

import asyncio
import hashlib
import re
from collections.abc import AsyncIterable, AsyncIterator, Awaitable, Callable, Collection, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Protocol

from capgate.capabilities.files.entries import Entry, distinct
from capgate.capabilities.files.spool import Spool, Spooled
from capgate.content import archives, markdown_page
from capgate.content.paths import require_tree
from capgate.infra.errors import FieldError, GatewayError, InvalidInput, StorageExceeded, TooLarge
from capgate.infra.http import require_within
from capgate.infra.text import byte_size, shorten
from capgate.runtime.artifacts import inputs, objects
from capgate.runtime.artifacts.repository import Artifacts
from capgate.runtime.artifacts.schemas import StoredArtifact
from capgate.runtime.context import Runtime
from capgate.runtime.limits import ledger
from capgate.runtime.tenants.lock import read_tenant

AT_ONCE = 8
_INDEXES = ("index.html", "index.htm")
_PRIVATE = re.compile(r"(^|/)(\.env[^/]*|\.git)(/|$)", re.IGNORECASE)

Content = bytes | Spooled | StoredArtifact
Identity = tuple[str, str]
"""A digest and a name. Files that agree in both can be one artifact."""


def size_of(content: Content) -> int:
    return len(content) if isinstance(content, bytes) else content.size


def digest_of(content: Content) -> str:
    return hashlib.sha256(content).hexdigest() if isinstance(content, bytes) else content.sha256


class Workshop(Protocol):
    """Where files are put together: a job's `Run`, or an admission."""

    rt: Runtime
    tenant_id: str

    async def store(self, content: AsyncIterable[bytes], *, name: str, only_while_held: bool) -> StoredArtifact: ...


class Gathered:
    def __init__(self, rt: Runtime, tenant_id: str, contents: Mapping[str, Content], left_out: Sequence[str]) -> None:
        self._rt, self._tenant_id, self.contents = rt, tenant_id, dict(contents)
        self.left_out = left_out
        """The private files and folders that a site does not get."""

    def paths(self) -> list[str]:
        return sorted(self.contents)

    def size(self, path: str) -> int:
        return size_of(self.contents[path])

    async def read(self, path: str) -> bytes:
        """All of it, in memory: look at `size` first."""
        return b"".join([chunk async for chunk in self._chunks(path)])

    def put(self, path: str, content: bytes | StoredArtifact) -> None:
        self.contents[path] = content

    async def _chunks(self, path: str) -> AsyncIterator[bytes]:
        match self.contents[path]:
            case bytes() as content:
                yield content
            case Spooled() as spooled:
                async for chunk in spooled.chunks():
                    yield chunk
            case artifact:
                async with self._rt.store.open(objects.object_key(self._tenant_id, artifact.id)) as chunks:
                    async for chunk in chunks:
                        yield chunk


class Bundle(Gathered):
    def __init__(self, run: Workshop, contents: Mapping[str, Content], left_out: Sequence[str] = ()) -> None:
        super().__init__(run.rt, run.tenant_id, contents, left_out)
        self._run = run

    async def store(self) -> dict[str, StoredArtifact]:
        """An artifact for each path, for the caller to `hold`. Paths may share one."""
        require_tree(self.contents)
        identities = await asyncio.to_thread(self._identities)
        async with self._run.rt.db.connect(self._run.tenant_id) as db:
            held = await Artifacts(db).held_with_content({digest for digest, _ in identities.values()})
            room = await ledger.storage_left(db, (await read_tenant(db)).limits)
        stored = {(artifact.sha256, artifact.name): artifact for artifact in held}
        new = {identity: path for path, identity in identities.items() if identity not in stored}
        needed = sum(map(self.size, new.values()))
        if needed and room is not None and needed > room:
            raise StorageExceeded(f"The files need {byte_size(needed)} of storage; {byte_size(max(0, room))} are left.")

        async def store_one(path: str) -> None:
            _, name = identity = identities[path]
            stored[identity] = await self._run.store(self._chunks(path), name=name, only_while_held=True)

        await _for_each(list(new.values()), store_one)
        return {
            path: content if isinstance(content := self.contents[path], StoredArtifact) else stored[identities[path]]
            for path in self.paths()
        }

    def _identities(self) -> dict[str, Identity]:
        """Of the files that are not artifacts yet."""
        return {
            path: (digest_of(content), path.rpartition("/")[2])
            for path, content in self.contents.items()
            if not isinstance(content, StoredArtifact)
        }


@asynccontextmanager
async def gather(
    run: Workshop,
    *,
    files: Sequence[Entry] | None = None,
    archive: str | None = None,
    base: Mapping[str, StoredArtifact] | None = None,
    for_site: bool = False,
) -> AsyncIterator[Bundle]:
    """`archive` laid over `base`, and `files` over both. A site gets private files only through `files`."""
    async with examine(run.rt, run.tenant_id, files=files, archive=archive, base=base, for_site=for_site) as found:
        yield Bundle(run, found.contents, found.left_out)


@asynccontextmanager
async def examine(
    rt: Runtime,
    tenant_id: str,
    *,
    files: Sequence[Entry] | None = None,
    archive: str | None = None,
    base: Mapping[str, StoredArtifact] | None = None,
    for_site: bool = False,
) -> AsyncIterator[Gathered]:
    """As `gather`, only to look at."""
    files = files or ()
    try:
        distinct(files)
    except ValueError as error:
        raise InvalidInput.of(FieldError("input.files", str(error))) from None
    async with AsyncExitStack() as cleanup:
        spool, named = Spool(cleanup), {entry.path for entry in files}
        unpacked = await _unpack(rt, tenant_id, spool, archive) if archive else {}
        contents, left_out = _overlay(base or {}, unpacked, named, for_site=for_site)
        paths = contents.keys() | named
        if len(paths) > (most := rt.settings.max_archive_files):
            raise TooLarge(f"There are {len(paths):,} files; the limit is {most:,}.", hint="Send fewer files at once.")
        require_tree(paths)
        contents |= {entry.path: entry.text.encode() for entry in files if entry.text is not None}
        if pages := {entry.path: entry.markdown for entry in files if entry.markdown is not None}:
            contents |= await rt.parsers.run(markdown_page.render_pages, pages, paths)
        contents |= await _sources(
            rt, tenant_id, spool, {each.path: each.source for each in files if each.source is not None}
        )
        yield Gathered(rt, tenant_id, contents, left_out)


def _overlay(
    base: Mapping[str, Content], unpacked: Mapping[str, Content], named: Collection[str], *, for_site: bool
) -> tuple[dict[str, Content], list[str]]:
    """The archive without its wrapper, over `base`; and what was left out of them. `named` will lie over both."""
    # Before the wrapper goes, since that may be `.git` itself.
    private = {
        path: path[: found.end()] for path in (*base, *unpacked) if for_site and (found := _PRIVATE.search(path))
    }
    members = unpacked.keys() - private.keys()
    wrapper = archives.wrapper_of(members)
    has_index = any(wrapper + index in members for index in _INDEXES)
    if for_site and not has_index and any(index in named or index in base for index in _INDEXES):
        wrapper = ""  # it is a folder of the site, such as `assets`
    contents = {path: content for path, content in base.items() if path not in private}
    contents |= {path.removeprefix(wrapper): unpacked[path] for path in members}
    return contents, sorted({name for path, name in private.items() if path.removeprefix(wrapper) not in named})


async def _unpack(rt: Runtime, tenant_id: str, spool: Spool, archive: str) -> dict[str, Spooled]:
    settings = rt.settings
    async with inputs.open_file(rt, tenant_id, archive, settings.max_upload_bytes, "The archive") as chunks:
        packed = await spool.write(chunks)
    unpacked = await spool.new_file()
    limits = archives.Limits(settings.max_archive_files, int(settings.max_archive_bytes))
    members = await rt.parsers.run(archives.unpack, packed.file, unpacked, limits)
    await asyncio.to_thread(packed.file.unlink)
    return {path: Spooled(unpacked, *member) for path, member in members.items()}


async def _sources(rt: Runtime, tenant_id: str, spool: Spool, sources: Mapping[str, str]) -> dict[str, Content]:
    limit, downloaded = rt.settings.max_upload_bytes, 0
    found: dict[str, Content] = {}

    async def counted(chunks: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
        nonlocal downloaded
        async for chunk in chunks:
            downloaded += len(chunk)
            require_within(downloaded, limit, "What these entries download")
            yield chunk

    async def find(path: str) -> None:
        if stored := await inputs.stored_artifact(rt, tenant_id, sources[path]):
            found[sources[path]] = stored
        else:
            async with inputs.open_file(rt, tenant_id, sources[path], limit, "The file") as chunks:
                found[sources[path]] = await spool.write(counted(chunks))

    one_path_for_each = {source: path for path, source in sources.items()}
    await _for_each(list(one_path_for_each.values()), find)
    return {path: found[source] for path, source in sources.items()}


async def _for_each(paths: Sequence[str], work: Callable[[str], Awaitable[None]]) -> None:
    """A few at a time. The first failure stops the rest, and says which file it was."""
    waiting = iter(paths)

    async def take_turns() -> None:
        for path in waiting:
            try:
                await work(path)
            except GatewayError as error:
                error.detail = f"{shorten(path)}: {error.detail}"
                raise

    try:
        async with asyncio.TaskGroup() as group:
            for _ in paths[:AT_ONCE]:
                group.create_task(take_turns())
    except ExceptionGroup as failures:
        raise failures.exceptions[0] from failures.exceptions[0].__cause__
