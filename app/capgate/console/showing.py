"""What there is to show in a job: its files, its links, and how its time went."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from itertools import islice
from typing import Any

from pydantic import ValidationError
from yarl import URL

from capgate.console.wording import describe
from capgate.infra.errors import NotFound
from capgate.infra.text import shorten
from capgate.runtime.artifacts import inputs, service
from capgate.runtime.artifacts.schemas import Artifact
from capgate.runtime.audit.schemas import Event
from capgate.runtime.catalog.intent import Pins
from capgate.runtime.context import Runtime
from capgate.runtime.jobs import pins
from capgate.runtime.jobs.record import JobRecord
from capgate.runtime.jobs.schemas import Job

MOST_SHOWN = 24
_FIELDS_IN_A_GIST = 2


@dataclass(frozen=True)
class Link:
    label: str
    url: str


@dataclass(frozen=True)
class Moment:
    event: Event
    words: str
    after: str | None
    """How long after the one before."""


def timeline(events: Sequence[Event]) -> list[Moment]:
    times = [event.created_at for event in events]
    return [
        Moment(event, describe(event), span(times[n] - times[n - 1]) if n else None) for n, event in enumerate(events)
    ]


def span(length: timedelta) -> str:
    seconds = max(0, length.total_seconds())  # two processes' clocks may differ
    if seconds < 1:
        return f"{int(seconds * 1000)} ms"
    if seconds < 60:
        return f"{seconds:.1f} s"
    minutes, seconds = divmod(int(seconds), 60)
    return f"{minutes} min {seconds} s" if minutes < 60 else f"{minutes // 60} h {minutes % 60} min"


def presented(rt: Runtime, job: JobRecord) -> Job:
    """With no approval but its own. The API shows a waiting step's on its run, where nothing can be decided."""
    return job.present(rt.links).model_copy(update={"approval": job.approval})


def gist(output: Mapping[str, Any]) -> list[str]:
    """A few words on the first fields of an output."""
    said = ((name, _in_brief(value)) for name, value in output.items())
    return list(islice((f"{name}: {words}" for name, words in said if words), _FIELDS_IN_A_GIST))


def _in_brief(value: Any) -> str:
    match value:
        case [{"path": str(path)}]:
            return shorten(path)
        case [_, *others]:
            return f"{len(value):,} item{'s' * bool(others)}"
        case str():
            return shorten(value.strip())
        case int() | float():
            return json.dumps(value)
    return ""


def files_and_links(output: Any) -> tuple[list[Artifact], list[Link]]:
    found = list(islice(_found_in(output), 2 * MOST_SHOWN))
    files = {each.id: each for each in found if isinstance(each, Artifact)}
    return list(files.values())[:MOST_SHOWN], [each for each in found if isinstance(each, Link)][:MOST_SHOWN]


async def input_files(rt: Runtime, job: JobRecord) -> list[Artifact]:
    """The tenant's artifacts that it was given, as far as they are still there. Its pins last until it ends."""
    capability, files = rt.catalog.capabilities.get(job.capability), []
    if capability is None or job.input is None:
        return []
    try:
        given = capability.input.model_validate(job.input)
    except ValidationError:  # the capability has changed since
        return []
    pinned = (await pins.load(rt, job) or Pins()).files if not job.has_ended else {}
    named = (str(file) for _, file in inputs.find_in(given, inputs.FileInput))
    ids = (pinned[file].artifact_id if file in pinned else file for file in named)
    for artifact_id in list(dict.fromkeys(each for each in ids if each.startswith("art_")))[:MOST_SHOWN]:
        with suppress(NotFound):
            stored = await service.get(rt, job.tenant_id, artifact_id, as_owner=True)
            files.append(rt.links.present(job.tenant_id, stored))
    return files


def _found_in(value: Any) -> Iterator[Artifact | Link]:
    if isinstance(value, list):
        for item in value:
            yield from _found_in(item)
    elif isinstance(value, dict):
        if artifact := _as_artifact(value):
            yield artifact
            return
        for name, item in value.items():
            if name.endswith("url") and name != "upload_url" and _is_a_web_address(item):
                title = value.get("title") if name == "url" else None
                yield Link(str(title or name.removesuffix("url").replace("_", " ").strip().capitalize()), item)
            else:
                yield from _found_in(item)


def _as_artifact(value: dict[str, Any]) -> Artifact | None:
    if "sha256" in value and _is_a_web_address(value.get("url")):
        with suppress(ValidationError):
            return Artifact.model_validate(value)
    return None


def _is_a_web_address(value: Any) -> bool:
    try:
        return isinstance(value, str) and inputs.is_url(value) and bool(URL(value).host)
    except ValueError:
        return False
