"""The three services together, on free loopback ports."""

import secrets
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

from rich.console import Console

from capgate.embedded import programs
from capgate.embedded.garage import Garage
from capgate.embedded.home import Home
from capgate.embedded.postgres import Postgres
from capgate.embedded.service import Service
from capgate.embedded.valkey import Valkey


@dataclass(frozen=True)
class Stack:
    home: Home
    postgres: Postgres
    valkey: Valkey
    garage: Garage

    @property
    def services(self) -> tuple[Service, ...]:
        return self.postgres, self.valkey, self.garage

    def settings(self) -> dict[str, str]:
        """All that `migrate`, `serve` and `worker` need."""
        return {
            **{name: value for service in self.services for name, value in service.settings().items()},
            "CAPGATE_ADMIN_TOKEN": self.home.remember("admin_token", lambda: "cg_admin_" + secrets.token_hex(24)),
            "CAPGATE_SECRET_KEY": self.home.remember("secret_key", lambda: secrets.token_hex(32)),
        }

    def require_alive(self) -> None:
        for service in self.services:
            if service.child:
                service.child.require_alive()


@contextmanager
def running(home: Home, console: Console) -> Iterator[Stack]:
    installed = programs.install(console)
    stack = Stack(home, Postgres(home, installed), Valkey(home, installed), Garage(home, installed))
    with ExitStack() as started:
        for service in stack.services:
            console.print(f"Starting {service.name}")
            started.callback(service.stop)
            service.start()
        yield stack
