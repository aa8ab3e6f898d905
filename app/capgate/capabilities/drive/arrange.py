"""Move, delete and restore. Each takes a file or a whole folder, and none copies a byte."""

from abc import abstractmethod
from typing import Self

from pydantic import model_validator

from capgate.capabilities.drive import plans, shown
from capgate.capabilities.drive.changes import FilesInverse, change
from capgate.capabilities.drive.fields import IfVersion, Version
from capgate.capabilities.drive.repository import Files
from capgate.capabilities.drive.shown import Wanted
from capgate.capabilities.drive.sight import Sight
from capgate.capabilities.drive.undo import undo
from capgate.capabilities.files.diffs import MOST_CHANGES, changes_between
from capgate.capabilities.files.paths import FilePath
from capgate.infra.errors import Conflict, NotFound
from capgate.infra.postgres import TenantConnection
from capgate.infra.schema import Input, Output
from capgate.runtime.artifacts.repository import Artifacts
from capgate.runtime.catalog.capability import Capability, Effect, Write
from capgate.runtime.catalog.intent import Change, Pins, Preview, Reach
from capgate.runtime.context import Runtime
from capgate.runtime.jobs.record import JobRecord
from capgate.runtime.jobs.run import Run
from capgate.runtime.jobs.summary import named
from capgate.runtime.policy.bounds import require_readable, require_writable
from capgate.runtime.tenants.lock import LockedTenant
from capgate.runtime.tenants.schemas import Caller

TIME_LIMIT = 5 * 60


class _OneTarget(Input):
    path: FilePath
    """A file or a folder."""
    if_version: IfVersion | None = None
    """Fail with `conflict` unless the file, or each one in the folder, is now at this version. 0 means no file."""

    @abstractmethod
    def reach(self) -> Reach: ...

    @abstractmethod
    async def plan(self, db: TenantConnection) -> Wanted: ...


class DriveMoveInput(_OneTarget):
    to: FilePath
    """Its whole new path, name included. A folder merges into one that exists; no file is ever overwritten."""

    @model_validator(mode="after")
    def _goes_elsewhere(self) -> Self:
        if f"{self.to}/".startswith(f"{self.path}/"):
            raise ValueError("to must not be path itself, or lie inside it")
        return self

    def reach(self) -> Reach:
        """It reads its source, or it could carry a hidden file into sight."""
        return Reach(reads=[self.path], writes=[self.path, self.to])

    async def plan(self, db: TenantConnection) -> Wanted:
        return await plans.move(db, self.path, self.to, self.if_version)


class DriveDeleteInput(_OneTarget):
    def reach(self) -> Reach:
        return Reach(writes=[self.path])

    async def plan(self, db: TenantConnection) -> Wanted:
        return await plans.delete(db, self.path, self.if_version)


class DriveRestoreInput(_OneTarget):
    version: Version | None = None
    """Of a file. Left out: the version before the present one, or what the latest delete took from this path."""

    def reach(self) -> Reach:
        return Reach(reads=[self.path], writes=[self.path])

    async def plan(self, db: TenantConnection) -> Wanted:
        return await plans.restore(db, self.path, self.version, self.if_version)


class DrivePathsOutput(Output):
    paths: list[str]
    """Every file concerned. After a move, their new paths."""


async def arrange(run: Run, given: _OneTarget) -> Write[DrivePathsOutput]:
    pins = await run.pinned()

    async def apply(tx: LockedTenant) -> tuple[DrivePathsOutput, FilesInverse]:
        policy, reach = tx.tenant.policy, given.reach()
        require_readable(policy, reach.reads)
        require_writable(policy, reach.writes)
        wanted = await _plan_as_shown(tx, given, pins)
        changes = await change(tx, run.job.id, wanted)
        # A delete needs no right to read, so it must not serve as a listing.
        sight = Sight.of(policy)
        paths = _written(wanted) or [path for path in wanted if path == given.path or sight.shows(path)]
        return DrivePathsOutput(paths=paths), FilesInverse.of(changes, moved=isinstance(given, DriveMoveInput))

    return Write(apply)


