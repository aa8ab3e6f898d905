"""A tenant's limits, from flags and for people."""

import re
from collections.abc import Sequence
from typing import Annotated, Any

import typer

from capgate.cli.client.errors import ClientError, Json
from capgate.cli.client.sizes import parse_size
from capgate.infra.text import byte_size

_UNLIMITED = ("none", "unlimited", "null")
_COUNT = re.compile(r"\d{1,20}|\d{1,3}([,_]\d{3}){1,6}", re.ASCII)
_QUOTA = re.compile(r"(?P<capability>[A-Za-z0-9_.*-]+)=(?P<calls>[^/]+)(/(?P<period>day|month))?")


def _option(*names: str, metavar: str = "N", help: str) -> Any:
    return typer.Option(*names, metavar=metavar, help=help, rich_help_panel="Limits (none means unlimited)")


RequestsOption = Annotated[str | None, _option(help="Requests with either of its keys.")]
ConcurrentOption = Annotated[str | None, _option(help="Long jobs under way. More wait their turn.")]
PendingOption = Annotated[str | None, _option(help="Jobs that have not ended. More are refused.")]
CreditsOption = Annotated[str | None, _option(help="Credits a month, in UTC.")]
StorageOption = Annotated[
    str | None, _option("--storage", "--storage-bytes", metavar="SIZE", help="All its files, such as 500MB or 10GB.")
]
QuotaOption = Annotated[
    list[str] | None,
    _option(
        "--quota",
        metavar="RULE",
        help="Sets one, as in 'video.*=20/day' or '*=900/month'. 'video.*=none' drops one, and none all. Repeatable.",
    ),
]


def from_flags(
    requests: str | None, concurrent: str | None, pending: str | None, credits: str | None, storage: str | None
) -> Json:
    """Only the limits that were given."""
    counts = {
        "requests_per_minute": requests,
        "concurrent_jobs": concurrent,
        "pending_jobs": pending,
        "monthly_credits": credits,
    }
    limits = {name: _count(text, f"--{name.replace('_', '-')}") for name, text in counts.items() if text is not None}
    if storage is not None:
        limits["storage_bytes"] = size = parse_size(storage)
        if size is None and storage.lower() not in _UNLIMITED:
            raise ClientError(f"--storage takes a size such as 500MB or 10GB, or none; not '{storage}'.")
    return limits


def with_rules(quotas: Sequence[Json], rules: Sequence[str]) -> list[Json]:
    """The gateway replaces the whole list, so the quotas that no rule names are sent again."""
    calls = {(quota["capability"], quota["period"]): quota["calls"] for quota in quotas}
    for rule in rules:
        if rule.lower() in _UNLIMITED:
            calls.clear()
            continue
        found = _QUOTA.fullmatch(rule)
        count = _count(found["calls"], "--quota") if found else None
        if not found or (count is not None and not found["period"]):
            hint = "Write CAPABILITY=CALLS/day or /month, as in --quota 'video.*=20/day'."
            raise ClientError(f"--quota cannot read '{rule}'.", hint=hint)
        keys = [(found["capability"], period) for period in ("day", "month") if found["period"] in (period, None)]
        if count is not None:
            calls[keys[0]] = count
        elif not calls.keys() & keys:
            hint = "`capgate admin tenants show` lists those that it has."
            raise ClientError(f"--quota '{rule}' drops a quota that the tenant does not have.", hint=hint)
        else:
            calls = {key: count for key, count in calls.items() if key not in keys}
    return [{"capability": name, "calls": count, "period": period} for (name, period), count in calls.items()]


def _count(text: str, flag: str) -> int | None:
    if text.lower() in _UNLIMITED:
        return None
    if not _COUNT.fullmatch(text):
        raise ClientError(f"{flag} takes a whole number, or none for unlimited; not '{text}'.")
    return int(text.replace(",", ""))


def number(limit: int | None) -> str:
    return "unlimited" if limit is None else f"{limit:,}"


def size(limit: int | None) -> str:
    return "unlimited" if limit is None else byte_size(limit)


def rule_of(quota: Json) -> str:
    return f"{quota['capability']}={quota['calls']}/{quota['period']}"
