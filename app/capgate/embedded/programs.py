"""Installs Postgres, Valkey and Garage from conda-forge, once, into a cache that every home shares."""

import asyncio
import fcntl
import hashlib
import os
import shutil
from pathlib import Path

from rich.console import Console

from capgate.embedded.folders import cache_folder
from capgate.infra.errors import StartupError

# A home's data opens only with the same major version of Postgres.
SPECS = ("postgresql 18.*", "valkey-server >=8,<10", "garage 2.*")


def install(console: Console) -> Path:
    """The folder that holds the programs."""
    cache = cache_folder()
    # An installed prefix cannot be moved, so it is built in place and marked when it is whole.
    prefix = cache / f"programs-{hashlib.sha256(repr(SPECS).encode()).hexdigest()[:8]}"
    whole = prefix / ".complete"
    if whole.exists():
        return prefix / "bin"
    umask = os.umask(0o022)  # `nobody` may have to run them
    try:
        cache.mkdir(parents=True, exist_ok=True)
        with (cache / "lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not whole.exists():
                console.print(f"Installing Postgres, Valkey and Garage into {prefix}, once")
                shutil.rmtree(prefix, ignore_errors=True)
                asyncio.run(_download(console, cache, prefix))
                whole.touch()
    except OSError as error:
        raise StartupError(
            f"Cannot write to {cache}: {error.strerror}. Set CAPGATE_CACHE_DIR to another folder."
        ) from None
    finally:
        os.umask(umask)
    return prefix / "bin"


async def _download(console: Console, cache: Path, prefix: Path) -> None:
    import rattler  # large, and needed only this once

    try:
        with console.status("Choosing versions"):
            gateway = rattler.Gateway(cache_dir=cache / "index")
            records = await rattler.solve(
                ["conda-forge"], SPECS, gateway=gateway, virtual_packages=rattler.VirtualPackage.detect()
            )
        megabytes = sum(record.size or 0 for record in records) / 1e6
        console.print(f"Downloading {len(records)} packages, {megabytes:.0f} MB")
        await rattler.install(records, prefix, cache_dir=cache / "packages", show_progress=console.is_terminal)
    except Exception as error:  # rattler's errors share no base class
        raise StartupError(
            f"Cannot install the services from conda-forge: {error}\n"
            "Check the network and try again, or point `capgate serve` at services of your own."
        ) from None
