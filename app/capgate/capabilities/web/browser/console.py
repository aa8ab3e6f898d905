"""Listens to a page for the faults that the relay cannot see."""

from typing import TYPE_CHECKING

from yarl import URL

from capgate.capabilities.web.browser.problems import Problems
from capgate.infra.errors import BlockedAddress, FetchFailed, GatewayError
from capgate.infra.http import Outbound
from capgate.infra.text import shorten

if TYPE_CHECKING:
    from playwright.async_api import ConsoleMessage, Error, Page, WebSocket

MOST_MESSAGES_READ = 2000
# What Chromium says of requests that are already listed, with a better reason.
ECHOES = ("Failed to load resource:", "WebSocket connection to ")


def listen(page: "Page", problems: Problems, http: Outbound) -> None:
    unread = MOST_MESSAGES_READ

    def on_console(message: "ConsoleMessage") -> None:
        nonlocal unread
        if message.type == "error" and not message.text.startswith(ECHOES):
            problems.add("console_error", message.text, url=message.location["url"])
        if (unread := unread - 1) == 0:  # a page that logs in a loop must not fill our memory
            page.remove_listener("console", on_console)

    def on_exception(error: "Error") -> None:
        frames = (line.strip() for line in (error.stack or "").splitlines())
        place = next((f" ({frame})" for frame in frames if frame.startswith("at ")), "")
        problems.add("exception", f"Uncaught {error.name or 'exception'}: {shorten(error.message, 300)}{place}")

    def on_socket(socket: "WebSocket") -> None:
        error: GatewayError = FetchFailed("The gateway's browser opens no WebSockets. A visitor's may.")
        try:
            http.check_host(URL(socket.url))
        except BlockedAddress as blocked:
            error = blocked
        except ValueError:
            pass
        message = f"{shorten(socket.url, 200)} did not open: {error}"
        problems.add("failed_request", message, url=socket.url, code=error.code)

    page.on("console", on_console)
    page.on("pageerror", on_exception)
    page.on("websocket", on_socket)
