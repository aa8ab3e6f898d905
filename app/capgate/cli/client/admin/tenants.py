"""`capgate admin tenants`. Each command takes a tenant's id or its name."""

import re
import sys
import unicodedata
from enum import StrEnum
from typing import Annotated

import typer

from capgate.cli.client.admin import limits
from capgate.cli.client.errors import ClientError, Exit, Json, did_you_mean
from capgate.cli.client.gateway import Gateway
from capgate.cli.client.terminal import JsonOption, Terminal

app = typer.Typer(no_args_is_help=True, help="Create, change, suspend and delete tenants, and replace their keys.")

TENANTS = "/v1/admin/tenants"
TenantArgument = Annotated[str, typer.Argument(metavar="TENANT", help="Its id or its name.")]

_ID = re.compile(r"ten_[0-9a-f]{30}")
_DURATION = re.compile(r"(\d{1,9})([smhd]?)", re.ASCII)
_SECONDS = {"": 1, "s": 1, "m": 60, "h": 3600, "d": 86400}


class KeyKind(StrEnum):
    API = "api"
    OWNER = "owner"


@app.command("list")
def list_(as_json: JsonOption = False) -> None:
    """List all tenants, newest first."""
    terminal = Terminal(as_json)
    with Gateway.from_environment(terminal.note, admin=True) as gateway:
        tenants = list(gateway.items(TENANTS))
    rows = [
        (each["id"], each["name"], _state(each), limits.number(each["limits"]["monthly_credits"])) for each in tenants
    ]
    empty = "No tenants yet. `capgate admin tenants create NAME` makes one."
    columns = ("Id", "Name", "State", "Credits")
    terminal.result({"data": tenants}, lambda: terminal.table(columns, rows) if rows else terminal.line(empty))


@app.command()
def create(
    name: Annotated[str, typer.Argument(metavar="NAME", help="No other tenant may have it.")],
    requests_per_minute: limits.RequestsOption = None,
    concurrent_jobs: limits.ConcurrentOption = None,
    pending_jobs: limits.PendingOption = None,
    monthly_credits: limits.CreditsOption = None,
    storage: limits.StorageOption = None,
    quota: limits.QuotaOption = None,
    as_json: JsonOption = False,
) -> None:
    """Create a tenant, and print its keys. They are shown only this once."""
    terminal = Terminal(as_json)
    given = limits.from_flags(requests_per_minute, concurrent_jobs, pending_jobs, monthly_credits, storage)
    if quota:
        given["quotas"] = limits.with_rules([], quota)
    with Gateway.from_environment(terminal.note, admin=True) as gateway:
        tenant = gateway.post(TENANTS, {"name": name, "limits": given})
    _show(terminal, tenant)
    if terminal.for_people:
        terminal.line("\nSave these keys, for its agents and for its people. They are not shown again.")
        terminal.line(f"CAPGATE_API_KEY={tenant['api_key']}\nCAPGATE_OWNER_KEY={tenant['owner_key']}", style="bold")


@app.command()
def show(tenant: TenantArgument, as_json: JsonOption = False) -> None:
    """Show a tenant and its limits."""
    terminal = Terminal(as_json)
    with Gateway.from_environment(terminal.note, admin=True) as gateway:
        _show(terminal, _find(gateway, tenant))


@app.command()
def update(
    tenant: TenantArgument,
    name: Annotated[str | None, typer.Option("--name", metavar="NAME", help="A new name.")] = None,
    requests_per_minute: limits.RequestsOption = None,
    concurrent_jobs: limits.ConcurrentOption = None,
    pending_jobs: limits.PendingOption = None,
    monthly_credits: limits.CreditsOption = None,
    storage: limits.StorageOption = None,
    quota: limits.QuotaOption = None,
    as_json: JsonOption = False,
) -> None:
    """Rename a tenant or change its limits. What is not named stays as it is."""
    terminal = Terminal(as_json)
    given = limits.from_flags(requests_per_minute, concurrent_jobs, pending_jobs, monthly_credits, storage)
    if name is None and not given and not quota:
        raise ClientError("There is nothing to change.", hint="Give --name or a limit, such as --monthly-credits 5000.")
    with Gateway.from_environment(terminal.note, admin=True) as gateway:
        found = _find(gateway, tenant)
        if quota:
            given["quotas"] = limits.with_rules(found["limits"]["quotas"], quota)
        _show(terminal, _change(gateway, found, {"limits": given} | ({} if name is None else {"name": name})))


@app.command()
def suspend(tenant: TenantArgument, as_json: JsonOption = False) -> None:
    """Stop a tenant's keys, links and sites. Its data stays."""
    _set_suspended(Terminal(as_json), tenant, suspended=True)


