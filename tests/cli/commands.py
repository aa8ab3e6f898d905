"""The `capgate` command, run as its user runs it."""

import json
import os
import re
import socket
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import psutil

from capgate.embedded.child import Child
from capgate.embedded.home import free_port
from tests.support import needs
from tests.support.client import Client
from tests.support.forked import Forked, can_fork
from tests.support.gateway import CAPGATE, clean_environment
from tests.support.waiting import eventually

SECRET = re.compile("TOKEN|KEY$")


def capgate(*arguments, environment):
    words, environment = list(map(str, arguments)), clean_environment() | environment
    if not can_fork(environment):
        return subprocess.run([*CAPGATE, *words], env=environment, capture_output=True, text=True)
    with tempfile.TemporaryDirectory() as folder:
        out, err = Path(folder, "out"), Path(folder, "err")
        status = Forked(words, environment, stdout=out, stderr=err).wait()
        return subprocess.CompletedProcess(words, status, out.read_text(), err.read_text())


def complaint(*arguments, environment):
    """What a command that must fail says. It never shows a traceback or a secret."""
    done = capgate(*arguments, environment=environment)
    said = done.stdout + done.stderr
    assert done.returncode == 1, said
    assert "Traceback" not in said, said
    secrets = [value for name, value in environment.items() if SECRET.search(name)]
    secrets += re.findall(r"://\w*:([^@]+)@", " ".join(environment.values()))
    assert not [secret for secret in secrets if secret and secret in said]
    return said


@contextmanager
def dead_port():
    """Ours, so that nothing else can answer on it."""
    with socket.socket() as holder:
        holder.bind(("127.0.0.1", 0))
        yield holder.getsockname()[1]


def with_port(url, port):
    return re.sub(r"127\.0\.0\.1:\d+", f"127.0.0.1:{port}", url)


def with_password(url, password):
    return re.sub(r":\w+@", f":{password}@", url)


def answers(url):
    with suppress(httpx.TransportError):
        return httpx.get(url, trust_env=False, timeout=30).is_success
    return False


def wait_until_gone(processes):
    def is_alive(process):
        with suppress(psutil.NoSuchProcess):
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
        return False

    assert processes
    eventually(lambda: not any(map(is_alive, processes)))


class Foreground(Child):
    """A command that stays running."""

    def __init__(self, folder, *arguments, environment=None, program=CAPGATE):
        self._output = folder / f"output-{len(list(folder.glob('output-*')))}"
        command = [*program, *map(str, arguments)]
        super().__init__("capgate", command, log=self._output, environment=clean_environment() | (environment or {}))

    @property
    def output(self):
        return self._output.read_text()

    def wait_for(self, check):
        eventually(lambda: self.require_alive() or check(), seconds=240)

    def descendants(self):
        """With their names. A child's watcher is nobody's child, and is found by its process group."""
        family = {child.pid for child in psutil.Process(self.pid).children(recursive=True)}
        found = {}
        for process in psutil.process_iter():
            with suppress(psutil.NoSuchProcess, ProcessLookupError):
                if {process.pid, os.getpgid(process.pid)} & family:
                    found[process] = process.name()
        return found

    def wait_for_exit(self):
        return self._process.wait(120)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop(patience=60)


class Local(Foreground):
    """`dev` or `services`, ready."""

    def __init__(self, folder, *arguments, **options):
        self.home = folder / "my home é"
        super().__init__(folder, *arguments, "--home", self.home, **options)
        self.wait_for(lambda: "Ctrl-C stops" in self.output)
        self.env = dict(line.split("=", 1) for line in (self.home / "env").read_text().splitlines())


class Dev(Local):
    def __init__(self, folder, *flags, port=None, **options):
        self.port = port or free_port()
        super().__init__(folder, "dev", "--port", self.port, *flags, **options)
        self.http = httpx.Client(timeout=90, trust_env=False, headers={"Connection": "close"})
        self.agent, self.owner, self.admin = (
            Client(self.http, self.env["CAPGATE_URL"], self.env[f"CAPGATE_{name}"])
            for name in ("API_KEY", "OWNER_KEY", "ADMIN_TOKEN")
        )

    def paste_curl_line(self):
        """The job that it answers with."""
        needs.program("curl")
        (line,) = re.findall(r"^ +(curl .*)$", self.output, re.MULTILINE)
        return json.loads(subprocess.check_output(line, shell=True, env=clean_environment()))

    def paste_mcp_setting(self):
        """The tools that a client with it is offered."""
        (setting,) = re.findall(r'^ +(\{"mcpServers".*)$', self.output, re.MULTILINE)
        server = json.loads(setting)["mcpServers"]["capgate"]
        headers = server["headers"] | {"Accept": "application/json, text/event-stream"}
        answer = self.http.post(
            server["url"], headers=headers, json={"jsonrpc": "2.0", "id": 1, "method": "tools/list"}
        )
        return [tool["name"] for tool in answer.json()["result"]["tools"]]

    def download(self, artifact):
        return self.http.get(artifact["url"]).raise_for_status().content
