"""`capgate` commands as real processes, forked from one that has done their imports, which take most of a start."""

import multiprocessing
import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress

_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload(["tests.support.imported"])


class Forked:
    """As much of a `Popen` as `Child` uses."""

    stdin = None

    def __init__(self, arguments, environment, *, stdout, stderr):
        """Its output is added to those two files."""
        for path in (stdout, stderr):
            path.touch()
        self._process = _FORKS.Process(target=_be_capgate, args=(arguments, environment, stdout, stderr))
        self._process.start()
        self.pid = self._process.pid
        with suppress(ProcessLookupError):
            while os.getpgid(self.pid) != self.pid:  # or a kill of its group would miss it
                time.sleep(0.005)

    def poll(self):
        return self._process.exitcode

    def send_signal(self, number):
        if self.poll() is None:
            os.kill(self.pid, number)

    def wait(self, timeout=None):
        self._process.join(timeout)
        if self.poll() is None:
            raise subprocess.TimeoutExpired("capgate", timeout)
        return self.poll()


def can_fork(environment):
    """Not where it has a setting that is read as Python starts, or as a library is imported."""
    return not any(name.startswith(("PYTHON", "PROMETHEUS_")) for name in environment)


def _be_capgate(arguments, environment, stdout, stderr):
    from capgate.cli.main import main

    os.setsid()
    threading.Thread(target=_end_with_the_tests, daemon=True).start()
    for descriptor, path in ((1, stdout), (2, stderr)):
        os.dup2(os.open(path, os.O_WRONLY | os.O_APPEND), descriptor)
    os.environ.clear()
    os.environ.update(environment)
    sys.argv = ["capgate", *map(str, arguments)]
    main()


def _end_with_the_tests():
    multiprocessing.parent_process().join()
    os.killpg(0, signal.SIGKILL)
