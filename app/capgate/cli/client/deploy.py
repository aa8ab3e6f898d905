"""`capgate deploy`: a folder becomes a version of a site."""

import os
import sys
from pathlib import Path
from typing import Annotated

import typer

from capgate.cli.client.errors import ClientError, Exit, Json
from capgate.cli.client.gateway import Gateway
from capgate.cli.client.query import Query, RawOption, SelectOption
from capgate.cli.client.terminal import JsonOption, Terminal
from capgate.cli.client.transfers.folders import ExcludeOption, IncludeOption, Selection
from capgate.cli.client.transfers.writes import Write, check
from capgate.infra.text import byte_size

_FLAGS = {"site": "--site", "password": "--password", "if_version": "--if-version"}
_USUAL_BUILDS = ("dist", "build", "out", "public", "_site")


def deploy(
    folder: Annotated[str, typer.Argument(metavar="FOLDER", help="The built site, with index.html at its top.")],
    site: Annotated[
        str, typer.Option(metavar="NAME", help="Letters, digits and hyphens. The first deploy makes the site.")
    ],
    draft: Annotated[bool, typer.Option("--draft", help="Show it only at its preview address.")] = False,
    spa: Annotated[
        bool | None,
        typer.Option("--spa/--no-spa", help="Answer unknown pages with index.html. Left out, it stays as it is."),
    ] = None,
    password: Annotated[
        str | None,
        typer.Option(
            metavar="TEXT", help="Visitors must give it. With -, it is asked for or read from standard input."
        ),
    ] = None,
    if_version: Annotated[
        int | None, typer.Option(metavar="N", min=0, help="Fail unless this is the newest version. 0 for a new site.")
    ] = None,
    exclude: ExcludeOption = None,
    include: IncludeOption = None,
    select: SelectOption = None,
    raw: RawOption = False,
    as_json: JsonOption = False,
) -> None:
    """Publish a folder as a static site, and print its address. Secrets such as .env and .git stay behind."""
    terminal = Terminal(as_json)
    query = Query(terminal, select, raw=raw)
    if not folder:  # as a path it would be this folder, and publish whatever is here
        raise ClientError("FOLDER is empty.", hint="If it came from a variable, check that it is set.")
    selection = _select(terminal, Path(folder), Selection(include or (), exclude or ()))
    with Gateway.from_environment(terminal.note) as gateway, Write(gateway, terminal) as write:
        given = {"site": site, "publish": not draft, "spa": spa, "password": _read(password), "if_version": if_version}
        fields = {name: value for name, value in given.items() if value is not None}
        check(gateway, "page.deploy", fields, _FLAGS)
        write.add_folder(selection.files, folder)
        job = write.run("page.deploy", fields)
    for warning in job["output"]["warnings"]:
        terminal.note(f"Warning: {warning}")
    result = job["output"] | {
        "files": len(selection.files),
        "size": selection.size,
        "left_out": sorted(selection.left_out),
        "job_id": job["id"],
    }
    query.result(result, lambda: _show(terminal, result))


def _select(terminal: Terminal, folder: Path, selection: Selection) -> Selection:
    if not os.path.isdir(folder):  # noqa: PTH112 (a Path raises where it may not look)
        if os.path.exists(folder):  # noqa: PTH110
            detail, hint = f"'{folder}' is not a folder.", "Name the folder that holds the site, with its index.html."
        else:
            detail, hint = f"There is no folder '{folder}'.", "Check the path, and that the site has been built."
        raise ClientError(detail, hint=hint, exit_code=Exit.LOCAL_FILE)
    selection.add_folder(folder)
    for note in selection.notes():
        terminal.note(note)
    if not selection.files:
        hint = "Check the path, and that the site has been built."
        raise ClientError(f"'{folder}' holds no files to deploy.", hint=hint, exit_code=Exit.LOCAL_FILE)
    builds = [name for name in _USUAL_BUILDS if f"{name}/index.html" in selection.files]
    if builds and "index.html" not in selection.files:
        terminal.note(
            f"Warning: '{folder}' has no index.html, but '{folder / builds[0]}' has. Did you mean that folder?"
        )
    return selection


def _read(password: str | None) -> str | None:
    if password != "-":
        return password
    if sys.stdin.isatty():
        return str(typer.prompt("Password for visitors", hide_input=True, confirmation_prompt=True, err=True))
    return sys.stdin.buffer.readline().decode("utf-8-sig", errors="surrogateescape").rstrip("\r\n")


def _show(terminal: Terminal, result: Json) -> None:
    site, version, count = result["site"], result["version"], result["files"]
    what = f"Version {version} of {site} ({count:,} file{'s' * (count != 1)}, {byte_size(result['size'])})"
    terminal.line(f"{what} is live:" if result["published"] else f"{what} is a draft. Its preview lasts a day:")
    terminal.line(result["url" if result["published"] else "preview_url"], style="bold")
    if not result["published"]:
        terminal.line(f"Publish it: capgate run page.publish --site {site} --version {version}")
