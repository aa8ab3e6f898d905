"""`serve` and `worker`, as an operator runs them."""

import os
import re
import signal
import socket
from pathlib import Path

import psutil
import pytest

from capgate.embedded.home import free_port
from tests.cli.commands import Foreground, answers, complaint, dead_port, wait_until_gone, with_port
from tests.support.client import ok


def inheritable_ports(process):
    port = next(each for each in process.net_connections() if each.status == psutil.CONN_LISTEN)
    link = Path(f"/proc/{process.pid}/fd/{port.fd}")
    doors = [each for each in link.parent.iterdir() if each.exists() and each.samefile(link)]
    notes = [Path(f"/proc/{process.pid}/fdinfo/{door.name}").read_text() for door in doors]
    return [note for note in notes if not int(re.search(r"flags:\s+(\d+)", note)[1], 8) & os.O_CLOEXEC]


def test_what_an_api_process_starts_does_not_get_its_port(gateway):
    assert not inheritable_ports(psutil.Process(gateway.apis[0].pid))


def test_api_processes_on_one_port_share_their_counters_and_stop_cleanly(launch, tmp_path):
    gateway, port = launch(apis=0, workers=0), free_port()
    url, environment = f"http://127.0.0.1:{port}", gateway.environment | {"TMPDIR": str(tmp_path)}
    with Foreground(tmp_path, "serve", "--port", port, "--workers", 2, environment=environment) as serve:
        serve.wait_for(lambda: answers(f"{url}/healthz"))
        children = serve.descendants()
        pair = [child for child in children if "--multiprocessing-fork" in child.cmdline()]
        assert len(pair) == 2
        for resting in pair:  # so that each of the two answers one call
            resting.suspend()
            try:
                serve.wait_for(lambda resting=resting: resting.status() == psutil.STATUS_STOPPED)
                ok(gateway.anonymous.on(url).get("/v1/usage", headers={"Connection": "close"}), 401)
            finally:
                resting.resume()

        def refusals_counted():
            metrics = gateway.admin.on(url).get("/metrics").text
            return re.findall(r'capgate_request_seconds_count\{.*status="401"\} (\S+)', metrics)

        serve.wait_for(lambda: refusals_counted() == ["2.0"])
        assert [inheritable_ports(each) for each in pair] == [[], []]
        os.kill(serve.pid, signal.SIGTERM)
        assert serve.wait_for_exit() == 0
        wait_until_gone(children)
    assert "Traceback" not in serve.output
    assert not list(tmp_path.glob("capgate-*"))


def test_a_worker_tells_its_health_and_gives_its_metrics_to_the_admin(launch):
    gateway, port = launch(apis=0, workers=0), free_port()
    url = f"http://127.0.0.1:{port}"
    gateway.start_worker(worker_port=port)
    anyone = gateway.anonymous.on(url)
    assert ok(anyone.get("/healthz")) == ok(anyone.get("/readyz")) == {"status": "ok"}
    assert "capgate_queue_depth" in gateway.admin.on(url).get("/metrics").text
    for authorization in (b"", b"Bearer wrong", b"Bearer \xff", gateway.admin.key):
        assert anyone.get("/metrics", headers={"Authorization": authorization}).status_code == 401


def test_a_worker_without_redis_is_alive_but_not_ready(launch):
    gateway, port = launch(apis=0, workers=0), free_port()
    with dead_port() as dead:
        gateway.start_worker(worker_port=port, redis_url=with_port(gateway.environment["CAPGATE_REDIS_URL"], dead))
        anyone = gateway.anonymous.on(f"http://127.0.0.1:{port}")
        ok(anyone.get("/healthz"))
        assert "redis" in ok(anyone.get("/readyz"), 503)["unreachable"]
        gateway.workers[0].kill()


@pytest.mark.parametrize("command", ["serve", "worker"])
def test_a_busy_port_is_named(launch, command):
    environment = launch(apis=0, workers=0).environment
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = str(listener.getsockname()[1])
        arguments = ["--port", port] if command == "serve" else []
        said = complaint(command, *arguments, environment=environment | {"CAPGATE_WORKER_PORT": port})
    assert f"Port {port} on 127.0.0.1 is in use" in said