async def pin(rt: Runtime, caller: Caller, given: _OneTarget, awaits_approval: bool) -> Pins:
    """Nobody is asked to approve what cannot be done: its error refuses the job."""
    if not awaits_approval:
        return Pins()
    async with rt.db.connect(caller.tenant.id) as db:
        wanted = await given.plan(db)
        return await shown.pin(db, wanted, files=len(_written(wanted) or wanted))


async def preview(rt: Runtime, job: JobRecord, given: _OneTarget, pins: Pins) -> Preview:
    async with rt.db.connect(job.tenant_id) as db:
        try:
            wanted = await _plan_as_shown(db, given, pins)
        except Conflict as error:
            return shown.doomed(error)
        if isinstance(given, DriveMoveInput):
            return await _preview_move(db, given, len(_written(wanted)))
        first = sorted(wanted)[:MOST_CHANGES]
        returning = {path: artifact_id for path in first if (artifact_id := wanted[path])}
        before, found = await Files(db).artifacts_at(first), await Artifacts(db).get_many(returning.values())
    after = {path: found[artifact_id] for path, artifact_id in returning.items() if artifact_id in found}
    seen = await changes_between(rt, job.tenant_id, before, after)
    return Preview(changes=seen.changes, more_changes=len(wanted) - len(first), notes=seen.notes)


async def _preview_move(db: TenantConnection, given: DriveMoveInput, files: int) -> Preview:
    first = await Files(db).states_at_or_inside(given.path, most=MOST_CHANGES)
    changes = [Change(f"{path} → {plans.destination(path, given.path, given.to)}", "moved") for path in first]
    return Preview(changes=changes, more_changes=files - len(changes))


async def _plan_as_shown(db: TenantConnection, given: _OneTarget, pins: Pins) -> Wanted:
    try:
        wanted = await given.plan(db)
    except NotFound:
        if pins.facts:
            raise shown.outdated() from None
        raise
    await shown.require_same_plan(db, pins, wanted)
    return wanted


def _written(wanted: Wanted) -> list[str]:
    return [path for path, artifact_id in wanted.items() if artifact_id]


def _target(given: _OneTarget, pins: Pins) -> str:
    files = shown.count(pins)
    return named(f"/{given.path}") + (f" ({shown.files_in_words(files)})" if files and files > 1 else "")


def _summarise_restore(given: DriveRestoreInput, pins: Pins) -> str:
    state = f"version {given.version}" if given.version else "how it was before its last change"
    return f"Restore {_target(given, pins)} on the drive to {state}."


MOVE = Capability[DriveMoveInput, DrivePathsOutput](
    name="drive.move",
    summary="Move or rename a file or folder on the drive.",
    effect=Effect.WRITE,
    long=False,
    unit=None,
    input=DriveMoveInput,
    output=DrivePathsOutput,
    example={"path": "launch/plan.md", "to": "archive/plan.md"},
    run=arrange,
    reach=DriveMoveInput.reach,
    pin=pin,
    summarise=lambda given, pins: f"Move {_target(given, pins)} to {named(f'/{given.to}')} on the drive.",
    preview=preview,
    undo=undo,
    time_limit=TIME_LIMIT,
)
DELETE = Capability[DriveDeleteInput, DrivePathsOutput](
    name="drive.delete",
    summary="Delete a file or folder from the drive. It can be restored for as long as old versions are kept.",
    effect=Effect.WRITE,
    long=False,
    unit=None,
    input=DriveDeleteInput,
    output=DrivePathsOutput,
    example={"path": "launch/plan.md"},
    run=arrange,
    reach=DriveDeleteInput.reach,
    pin=pin,
    summarise=lambda given, pins: f"Delete {_target(given, pins)} from the drive.",
    preview=preview,
    undo=undo,
    time_limit=TIME_LIMIT,
)
RESTORE = Capability[DriveRestoreInput, DrivePathsOutput](
    name="drive.restore",
    summary="Bring back a deleted file or folder on the drive, or roll a file back to an earlier version.",
    effect=Effect.WRITE,
    long=False,
    unit=None,
    input=DriveRestoreInput,
    output=DrivePathsOutput,
    example={"path": "launch/plan.md", "version": 1},
    run=arrange,
    reach=DriveRestoreInput.reach,
    pin=pin,
    summarise=_summarise_restore,
    preview=preview,
    undo=undo,
    time_limit=TIME_LIMIT,
)
