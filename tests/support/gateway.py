"""A gateway of real processes, with a database and a Redis number of its own on the embedded services."""

import asyncio
import functools
import io
import json
import os
import secrets
import signal
import sys
from contextlib import contextmanager

import asyncpg
import boto3
import httpx
import redis
from botocore.config import Config
from rich.console import Console

from capgate.embedded import stack
from capgate.embedded.child import Child
from capgate.embedded.home import free_port, occupy
from tests.support.client import Client, Tenant, ok
from tests.support.forked import Forked, can_fork
from tests.support.vendors import KEYS

CAPGATE = (sys.executable, "-m", "capgate")
# The same mechanisms as in production, on a shorter clock.
HURRIED = {
    "breaker_failures": 0,  # tests share vendors, and fail them on purpose
    "overload_seconds": 120,  # not hurried: tests race on purpose, on machines of any speed
    "lease_seconds": 3,
    "sweep_seconds": 0.2,
    "poll_seconds": 0.3,
    "retry_delays": "0.1,0.2,0.2,0.2,0.2",
    "webhook_retry_delays": "0.2,0.2,0.2",
}
# Receivers and pages that a test wants reached listen here. 127.0.0.1, where the simulated vendors are, stays guarded.
ALLOWED_HOST = "127.0.0.2"

_redis_numbers_in_use = set()


def clean_environment():
    """Ours, without anything that could point a gateway at a real vendor or service."""
    kept = ("PATH", "HOME", "TMPDIR", "LANG", "LD_LIBRARY_PATH", "CAPGATE_CACHE_DIR", "XDG_CACHE_HOME")
    return {name: os.environ[name] for name in kept if name in os.environ} | {"AWS_EC2_METADATA_DISABLED": "true"}


@contextmanager
def embedded_services(folder):
    with occupy(folder) as home, stack.running(home, Console(file=io.StringIO())) as running:
        log = folder / "migrate.log"
        migrating = Forked(["migrate"], clean_environment() | running.settings(), stdout=log, stderr=log)
        assert migrating.wait() == 0, log.read_text()
        yield running


def query(url, statement, *arguments):
    async def fetch():
        connection = await asyncpg.connect(url)
        try:
            return await connection.fetch(statement, *arguments)
        finally:
            await connection.close()

    return asyncio.run(fetch())


class Process(Child):
    def __init__(self, gateway, command, *arguments, settings):
        self.log = gateway.folder / f"{command}-{len(gateway.processes)}.log"
        environment = gateway.environment | _variables(settings)
        if gateway.forked and can_fork(environment):
            self.name, self._log, self._log_start, self._stop_signal = command, self.log, 0, signal.SIGTERM
            self._process = Forked([command, *arguments], environment, stdout=self.log, stderr=self.log)
        else:
            super().__init__(command, [*CAPGATE, command, *arguments], log=self.log, environment=environment)
        gateway.processes.append(self)

    def signal(self, number):
        os.kill(self.pid, number)

    @contextmanager
    def paused(self):
        self.signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self.signal(signal.SIGCONT)


