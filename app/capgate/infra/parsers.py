"""Runs code that parses strangers' files in helper processes, under limits on time and memory.

A thread could be neither stopped nor capped. Helpers start on first use and are kept for the next call; one that
passes a limit, or whose caller gives up, is killed.
"""

import asyncio
import os
import pickle
import resource
import signal
import sys
from asyncio.subprocess import PIPE, Process
from collections.abc import Callable
from contextlib import suppress
from contextvars import ContextVar
from typing import ParamSpec, TypeVar, cast

from capgate.infra.errors import TooLarge
from capgate.infra.text import byte_size
from capgate.infra.turns import Turns

P = ParamSpec("P")
R = TypeVar("R")

_LENGTH_BYTES = 8
_INHERITED = ("PATH", "PYTHONPATH", "LD_LIBRARY_PATH", "TMPDIR")  # and so no secret

working_for: ContextVar[str] = ContextVar("working_for", default="")
"""The tenant whose request or job this task serves. One tenant gets at most half of the helpers."""


class Parsers:
    def __init__(self, *, seconds: float, memory_bytes: int, processes: int = 4) -> None:
        self._seconds, self._memory_bytes = seconds, memory_bytes
        self._turns = Turns(processes)
        self._idle: list[Process] = []

    async def run(self, function: Callable[P, R], *args: P.args, **kwargs: P.kwargs) -> R:
        """Call a module-level function in a helper. Its result, or its exception, comes back as if it ran here."""
        async with self._turns.take(working_for.get()):
            helper = await self._helper()
            try:
                async with asyncio.timeout(self._seconds):
                    result, error = pickle.loads(await _exchange(helper, pickle.dumps((function, args, kwargs))))
            except BaseException as failure:
                await _kill(helper)
                if isinstance(failure, TimeoutError):
                    raise TooLarge(f"Reading the file takes longer than the limit of {self._seconds:g} s.") from None
                if isinstance(failure, EOFError | ConnectionError):
                    raise TooLarge("The file's reader crashed, most likely for lack of memory.") from None
                raise
            if isinstance(error, MemoryError):
                await _kill(helper)
                raise TooLarge(f"Reading the file takes more memory than the limit of {byte_size(self._memory_bytes)}.")
            self._idle.append(helper)
        if error:
            raise error
        return cast(R, result)

    async def close(self) -> None:
        while self._idle:
            await _kill(self._idle.pop())

    async def _helper(self) -> Process:
        while self._idle:
            if (helper := self._idle.pop()).returncode is None:
                return helper
        return await asyncio.create_subprocess_exec(
            # A library's warnings about a stranger's file would land in the server's log.
            *(sys.executable, "-P", "-Wignore", "-m", __name__, str(self._seconds), str(self._memory_bytes)),
            stdin=PIPE,
            stdout=PIPE,
            env={name: os.environ[name] for name in _INHERITED if name in os.environ},
            start_new_session=True,  # Ctrl-C is for the parent; a helper ends when its input does
        )


async def _exchange(helper: Process, request: bytes) -> bytes:
    assert helper.stdin
    assert helper.stdout
    helper.stdin.writelines([len(request).to_bytes(_LENGTH_BYTES), request])
    await helper.stdin.drain()
    return await helper.stdout.readexactly(int.from_bytes(await helper.stdout.readexactly(_LENGTH_BYTES)))


async def _kill(helper: Process) -> None:
    with suppress(ProcessLookupError):
        helper.kill()
    await helper.communicate()  # `wait` would hang on a pipe that still holds part of an answer


def _serve(seconds: float, memory_bytes: int) -> None:
    with suppress(ValueError):  # macOS does not take this limit
        resource.setrlimit(resource.RLIMIT_AS, (memory_bytes, memory_bytes))
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # if its parent is killed, it leaves no traceback in the log
    requests, answers = sys.stdin.buffer, os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # whatever a library prints must not pass for an answer
    while length := int.from_bytes(requests.read(_LENGTH_BYTES)):
        signal.setitimer(signal.ITIMER_REAL, 2 * seconds)  # ends this process if its parent is no longer there to
        try:
            function, args, kwargs = pickle.loads(requests.read(length))
            answer = pickle.dumps((function(*args, **kwargs), None))
        except Exception as error:
            answer = pickle.dumps((None, error))
        signal.setitimer(signal.ITIMER_REAL, 0)
        answers.writelines([len(answer).to_bytes(_LENGTH_BYTES), answer])
        answers.flush()


if __name__ == "__main__":
    _serve(float(sys.argv[1]), int(sys.argv[2]))
