import errno
import socket

from capgate.infra.errors import StartupError


def listen(host: str, port: int) -> socket.socket:
    """A listening socket, or the reason why there is none."""
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise StartupError(f"Port {port} on {host} is in use. Stop what uses it, or pick another port.") from None
        raise StartupError(f"Cannot listen on {host} port {port}: {error.strerror}.") from None
