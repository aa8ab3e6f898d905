from capgate.capabilities.drive.fields import Version
from capgate.capabilities.drive.reading import file_at, pin_file, pinned_version, require_still_readable
from capgate.capabilities.files.paths import FilePath
from capgate.capabilities.files.text import USUAL_CHARS, MaxChars, NextOffset, Offset, read_piece
from capgate.infra.schema import Input, Output
from capgate.runtime.artifacts.schemas import Artifact
from capgate.runtime.catalog.capability import Capability, Effect
from capgate.runtime.catalog.intent import Pins, Reach
from capgate.runtime.context import Runtime
from capgate.runtime.jobs.run import Run
from capgate.runtime.jobs.summary import named
from capgate.runtime.tenants.schemas import Caller


class DriveReadInput(Input):
    path: FilePath
    """A file on the drive."""
    version: Version | None = None
    """Left out, the present one. Give it with `offset`, so that all pieces are of one version."""
    max_chars: MaxChars = USUAL_CHARS
    offset: Offset = 0


class DriveReadOutput(Output):
    path: str
    version: int
    artifact: Artifact
    text: str | None
    """Null for a binary file: use `artifact`."""
    next_offset: NextOffset


async def read(run: Run, given: DriveReadInput) -> DriveReadOutput:
    wanted = pinned_version(await run.pinned(), given.path, given.version)
    async with run.rt.db.connect(run.tenant_id) as db:
        await require_still_readable(db, given.path)
        path, version, _, artifact = await file_at(db, given.path, wanted)
    piece, next_offset = await read_piece(run.rt, run.tenant_id, artifact, given.offset, given.max_chars)
    return DriveReadOutput(
        path=path, version=version, artifact=run.present(artifact), text=piece, next_offset=next_offset
    )


async def pin(rt: Runtime, caller: Caller, given: DriveReadInput, awaits_approval: bool) -> Pins:
    if not awaits_approval:  # it runs at once
        return Pins()
    return await pin_file(rt, caller.tenant.id, given.path, given.version)


READ = Capability(
    name="drive.read",
    summary="Open a file saved on the drive: its text, in pieces if it is long, and a link to download it.",
    effect=Effect.READ,
    long=False,
    unit=None,
    input=DriveReadInput,
    output=DriveReadOutput,
    example={"path": "launch/plan.md"},
    run=read,
    reach=lambda given: Reach(reads=[given.path]),
    pin=pin,
    summarise=lambda given, _: f"Read {named(f'/{given.path}')} on the drive.",
)
