"""`dev` and `services`: everything in the foreground, on this machine."""

import json
import os
import shlex
import signal
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from types import FrameType

from rich.console import Console
from rich.markup import escape

from capgate import wiring
from capgate.cli import demo, first_tenant, processes
from capgate.embedded import stack
from capgate.embedded.child import Child
from capgate.embedded.home import LOOPBACK, Home, is_listening, occupy
from capgate.infra import ports
from capgate.infra.settings import Settings

# Stand-ins for what the services will give, so that the user's own settings are checked before any download.
_STAND_INS = {
    "CAPGATE_DATABASE_URL": "postgresql://unused",
    "CAPGATE_REDIS_URL": "redis://unused",
    **dict.fromkeys(["CAPGATE_S3_BUCKET", "CAPGATE_S3_ACCESS_KEY", "CAPGATE_S3_SECRET_KEY"], "unused"),
    **dict.fromkeys(["CAPGATE_ADMIN_TOKEN", "CAPGATE_SECRET_KEY"], "unused" * 6),
}
_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def services(home_path: Path) -> None:
    console = _console()
    with _until_signalled(), occupy(home_path) as home, stack.running(home, console) as running:
        env = home.write_env(running.settings())
        console.print("\n[bold green]Postgres, Valkey and Garage are ready.[/] Ctrl-C stops them. In another shell:\n")
        console.print(f"  {_load_command(env)}\n")
        _supervise(running.require_alive)


def dev(home_path: Path, port: int, *, with_demo: bool) -> None:
    console, url = _console(), f"http://{LOOPBACK}:{port}"
    with _until_signalled(), occupy(home_path) as home, ExitStack() as started:
        _forget_earlier_public_url()
        os.environ.update(_STAND_INS)
        chosen = Settings.load()
        real = {model.capability for model in wiring.load_config(chosen).models}
        with ports.listen(LOOPBACK, port):
            if chosen.worker_port:
                ports.listen(chosen.worker_host, chosen.worker_port).close()

        running = started.enter_context(stack.running(home, console))
        own = {"CAPGATE_PUBLIC_URL": url, "CAPGATE_SANDBOX": "true"}
        settings = running.settings() | {name: os.environ.get(name, "").strip() or usual for name, usual in own.items()}
        os.environ.update(settings)
        processes.migrate()
        settings |= {"CAPGATE_URL": url, **first_tenant.keys(home, Settings.load())}

        console.print("Starting the API and a worker")
        api = _start(started, home, "The API", "serve", f"--port={port}")
        worker = _start(started, home, "The worker", "worker")
        api.wait_until(lambda: is_listening(port))  # uvicorn listens only once the application has started
        worker.require_alive()
        if with_demo and not home.get("has_demo"):
            console.print("Running the demo's jobs. It adds two rules: publishing and dear jobs now need approval.")
            demo.fill(settings)
            home.set(has_demo="yes")
        _greet(console, settings, home.write_env(settings), real)
        _supervise(running.require_alive, api.require_alive, worker.require_alive)


def _forget_earlier_public_url() -> None:
    """In a shell that has loaded an env file, it is that run's address, and links must follow this run's."""
    if os.environ.get("CAPGATE_PUBLIC_URL") == os.environ.get("CAPGATE_URL"):
        os.environ.pop("CAPGATE_PUBLIC_URL", None)


def _console() -> Console:
    # Never wrapped: its lines are for pasting.
    return Console(soft_wrap=True, highlight=False, emoji=False)


@contextmanager
def _until_signalled() -> Iterator[None]:
    """The first signal unwinds everything in order. A second ends this process, and its children follow."""

    def stop(_number: int, _frame: FrameType | None) -> None:
        for number in _STOP_SIGNALS:
            signal.signal(number, signal.SIG_DFL)
        with suppress(OSError):  # the terminal may be what went away
            os.write(sys.stdout.fileno(), b"\nStopping\n")
        raise KeyboardInterrupt

    for number in _STOP_SIGNALS:
        signal.signal(number, stop)
    with suppress(KeyboardInterrupt):
        yield


def _start(started: ExitStack, home: Home, name: str, command: str, *arguments: str) -> Child:
    child = Child(
        name,
        [sys.executable, "-P", "-m", "capgate", command, *arguments],
        log=home.log(command),
        environment=os.environ,
        orphan_signal=signal.SIGKILL,  # Postgres goes at the same moment, so a clean stop could only wait for it
    )
    started.callback(child.stop, Settings.load().shutdown_seconds)
    return child


def _supervise(*checks: Callable[[], None]) -> None:
    while True:
        for check in checks:
            check()
        time.sleep(0.25)


def _load_command(env: Path) -> str:
    return escape(f"set -a; . {shlex.quote(str(env))}; set +a")


def _greet(console: Console, settings: Mapping[str, str], env: Path, real: set[str]) -> None:
    url, key = settings["CAPGATE_URL"], settings["CAPGATE_API_KEY"]
    request = '{"input": {"prompt": "A red fox in fresh snow"}, "wait": 50}'
    samples = "Set OPENAI_API_KEY or FAL_KEY for real images; until then you get marked samples."
    server = {"type": "http", "url": f"{url}/mcp", "headers": {"Authorization": f"Bearer {key}"}}
    console.print(f"""
[bold green]capgate is ready[/] at {url} (API reference: {url}/docs)

  API key      {key}
  Owner key    {settings["CAPGATE_OWNER_KEY"]}
  Admin token  {settings["CAPGATE_ADMIN_TOKEN"]}

See what agents do, and approve it: sign in at {url}/console with the owner key or the admin token.

Make an image, then open the [bold]url[/] in the answer:

  [cyan]curl -s {url}/v1/run/image.generate -H 'Authorization: Bearer {key}' -d '{request}'[/]

{"That uses your vendor's key, and costs real money." if "image.generate" in real else samples}

Connect an agent: paste this into its MCP settings, such as .mcp.json. One with a shell can read {url}/SKILL.md instead.

  [cyan]{json.dumps({"mcpServers": {"capgate": server}})}[/]

To have these settings in another shell: {_load_command(env)}
Logs are in {escape(str(env.parent / "logs"))}. Ctrl-C stops everything; the data stays.
""")
