import errno
import os
import socket
from contextlib import suppress

from capgate.infra.errors import StartupError

DOORS = 32


def listen(host: str, port: int) -> socket.socket:
    """A listening socket, or the reason why there is none."""
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise StartupError(f"Port {port} on {host} is in use. Stop what uses it, or pick another port.") from None
        raise StartupError(f"Cannot listen on {host} port {port}: {error.strerror}.") from None


def doors(port: socket.socket) -> list[socket.socket]:
    """One socket many times over, because uvloop accepts only one connection from each in a turn of its loop.

    A busy loop turns slowly. With one door, callers would pile up in the kernel's queue, where nobody can refuse them.
    """
    return [port, *(port.dup() for _ in range(DOORS - 1))]


def keep_from_children() -> None:
    """uvloop hands a child every inheritable descriptor. A parser that had our port would keep it open after us."""
    for descriptor in map(int, os.listdir("/dev/fd")):  # noqa: PTH208
        if descriptor > 2:
            with suppress(OSError):  # the listing's own is closed by now
                os.set_inheritable(descriptor, False)