class Gateway:
    def __init__(
        self, services, folder, config, *, apis=1, workers=1, environment=None, hurried=True, forked=True, **settings
    ):
        """`settings` are named as in `Settings`. Forked processes start sooner, but their memory says little."""
        self.forked, self._faults, self._read_to = forked, [], {}
        self.services, self.folder, self.processes = services, folder, []
        self.http = httpx.Client(
            timeout=90, trust_env=False, limits=httpx.Limits(max_connections=None, keepalive_expiry=2)
        )
        self.urls = [f"http://127.0.0.1:{free_port()}" for _ in range(apis)]
        self.url = self.urls[0] if self.urls else None
        (folder / "capgate.toml").write_text(config)

        shared = services.settings()
        self._template_url, self._database = shared["CAPGATE_DATABASE_URL"], f"test_{secrets.token_hex(4)}"
        query(self._template_url, f"CREATE DATABASE {self._database} TEMPLATE postgres")
        self._redis_number = min(set(range(16)) - _redis_numbers_in_use)
        _redis_numbers_in_use.add(self._redis_number)
        own = {
            "database_url": f"{self._template_url.rpartition('/')[0]}/{self._database}",
            "redis_url": f"{shared['CAPGATE_REDIS_URL'].rpartition('/')[0]}/{self._redis_number}",
            "config": folder / "capgate.toml",
            "public_url": self.url or "http://127.0.0.1:8000",
            "outbound_allow": ALLOWED_HOST,
            "embedding_model": "none",
        }
        chosen = own | (HURRIED if hurried else {}) | settings
        self.environment = clean_environment() | shared | KEYS | _variables(chosen) | (environment or {})
        self.redis = redis.Redis.from_url(self.environment["CAPGATE_REDIS_URL"])
        self.redis.flushdb()
        self.admin = self.client(self.environment["CAPGATE_ADMIN_TOKEN"])
        self.anonymous = self.client(None)
        try:
            self.apis = [self._launch_api(url, {}) for url in self.urls]
            self.workers = [Process(self, "worker", settings={}) for _ in range(workers)]
            for process in self.processes:
                self._await_ready(process)
        except BaseException:
            self.close()
            raise

    def start_worker(self, **settings):
        self.workers.append(self._await_ready(Process(self, "worker", settings=settings)))
        return self.workers[-1]

    def restart_api(self, number=0, **settings):
        self.apis[number].kill()
        self.apis[number] = self._await_ready(self._launch_api(self.urls[number], settings))

    def client(self, key):
        return Client(self.http, self.url, key)

    def tenant(self, **limits):
        """A new one. Its rate is unlimited unless given, so that a test can poll freely."""
        new = {"name": f"tenant-{secrets.token_hex(6)}", "limits": {"requests_per_minute": None, **limits}}
        return Tenant(self.http, self.url, ok(self.admin.post("/v1/admin/tenants", new), 201))

    def change(self, tenant, **fields):
        return ok(self.admin.patch(f"/v1/admin/tenants/{tenant.id}", fields))

    def sql(self, statement, *arguments):
        return query(self.environment["CAPGATE_DATABASE_URL"], statement, *arguments)

    def s3(self):
        names = {
            "endpoint_url": "ENDPOINT",
            "region_name": "REGION",
            "aws_access_key_id": "ACCESS_KEY",
            "aws_secret_access_key": "SECRET_KEY",
        }
        options = {option: self.environment[f"CAPGATE_S3_{name}"] for option, name in names.items()}
        return _s3_client(**options)

    def objects(self, tenant):
        """The keys that the store holds for it, unfinished uploads included."""
        s3, where = self.s3(), {"Bucket": self.environment["CAPGATE_S3_BUCKET"], "Prefix": tenant.id}
        whole, unfinished = s3.list_objects_v2(**where), s3.list_multipart_uploads(**where)
        return [each["Key"] for each in (*whole.get("Contents", ()), *unfinished.get("Uploads", ()))]

    def logs(self):
        return "".join(process.log.read_text() for process in self.processes)

    def faults(self):
        """The lines in which it has logged a fault of its own."""
        for process in self.processes:
            with process.log.open("rb") as log:
                log.seek(self._read_to.get(process.log, 0))
                whole_lines, end, _ = log.read().rpartition(b"\n")
            self._read_to[process.log] = self._read_to.get(process.log, 0) + len(whole_lines + end)
            lines = whole_lines.decode().splitlines()
            self._faults += [line for line in lines if '"level": "error"' in line or "Traceback" in line]
        return self._faults

    def log_records(self):
        return [json.loads(line) for line in self.logs().splitlines(keepends=True) if line.endswith("}\n")]

    def close(self):
        for process in self.processes:
            process.kill()
        self.http.close()
        self.redis.close()
        _redis_numbers_in_use.discard(self._redis_number)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def _launch_api(self, url, settings):
        process = Process(self, "serve", f"--port={url.rpartition(':')[2]}", settings=settings)
        process.url = url
        return process

    def _await_ready(self, process):
        def answers():
            try:
                return self.http.get(f"{process.url}/healthz").is_success
            except httpx.TransportError:
                return False

        process.wait_until(answers if process.name == "serve" else lambda: "worker started" in process.log.read_text())
        return process


@functools.cache
def _s3_client(**options):
    return boto3.Session().client("s3", config=Config(s3={"addressing_style": "path"}), **options)


def _variables(settings):
    return {f"CAPGATE_{name.upper()}": str(value) for name, value in settings.items()}
