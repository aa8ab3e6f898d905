"""A home: the folder that holds one set of services' data, secrets and ports. One launcher uses it at a time."""

import fcntl
import itertools
import json
import os
import random
import socket
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO

from capgate.infra.errors import StartupError

LOOPBACK = "127.0.0.1"
_PORTS = range(10_000, 32_000)
_LEFTOVER_SECONDS = 30


class Home:
    def __init__(self, path: Path, services_lock: int) -> None:
        self.path = path
        self.services_lock = services_lock
        """Services inherit it, so that the next launcher can tell when the last of them has gone."""
        self._state_file = path / "state.json"
        try:
            self._state: dict[str, str] = json.loads(self._state_file.read_bytes()) if self._state_file.exists() else {}
        except ValueError as error:
            raise StartupError(f"{self._state_file} is damaged ({error}). Restore it, or use a new --home.") from None

    def get(self, name: str) -> str | None:
        return self._state.get(name)

    def set(self, **values: str) -> None:
        self._state |= values
        self.write(self._state_file.name, json.dumps(self._state, indent=2))

    def remember(self, name: str, make: Callable[[], str]) -> str:
        if name not in self._state:
            self.set(**{name: make()})
        return self._state[name]

    def port(self, service: str) -> int:
        """The port that it had last time if that is free, so that copies of `env` stay good; else a new one."""
        name = f"{service}_port"
        port = free_port(int(self._state.get(name, 0)))
        self.set(**{name: str(port)})
        return port

    def log(self, name: str) -> Path:
        (self.path / "logs").mkdir(exist_ok=True)
        return self.path / "logs" / f"{name}.log"

    def write(self, name: str, text: str) -> Path:
        """A file that only its owner can read, and that nobody sees half written."""
        partial = self.path / f".{name}.partial"
        with os.fdopen(os.open(partial, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "w") as file:
            file.write(text)
            file.flush()
            os.fsync(file.fileno())
        return partial.replace(self.path / name)

    def write_env(self, settings: Mapping[str, str]) -> Path:
        return self.write("env", "".join(f"{name}={value}\n" for name, value in settings.items()))


def free_port(wanted: int = 0) -> int:
    """That one if it is free. Else one below those that connections are given, lest one take it before its server."""
    for port in itertools.chain([wanted] if wanted else [], random.SystemRandom().sample(_PORTS, 1000)):
        with suppress(OSError), socket.create_server((LOOPBACK, port)):
            return port
    raise StartupError(f"No port from {_PORTS[0]} to {_PORTS[-1]} can be listened on at {LOOPBACK}.")


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((LOOPBACK, port)) == 0


@contextmanager
def occupy(path: Path) -> Iterator[Home]:
    path = path.expanduser().resolve()
    with ExitStack() as stack:
        try:
            path.mkdir(mode=0o700, parents=True, exist_ok=True)
            launcher, services = (
                stack.enter_context((path / f"{name}.lock").open("a+")) for name in ("launcher", "services")
            )
        except OSError as error:
            raise StartupError(f"Cannot use {path} as a home: {error.strerror}.") from None
        if (path / "env").is_dir():
            raise StartupError(f"Cannot use {path} as a home: it has a folder named env. Pass another --home.")
        if not _lock(launcher):
            launcher.seek(0)
            raise StartupError(
                f"Another capgate (process {launcher.read()}) is using {path}. Stop it, or pass another --home."
            )
        launcher.truncate(0)
        print(os.getpid(), end="", file=launcher, flush=True)
        (path / "env").unlink(missing_ok=True)  # its presence says "ready"
        give_up_at = time.monotonic() + _LEFTOVER_SECONDS
        while not _lock(services):  # after a kill, they take a moment to follow their launcher
            if time.monotonic() > give_up_at:
                raise StartupError(f"Services from an earlier run still use {path}. Stop them, or pass another --home.")
            time.sleep(0.1)
        yield Home(path, services.fileno())


def _lock(file: IO[str]) -> bool:
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
