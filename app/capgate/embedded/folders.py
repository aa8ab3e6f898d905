"""Where the embedded services keep their programs and their data."""

import os
import sys
from pathlib import Path


def is_root() -> bool:
    return os.geteuid() == 0


def cache_folder() -> Path:
    if chosen := os.environ.get("CAPGATE_CACHE_DIR"):
        return Path(chosen).absolute()
    if is_root():  # Postgres then runs as `nobody`, who cannot enter root's home
        return Path("/var/cache/capgate" if sys.platform == "linux" else "/Library/Caches/capgate")
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "capgate"
