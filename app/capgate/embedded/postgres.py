import os
import pwd
import secrets
import shutil
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from capgate.embedded.child import as_user
from capgate.embedded.folders import is_root
from capgate.embedded.home import LOOPBACK, Home
from capgate.embedded.service import Service
from capgate.infra.errors import StartupError

USER = "capgate"


class Postgres(Service):
    name = "Postgres"

    def __init__(self, home: Home, programs: Path) -> None:
        super().__init__(home, programs)
        self._password = home.remember("postgres_password", lambda: secrets.token_hex(24))
        self._user = pwd.getpwnam("nobody") if is_root() else None  # Postgres refuses to run as root
        self._folder = home.path / "postgres"

    def start(self) -> None:
        self._port = self._home.port("postgres")
        with self._reachable_folder() as (folder, descriptor):
            if not (self._folder / "data").exists():
                self._initialise(folder, descriptor)
            # We hold the home's locks, so this is stale; after a reboot, its process id may be someone else's.
            (self._folder / "data" / "postmaster.pid").unlink(missing_ok=True)
            options = {
                "listen_addresses": LOOPBACK,
                "port": self._port,
                "unix_socket_directories": "",
                "max_connections": 300,
            }
            child = self._launch(
                "postgres",
                f"-D{folder}/data",
                *(f"--{name}={value}" for name, value in options.items()),
                stop_signal=signal.SIGINT,  # SIGTERM would wait for every client to leave
                user=self._user,
                keep_open=[descriptor],
            )
        child.wait_until(
            lambda: self._try("pg_isready", "-h", LOOPBACK, "-p", str(self._port), "-U", USER).returncode == 0
        )

    def settings(self) -> dict[str, str]:
        return {"CAPGATE_DATABASE_URL": f"postgresql://{USER}:{self._password}@{LOOPBACK}:{self._port}/postgres"}

    @contextmanager
    def _reachable_folder(self) -> Iterator[tuple[str, int]]:
        """A path to our folder that its user can follow, even where the home lies inside /root."""
        self._folder.mkdir(mode=0o700, exist_ok=True)
        descriptor = os.open(self._folder, os.O_RDONLY)
        try:
            self._give_to_user(self._folder)
            by_descriptor = self._user and sys.platform == "linux"
            yield f"/proc/self/fd/{descriptor}" if by_descriptor else str(self._folder), descriptor
        finally:
            os.close(descriptor)

    def _initialise(self, folder: str, descriptor: int) -> None:
        """Made under another name, so that a start that is cut short leaves nothing half made."""
        shutil.rmtree(self._folder / "new", ignore_errors=True)
        password = self._folder / "password"
        password.write_text(self._password)
        self._give_to_user(password)
        try:
            self._run(
                "initdb",
                *(f"-D{folder}/new", f"--pwfile={folder}/password", f"--username={USER}"),
                *("--auth=scram-sha-256", "--encoding=UTF8", "--no-locale"),
                keep_open=[descriptor],
                **as_user(self._user),
            )
        except PermissionError:
            raise StartupError(
                f"As root, Postgres runs as the user 'nobody', who cannot run the programs in {self._programs}. "
                "Set CAPGATE_CACHE_DIR to a folder that every user can read."
            ) from None
        finally:
            password.unlink()
        (self._folder / "new").rename(self._folder / "data")

    def _give_to_user(self, path: Path) -> None:
        if self._user:
            os.chown(path, self._user.pw_uid, self._user.pw_gid)
