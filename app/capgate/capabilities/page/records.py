"""Sites and versions as they are stored."""

from datetime import datetime, timedelta

from pydantic import BaseModel, ConfigDict

from capgate.infra import clock

PREVIEW_LIFE = timedelta(days=1)


class SiteState(BaseModel):
    """All of a site that a job can change."""

    model_config = ConfigDict(from_attributes=True, frozen=True)

    live_version: int | None = None
    latest_version: int = 0
    spa: bool = False
    password_hash: str | None = None
    deleted: bool = False


class SiteRecord(SiteState):
    id: str
    name: str
    label: str
    created_at: datetime
    updated_at: datetime

    @property
    def state(self) -> SiteState:
        return SiteState.model_validate(self.model_dump(include=set(SiteState.model_fields)))


class DraftSettings(BaseModel):
    """What a draft will set on its site. None leaves the site's setting as it is."""

    model_config = ConfigDict(from_attributes=True, frozen=True)

    spa: bool | None = None
    password_hash: str | None = None


class VersionRecord(BaseModel):
    model_config = ConfigDict(from_attributes=True, frozen=True)

    site_id: str
    version: int
    preview_label: str
    files: int
    size: int
    spa: bool | None
    password_hash: str | None
    job_id: str
    created_at: datetime
    published_at: datetime | None = None
    """When it first went live."""
    expires_at: datetime | None = None

    @property
    def has_preview(self) -> bool:
        return clock.now() < self.created_at + PREVIEW_LIFE
