"""Events in plain words."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

from yarl import URL

from capgate.infra.text import byte_size, shorten
from capgate.runtime.audit.schemas import Actor, Event
from capgate.runtime.audit.thresholds import use_of

Data = Mapping[str, Any]

ACTORS = {Actor.API_KEY: "API key", Actor.OWNER: "Owner", Actor.ADMIN: "Admin", Actor.SYSTEM: "Gateway"}
_LONGEST = 400
_SPANS = (("day", 86400), ("hour", 3600), ("minute", 60), ("second", 1))


def describe(event: Event) -> str:
    """A sentence or two of plain text. It leaves out who did it and when, which a page shows beside it."""
    # The record outlives releases, so an event may have a type or a shape that this one does not know.
    with suppress(LookupError, TypeError, ValueError, AttributeError):
        words = WORDS[event.type]
        text = words.format_map(event.data) if isinstance(words, str) else words(event.data)
        return shorten(text if text.endswith((".", "!", "?", "…")) else f"{text}.", _LONGEST)
    return f"{_spaced(event.type.replace('.', ' ')).capitalize()}."


def _spaced(name: str) -> str:
    return name.replace("_", " ")


def _count(number: int, thing: str) -> str:
    return f"{number:,} {thing}{'s' * (number != 1)}"


def _span(seconds: float) -> str:
    unit, length = next(((unit, length) for unit, length in _SPANS if seconds >= length), _SPANS[-1])
    return _count(max(round(seconds / length), 1), unit)


def _optional(template: str, value: object) -> str:
    return template.format(value) if value else ""


def _credits(template: str, credits: int | None) -> str:
    return template.format(_count(credits, "credit")) if credits else ""


def _queued(data: Data) -> str:
    files = len(data.get("files") or ()) + (data.get("more_files") or 0)
    parts = [
        f"Accepted {data['capability']}{_optional(' on {}', data.get('model'))}",
        files and f"using {_count(files, 'file')}",
        _credits("holding {}", data.get("reserved")),
    ]
    return ", ".join(part for part in parts if part)


def _ended(outcome: str) -> Callable[[Data], str]:
    def words(data: Data) -> str:
        cause = _optional(": {}", _spaced(data.get("code") or ""))
        return f"{outcome}{cause}{_credits('. Charged {}', data.get('charged'))}"

    return words


def _decided(verdict: str) -> Callable[[Data], str]:
    return lambda data: f"{verdict}{_optional(' by {}', data.get('by'))}{_optional(': {}', data.get('reason'))}"


def _progress(data: Data) -> str:
    how_far = f" ({data.get('done') or 0:,} of {data['total']:,})" if data.get("total") else ""
    if ": " in data["message"]:  # a run's, such as "running: hero"
        return f"{data['message'][0].upper()}{data['message'][1:]}{how_far}"
    return f"Working{_optional(': {}', data['message'])}{how_far}"


def _grace(data: Data) -> str:
    seconds = data["grace_seconds"]
    return f"The old one works for {_span(seconds)} more" if seconds else "The old one stopped working at once"


def _limit(name: str, value: Any) -> str:
    if value is None:
        return "unlimited"
    return byte_size(value) if name == "storage_bytes" else f"{value:,}"


def _limits_changed(data: Data) -> str:
    def change(name: str, after: Any) -> str:
        if name == "quotas":
            return "quotas"
        return (
            f"{_spaced(name.removesuffix('_bytes'))} from {_limit(name, data['before'][name])} to {_limit(name, after)}"
        )

    return f"Changed the limits: {'; '.join(change(name, after) for name, after in data['after'].items())}"


def _policy_changed(data: Data) -> str:
    changed = [_spaced(name) for name, after in data["after"].items() if after != data["before"].get(name)]
    return f"Changed the policy: {', '.join(changed)}"


def _webhook(data: Data) -> str:
    return f"the webhook to {URL(data['url']).host}"


def _webhook_changed(data: Data) -> str:
    after = data["after"]
    if list(after) == ["enabled"]:
        return f"Switched {'on' if after['enabled'] else 'off'} {_webhook(data)}"
    names = ("address" if name == "url" else name for name in after if name != "actor")
    return f"Changed {_webhook(data)}: {', '.join(names)}"


def _secret_rotated(data: Data) -> str:
    whose = _webhook(data) if data["webhook_id"] else "jobs' own callbacks"
    return f"Replaced the signing secret of {whose}. {_grace(data)}"


def _server_refreshed(data: Data) -> str:
    changes = "; ".join(
        f"{kind} {', '.join(data[kind]) if count <= 3 else f'{count:,}'}"
        for kind, count in data["counts"].items()
        if count
    )
    return f"Read {_count(data['tools'], 'tool')} from {data['server']}: {changes or 'no change'}"


WORDS: dict[str, str | Callable[[Data], str]] = {
    "job.awaiting_approval": lambda data: (
        f"Asked for approval of {data['capability']}{_credits(', holding {}', data.get('reserved'))}"
    ),
    "job.approved": _decided("Approved"),
    "job.denied": _decided("Denied"),
    "job.queued": _queued,
    "job.started": "Started",
    "job.progress": _progress,
    "job.waiting_for_provider": "Waited for a turn at {provider}",
    "job.waiting_for_storage": "Waited for the file store to come back",
    "job.submitting": "Asked {model} at {provider}",
    "job.submitted": "{model} took the work",
    "job.consulted": "Used {capability} on {model}",
    "job.generated": "{model} finished its work",
    "job.model_skipped": "Passed over {model}: {reason}",
    "job.attempt_failed": "An attempt on {model} failed: {reason}",
    "job.poll_failed": "Could not check on {model}: {reason}",
    "job.download_failed": "Could not fetch the result from {model}: {reason}",
    "job.retry_scheduled": lambda data: f"Set to try again in {_span(data['seconds'])}",
    "job.resumed": "Resumed, because {reason}",
    "job.handed_over": "Handed over, because {reason}",
    "job.recalled": "Told {model} to stop",
    "job.recall_failed": "Could not tell {model} to stop: {reason}",
    "job.charged": lambda data: f"Charged {_count(data['charged'], 'credit')} for work that {data['model']} had taken",
    "job.succeeded": _ended("Succeeded"),
    "job.failed": _ended("Failed"),
    "job.canceled": _ended("Canceled"),
    "job.undone": "Undone",
    "job.step_failed": lambda data: f"Step {data['step']} did not pass: {_spaced(data['code'])}",
    "job.step_reused": "Reused step {step} of an earlier run",
    "usage.threshold": lambda data: f"Reached {data['percent']}% of a limit. {use_of(data)}",
    "tenant.created": "Created the tenant “{after[name]}”",
    "tenant.renamed": "Renamed the tenant from “{before[name]}” to “{after[name]}”",
    "tenant.suspended": "Suspended the tenant",
    "tenant.resumed": "Lifted the suspension",
    "limits.changed": _limits_changed,
    "policy.changed": _policy_changed,
    "policy.denied": "Refused {capability}. {reason}",
    "key.rotated": lambda data: f"Replaced the {data['kind'].replace('api', 'API')} key. {_grace(data)}",
    "webhook.created": lambda data: f"Added {_webhook(data)}",
    "webhook.changed": _webhook_changed,
    "webhook.deleted": lambda data: f"Deleted {_webhook(data)}",
    "webhook.secret_rotated": _secret_rotated,
    "webhook.replayed": lambda data: f"Sent {data['type']} to {URL(data['url']).host} again",
    "job.calling": "Sent the call to its server",
    "server.mounted": lambda data: f"Mounted the server {data['server']}, at {URL(data['url']).host}",
    "server.refresh_asked": "Asked for the tools of {server} to be read again",
    "server.refreshed": _server_refreshed,
    "server.refresh_failed": "The server {server} failed. {reason}",
    "server.removed": "Removed the server {server}",
    "skill.saved": "Saved version {version} of the skill {skill}",
    "skill.tested": lambda data: (
        f"Version {data['version']} of {data['skill']} {'passed' if data['passed'] else 'failed'} its tests"
    ),
    "skill.activated": lambda data: (
        f"Activated version {data['version']} of {data['skill']}{_optional(', in place of {}', data['before'])}"
    ),
    "skill.restored": "Put the skill {skill} back as it was",
    "skill.deleted": "Deleted the skill {skill}",
    "storage.purged": lambda data: (
        f"Purged old versions, which freed {byte_size(data['before']['bytes'] - data['after']['bytes'])}"
    ),
    "artifact.deleted": lambda data: (
        f"Deleted the file “{data['before']['name']}”, of {byte_size(data['before']['size'])}"
    ),
}
