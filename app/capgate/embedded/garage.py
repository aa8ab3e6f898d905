import json
import secrets
from pathlib import Path

from capgate.embedded.home import LOOPBACK, Home, is_listening
from capgate.embedded.service import Service

BUCKET = "capgate"
REGION = "garage"


class Garage(Service):
    name = "Garage"

    def __init__(self, home: Home, programs: Path) -> None:
        super().__init__(home, programs)
        self._rpc_secret = home.remember("garage_rpc_secret", lambda: secrets.token_hex(32))
        self._access_key = home.remember("garage_access_key", lambda: "GK" + secrets.token_hex(12))
        self._secret_key = home.remember("garage_secret_key", lambda: secrets.token_hex(32))
        self._environment |= {"GARAGE_CONFIG_FILE": str(home.path / "garage.toml"), "RUST_LOG": "warn"}

    def start(self) -> None:
        self._port = self._home.port("garage")
        self._home.write("garage.toml", self._config(rpc_port=self._home.port("garage_rpc")))
        self._launch("garage", "server").wait_until(self._answers)
        if not self._home.get("garage_ready"):
            self._initialise()
            self._home.set(garage_ready="yes")

    def stop(self) -> None:
        if self.child:
            # It lingers for 10 s while any client is connected, and what it acknowledged is already on disk.
            self.child.stop(patience=2)
            self.child = None

    def settings(self) -> dict[str, str]:
        return {
            "CAPGATE_S3_ENDPOINT": f"http://{LOOPBACK}:{self._port}",
            "CAPGATE_S3_BUCKET": BUCKET,
            "CAPGATE_S3_REGION": REGION,
            "CAPGATE_S3_ACCESS_KEY": self._access_key,
            "CAPGATE_S3_SECRET_KEY": self._secret_key,
        }

    def _config(self, rpc_port: int) -> str:
        values = {
            "metadata_dir": str(self._home.path / "garage" / "meta"),
            "data_dir": str(self._home.path / "garage" / "data"),
            "db_engine": "sqlite",
            "replication_factor": 1,
            # Off by default, which suits a cluster; this is the only copy.
            "metadata_fsync": True,
            "data_fsync": True,
            "compression_level": "none",  # media is compressed already
            "rpc_bind_addr": f"{LOOPBACK}:{rpc_port}",
            "rpc_public_addr": f"{LOOPBACK}:{rpc_port}",
            "rpc_secret": self._rpc_secret,
            "s3_api.s3_region": REGION,
            "s3_api.api_bind_addr": f"{LOOPBACK}:{self._port}",
        }
        return "".join(f"{name} = {json.dumps(value, ensure_ascii=False)}\n" for name, value in values.items())

    def _answers(self) -> bool:
        return is_listening(self._port) and self._try("garage", "status").returncode == 0

    def _initialise(self) -> None:
        """Each step looks first, because an earlier start may have been cut short."""
        if "NO ROLE ASSIGNED" in (status := self._run("garage", "status")) or "pending" in status:
            node = self._run("garage", "node", "id", "-q").partition("@")[0]
            self._run("garage", "layout", "assign", "-z", "local", "-c", "100G", node)
            self._run("garage", "layout", "apply", "--version", "1")
        if self._access_key not in self._run("garage", "key", "list"):
            self._run("garage", "key", "import", "--yes", "-n", BUCKET, self._access_key, self._secret_key)
        if BUCKET not in self._run("garage", "bucket", "list").split():
            self._run("garage", "bucket", "create", BUCKET)
        self._run("garage", "bucket", "allow", "--read", "--write", BUCKET, "--key", self._access_key)
