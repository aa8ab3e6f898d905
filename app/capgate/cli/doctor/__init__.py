"""`capgate doctor`: tries each thing that the gateway needs. It calls a vendor only when asked to."""

import asyncio
import os
from collections.abc import Iterator

from rich.console import Console
from rich.markup import escape

from capgate import wiring
from capgate.cli.doctor import capabilities, providers, services
from capgate.cli.doctor.finding import Finding
from capgate.infra.errors import StartupError
from capgate.infra.settings import PREFIX, Settings
from capgate.infra.text import suggest
from capgate.runtime.routing.report import health

_COLOURS = {"ok": "green", "note": "yellow", "FAULT": "bold red"}
# Read by the client and the embedded services, not by the gateway.
_OTHER_VARIABLES = ("URL", "API_KEY", "OWNER_KEY", "AGENT", "CACHE_DIR")


def examine(*, call_vendors: bool) -> bool:
    findings = [*_unknown_variables(), *asyncio.run(_findings(call_vendors))]
    console = Console(soft_wrap=True, highlight=False, emoji=False)
    for verdict, subject, words in findings:
        console.print(f"[{_COLOURS[verdict]}]{verdict:<5}[/] [bold]{subject:<15}[/] {escape(words)}")
    return all(finding.verdict != "FAULT" for finding in findings)


def _unknown_variables() -> Iterator[Finding]:
    known = [name.upper() for name in (*Settings.model_fields, *_OTHER_VARIABLES)]
    for variable in sorted(os.environ):
        if variable.startswith(PREFIX) and (name := variable.removeprefix(PREFIX)) not in known:
            yield Finding("note", "Settings", f"{variable} is not a setting. {suggest(name, known)}")


async def _findings(call_vendors: bool) -> list[Finding]:
    try:
        settings = Settings.load()
    except StartupError as error:
        return [Finding("FAULT", "Settings", f"{error}\n`capgate services` starts local services and writes these.")]
    findings = [Finding("ok", "Settings", f"links start with {settings.public_url}")]
    plugins = wiring.load_plugins()
    try:
        configured = wiring.load_config(settings, plugins)
    except StartupError as error:
        return [*findings, Finding("FAULT", "Providers", str(error))]
    async with wiring.open_runtime(settings) as rt:
        findings += await services.findings(rt)
        if any(each.subject == services.POSTGRES and each.verdict == "ok" for each in findings):
            findings += [finding for provider in await health(rt) for finding in providers.as_found(provider)]
        if call_vendors:
            findings += await providers.as_they_answer(rt, configured)
        return [*findings, await capabilities.search(rt), *capabilities.findings(rt, plugins)]
