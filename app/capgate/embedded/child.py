"""A child process that cannot outlive its launcher, even one killed with -9."""

import os
import pwd
import signal
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

from capgate.infra.errors import StartupError

# A watcher stays behind in the child's process group, reading a pipe that only the launcher holds open. When the
# launcher ends, however it does, the read returns and the watcher signals the group.
# (A background job's standard input is emptied, so the pipe reaches it as descriptor 2.)
_WATCHED = '( (read -r _ <&2; kill -s "$0" 0) & ) 2<&0 >/dev/null; exec "$@" </dev/null'
START_SECONDS = 60


def as_user(user: pwd.struct_passwd | None) -> dict[str, Any]:
    """Arguments for `subprocess`."""
    return {"user": user.pw_uid, "group": user.pw_gid, "extra_groups": []} if user else {}


class Child:
    def __init__(
        self,
        name: str,
        command: Sequence[str | Path],
        *,
        log: Path | None,
        environment: Mapping[str, str],
        stop_signal: signal.Signals = signal.SIGTERM,
        orphan_signal: signal.Signals | None = None,
        user: pwd.struct_passwd | None = None,
        keep_open: Sequence[int] = (),
    ) -> None:
        """Without a `log`, it writes where we do. If we die, it gets `orphan_signal`, or else `stop_signal`."""
        self.name, self._log, self._stop_signal = name, log, stop_signal
        with ExitStack() as stack:
            output = stack.enter_context(log.open("ab")) if log else None
            self._log_start = output.tell() if output else 0
            self._process = subprocess.Popen(
                ["/bin/sh", "-c", _WATCHED, (orphan_signal or stop_signal).name.removeprefix("SIG"), *command],
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=output,
                env=environment,
                cwd="/" if user else None,
                start_new_session=True,  # Ctrl-C reaches only the launcher, which stops things in order
                pass_fds=keep_open,
                **as_user(user),
            )

    @property
    def pid(self) -> int:
        return self._process.pid

    @property
    def exit_status(self) -> int | None:
        """None while it runs; negative for a signal."""
        return self._process.poll()

    def require_alive(self) -> None:
        if (status := self.exit_status) is not None:
            how = f"was killed by signal {-status}" if status < 0 else f"stopped, with status {status}"
            raise StartupError(f"{self.name} {how}.{self._last_words()}")

    def wait_until(self, ready: Callable[[], bool]) -> None:
        give_up_at = time.monotonic() + START_SECONDS
        while not ready():
            self.require_alive()
            if time.monotonic() > give_up_at:
                raise StartupError(f"{self.name} was not ready after {START_SECONDS} s.{self._last_words()}")
            time.sleep(0.05)

    def stop(self, patience: float = 20) -> None:
        self._process.send_signal(self._stop_signal)
        try:
            self._process.wait(patience)
        except subprocess.TimeoutExpired:
            self.kill()
        self._dismiss_watcher()

    def kill(self) -> None:
        if self._process.poll() is None:
            with suppress(ProcessLookupError):
                os.killpg(self.pid, signal.SIGKILL)
        self._process.wait()
        self._dismiss_watcher()

    def _dismiss_watcher(self) -> None:
        if self._process.stdin:
            self._process.stdin.close()

    def _last_words(self) -> str:
        if self._log is None or not self._log.exists():
            return ""
        with self._log.open("rb") as log:
            log.seek(max(self._log_start, self._log.stat().st_size - 2000))
            lines = log.read().decode(errors="replace").splitlines()[-8:]
        return f" The end of {self._log}:\n" + "\n".join(f"  {line}" for line in lines) if lines else ""
