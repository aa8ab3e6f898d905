from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import ARRAY

from capgate.infra.errors import NotFound
from capgate.infra.postgres import Repository, any_of, from_now
from capgate.infra.schema import PageQuery
from capgate.infra.text import shorten
from capgate.runtime.artifacts.schemas import StoredArtifact
from capgate.runtime.artifacts.tables import artifacts, loose_objects

UNHELD = artifacts.c.holds == sa.literal_column("0")  # a literal, so that the partial index applies
EXPIRED = UNHELD & (artifacts.c.expires_at <= sa.func.statement_timestamp())
# The columns of a `StoredArtifact`.
FACTS = tuple(
    sa.case((UNHELD, column)).label(name) if name == "expires_at" else column
    for name, column in artifacts.c.items()
    if name in StoredArtifact.model_fields
)


def among(ids: Iterable[str], column: sa.ColumnElement[str] = artifacts.c.id) -> sa.ColumnElement[bool]:
    """As IN, but with one parameter however many there are."""
    return column == any_of(ids)


class Artifacts(Repository):
    table = artifacts

    async def get(self, artifact_id: str, *conditions: sa.ColumnElement[bool]) -> StoredArtifact:
        row = (await self._execute(self._live().where(artifacts.c.id == artifact_id, *conditions))).first()
        if row is None:
            raise NotFound(f"There is no artifact '{shorten(artifact_id)}'.")
        return StoredArtifact.model_validate(row)

    async def get_many(self, ids: Iterable[str], *conditions: sa.ColumnElement[bool]) -> dict[str, StoredArtifact]:
        """Those of them that exist."""
        rows = await self._execute(self._live().where(among(ids), *conditions))
        return {row.id: StoredArtifact.model_validate(row) for row in rows}

    async def held_with_content(
        self, digests: Iterable[str], *conditions: sa.ColumnElement[bool]
    ) -> list[StoredArtifact]:
        """Held artifacts with those SHA-256 digests, which a write can share in place of storing the bytes again."""
        rows = await self._execute(self._select(*FACTS).where(among(digests, artifacts.c.sha256), ~UNHELD, *conditions))
        return [StoredArtifact.model_validate(row) for row in rows]

    async def change_holds(self, changes: Mapping[str, int]) -> int:
        """Answers how many of them exist."""
        columns = sa.literal(list(changes), ARRAY(sa.Text)), sa.literal(list(changes.values()), ARRAY(sa.Integer))
        change = sa.func.unnest(*columns).table_valued("id", "by").render_derived()
        update = self._update(artifacts.c.id == change.c.id).values(holds=artifacts.c.holds + change.c.by)
        return (await self._execute(update)).rowcount

    async def expire_now(self, ids: Iterable[str]) -> None:
        await self._execute(self._update(among(ids)).values(expires_at=sa.func.now()))

    async def page(
        self, asked: PageQuery, *conditions: sa.ColumnElement[bool]
    ) -> tuple[list[StoredArtifact], str | None]:
        rows, cursor = await self._page(self._live().where(*conditions), asked)
        return [StoredArtifact.model_validate(row) for row in rows], cursor

    async def add(self, new: Sequence[StoredArtifact]) -> None:
        await self._execute(artifacts.insert(), [{**dict(artifact), "tenant_id": self.tenant_id} for artifact in new])

    async def abandon(self, which: sa.ColumnElement[bool]) -> int:
        """Delete rows and leave their objects loose, due now. Answers the bytes freed."""
        gone = self._delete(which).returning(artifacts.c.tenant_id, artifacts.c.id, artifacts.c.size).cte("gone")
        loosen = loose_objects.insert().from_select(
            ["tenant_id", "id", "delete_at"], sa.select(gone.c.tenant_id, gone.c.id, sa.func.now())
        )
        freed = sa.select(sa.func.coalesce(sa.func.sum(gone.c.size), 0)).add_cte(loosen.cte("loosened"))
        return int((await self._execute(freed)).scalar_one())

    async def abandon_all(self) -> None:
        await self.abandon(sa.true())

    def _live(self) -> sa.Select[Any]:
        return self._select(*FACTS).where(~EXPIRED)


class LooseObjects(Repository):
    table = loose_objects

    async def add(self, artifact_id: str, *, keep_seconds: float) -> None:
        await self._execute(self._insert(id=artifact_id, delete_at=from_now(keep_seconds)))

    async def promise(self, artifact_id: str, *, until: datetime) -> None:
        await self._execute(self._insert(id=artifact_id, delete_at=until))

    async def claim(self, artifact_id: str, promised_until: datetime, *, keep_seconds: float) -> bool:
        """True once for each promise."""
        promised = (loose_objects.c.id == artifact_id) & (loose_objects.c.delete_at == promised_until)
        return (await self._execute(self._update(promised).values(delete_at=from_now(keep_seconds)))).rowcount == 1

    async def give_up(self, ids: Sequence[str], in_seconds: float) -> None:
        await self._execute(self._update(among(ids, loose_objects.c.id)).values(delete_at=from_now(in_seconds)))

    async def adopt(self, ids: Sequence[str]) -> bool:
        """False if the sweeper may already have deleted one."""
        safe = among(ids, loose_objects.c.id) & (loose_objects.c.delete_at > from_now(60))
        return (await self._execute(self._delete(safe))).rowcount == len(ids)
