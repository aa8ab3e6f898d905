"""The commands. Those of the server import it only when they run, so that the client starts without it."""

import os
import sys
from pathlib import Path
from typing import Annotated

import typer
from typer._completion_classes import completion_init

from capgate import __version__
from capgate.cli.client import admin, completion, deploy, download, find, job, run, upload
from capgate.cli.client.errors import ClientError
from capgate.cli.client.terminal import Terminal
from capgate.infra.collector import lasting
from capgate.infra.errors import StartupError

app = typer.Typer(
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    # Typer's own options for these two would load pydantic on every call.
    add_completion=False,
    add_help_option=False,
    rich_markup_mode="rich" if sys.stdout and sys.stdout.isatty() else None,  # no boxes in a pipe
    context_settings={"help_option_names": ["--help", "-h"]},
)
CLIENT, SERVER = "Use a gateway (set CAPGATE_URL and CAPGATE_API_KEY)", "Run a gateway"

DEFAULT_HOME = Path(os.environ.get("XDG_DATA_HOME") or "~/.local/share") / "capgate"
HomeOption = Annotated[Path, typer.Option(metavar="DIR", help="Where the data, the logs and the env file are kept.")]
PortOption = Annotated[int, typer.Option(metavar="N", min=1, max=65535, help="The API's port.")]


def _print_version(asked: bool) -> None:
    if asked:
        typer.echo(f"capgate {__version__}")
        raise typer.Exit


def _print_help(context: typer.Context, asked: bool) -> None:
    if asked and not context.resilient_parsing:
        typer.echo(context.get_help())
        raise typer.Exit


@app.callback()
def capgate(
    _version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
    _help: Annotated[
        bool, typer.Option("--help", "-h", callback=_print_help, is_eager=True, help="Show this message and exit.")
    ] = False,
) -> None:
    """A capability gateway for AI agents. `capgate dev` starts one, and `capgate find` lists what it can do."""


app.command(rich_help_panel=CLIENT)(find.find)
app.command(rich_help_panel=CLIENT, cls=run.RunCommand)(run.run)
app.command(rich_help_panel=CLIENT)(job.job)
app.command(rich_help_panel=CLIENT)(upload.upload)
app.command(rich_help_panel=CLIENT)(download.download)
app.command(rich_help_panel=CLIENT)(deploy.deploy)
app.command(rich_help_panel=CLIENT)(completion.completion)
app.add_typer(admin.app, name="admin", rich_help_panel=SERVER)


@app.command(rich_help_panel=SERVER)
def dev(
    home: HomeOption = DEFAULT_HOME,
    port: PortOption = 8000,
    demo: Annotated[
        bool, typer.Option("--demo", help="Run some sample jobs, and leave one awaiting approval.")
    ] = False,
) -> None:
    """Run everything on this machine: the services, the API, a worker and a first tenant."""
    with lasting():
        from capgate.cli import local

    local.dev(home, port, with_demo=demo)


@app.command(rich_help_panel=SERVER)
def services(home: HomeOption = DEFAULT_HOME) -> None:
    """Run only Postgres, Valkey and Garage, on free loopback ports."""
    from capgate.cli import local

    local.services(home)


@app.command(rich_help_panel=SERVER)
def migrate() -> None:
    """Bring the database's tables up to this version."""
    with lasting():
        from capgate.cli import processes

    processes.migrate()


@app.command(rich_help_panel=SERVER)
def serve(
    host: Annotated[str, typer.Option(metavar="H", help="The address to listen on.")] = "127.0.0.1",
    port: PortOption = 8000,
    workers: Annotated[int, typer.Option(metavar="N", min=1, help="How many API processes share the port.")] = 1,
) -> None:
    """Serve the API. Run as many as you like."""
    with lasting():
        from capgate.cli import processes

    processes.serve(host, port, workers)


@app.command(rich_help_panel=SERVER)
def worker() -> None:
    """Run long jobs, deliver webhooks and sweep. Run at least one."""
    with lasting():
        from capgate.cli import processes

    processes.worker()


@app.command(rich_help_panel=SERVER)
def doctor(
    call_vendors: Annotated[
        bool, typer.Option("--call-vendors", help="Also try each vendor's address and key, with a free request.")
    ] = False,
) -> None:
    """Check the settings, the services and the providers, and say how to mend each fault."""
    with lasting():
        from capgate.cli.doctor import examine

    if not examine(call_vendors=call_vendors):
        raise typer.Exit(1)


def main() -> None:
    completion_init()
    try:
        app(prog_name="capgate")
    except StartupError as error:
        sys.exit(f"capgate: {error}")
    except ClientError as error:
        Terminal().error(error)
        sys.exit(error.exit_code)
