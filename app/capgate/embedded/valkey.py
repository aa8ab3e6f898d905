import secrets
from pathlib import Path

from redis import Redis, RedisError

from capgate.embedded.home import LOOPBACK, Home
from capgate.embedded.service import Service


class Valkey(Service):
    name = "Valkey"

    def __init__(self, home: Home, programs: Path) -> None:
        super().__init__(home, programs)
        self._password = home.remember("valkey_password", lambda: secrets.token_hex(24))

    def start(self) -> None:
        self._port = self._home.port("valkey")
        # Nothing is saved: all that it holds is rebuilt from Postgres.
        lines = [f"bind {LOOPBACK}", f"port {self._port}", f"requirepass {self._password}", 'save ""', "appendonly no"]
        config = self._home.write("valkey.conf", "\n".join(lines) + "\n")
        self._launch("valkey-server", config, "--dir", self._home.path).wait_until(self._answers)

    def settings(self) -> dict[str, str]:
        return {"CAPGATE_REDIS_URL": f"redis://:{self._password}@{LOOPBACK}:{self._port}/0"}

    def _answers(self) -> bool:
        try:
            with Redis(LOOPBACK, self._port, password=self._password, socket_timeout=1) as client:
                return bool(client.ping())
        except RedisError:
            return False