@app.command()
def resume(tenant: TenantArgument, as_json: JsonOption = False) -> None:
    """End a suspension."""
    _set_suspended(Terminal(as_json), tenant, suspended=False)


@app.command()
def delete(
    tenant: TenantArgument,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask. Needed where there is no terminal.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Cancel a tenant's jobs, and erase its data and files for good."""
    terminal = Terminal(as_json)
    with Gateway.from_environment(terminal.note, admin=True) as gateway:
        found = _find(gateway, tenant)
        if not yes:
            _confirm(terminal, found)
        gateway.request("DELETE", f"{TENANTS}/{found['id']}")
    deleted = {"id": found["id"], "name": found["name"], "deleted": True}
    terminal.result(deleted, lambda: terminal.line(f"Deleted {found['name']}."))


@app.command()
def rotate_key(
    tenant: TenantArgument,
    kind: Annotated[KeyKind, typer.Option(help="Which key: the agents' or the owner's.")],
    grace: Annotated[
        str, typer.Option(metavar="TIME", help="How long the old key goes on working, such as 90s, 15m, 1h or 7d.")
    ] = "0",
    as_json: JsonOption = False,
) -> None:
    """Replace one of a tenant's keys, and print the new one."""
    terminal = Terminal(as_json)
    duration = _DURATION.fullmatch(grace)
    if not duration or (seconds := int(duration[1]) * _SECONDS[duration[2]]) > 30 * _SECONDS["d"]:
        raise ClientError(f"--grace takes a time such as 90s, 15m, 1h or 7d, up to 30d; not '{grace}'.")
    with Gateway.from_environment(terminal.note, admin=True) as gateway:
        found = _find(gateway, tenant)
        new = gateway.post(f"{TENANTS}/{found['id']}/keys/rotate", {"kind": kind, "grace_seconds": seconds})

    def for_people() -> None:
        old = f"works for {duration[1]}{duration[2] or 's'} more" if seconds else "has stopped working"
        terminal.line(f"The old key {old}. Save the new one now: it is not shown again.")
        terminal.line(f"CAPGATE_{kind.upper()}_KEY={new['key']}", style="bold")

    terminal.result(new, for_people)


def _find(gateway: Gateway, reference: str) -> Json:
    if _ID.fullmatch(reference):
        return gateway.get(f"{TENANTS}/{reference}")
    wanted, names = _tidy(reference), []
    for tenant in gateway.items(TENANTS):
        if tenant["name"] == wanted:
            return tenant
        names.append(tenant["name"])
    raise ClientError(
        f"There is no tenant named '{reference}'.{did_you_mean(wanted, names)}",
        hint="`capgate admin tenants list` shows them all.",
        exit_code=Exit.NOT_FOUND,
    )


def _tidy(name: str) -> str:
    """As the gateway stores it."""
    return " ".join(unicodedata.normalize("NFC", name).split())


def _change(gateway: Gateway, tenant: Json, change: Json) -> Json:
    return gateway.request("PATCH", f"{TENANTS}/{tenant['id']}", json=change, repeatable=True)


def _set_suspended(terminal: Terminal, reference: str, *, suspended: bool) -> None:
    with Gateway.from_environment(terminal.note, admin=True) as gateway:
        tenant = _change(gateway, _find(gateway, reference), {"suspended": suspended})
    terminal.result(tenant, lambda: terminal.line(f"{tenant['name']} is {_state(tenant)}."))


def _confirm(terminal: Terminal, tenant: Json) -> None:
    warning = f"This erases {tenant['name']} ({tenant['id']}) and all its files, for good."
    if not (terminal.for_people and sys.stdin and sys.stdin.isatty()):
        raise ClientError(warning, hint="If you mean it, add --yes.")
    terminal.note(warning)
    if _tidy(typer.prompt("Type its name to go on", default="", show_default=False, err=True)) != tenant["name"]:
        raise ClientError("That is not its name, so nothing was deleted.")


def _state(tenant: Json) -> str:
    return "suspended" if tenant["suspended"] else "active"


def _show(terminal: Terminal, tenant: Json) -> None:
    given = tenant["limits"]
    rows = [
        ("Name", tenant["name"]),
        ("Id", tenant["id"]),
        ("State", _state(tenant)),
        ("Created", tenant["created_at"][:10]),
        ("Requests per minute", limits.number(given["requests_per_minute"])),
        ("Concurrent jobs", limits.number(given["concurrent_jobs"])),
        ("Pending jobs", limits.number(given["pending_jobs"])),
        ("Monthly credits", limits.number(given["monthly_credits"])),
        ("Storage", limits.size(given["storage_bytes"])),
        ("Quotas", "\n".join(map(limits.rule_of, given["quotas"])) or "none"),
    ]
    terminal.result(tenant, lambda: terminal.table(("", ""), rows))
