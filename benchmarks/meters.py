"""What a process spends, read from outside it."""

import os
import platform
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

import psutil

MB = 1024 * 1024


def family(pid: int) -> list[psutil.Process]:
    process = psutil.Process(pid)
    return [process, *process.children(recursive=True)]


def cpu_seconds(pid: int) -> float:
    """User and system time of a process and of its children, those that have ended included."""
    total = 0.0
    for process in family(pid):
        with suppress(psutil.NoSuchProcess):
            total += sum(process.cpu_times()[:4])
    return total


def resident_bytes(pid: int) -> int:
    total = 0
    for process in family(pid):
        with suppress(psutil.NoSuchProcess):
            total += process.memory_info().rss
    return total


@dataclass
class Memory:
    before: int
    peak: int

    @property
    def added_mb(self) -> float:
        return (self.peak - self.before) / MB


@contextmanager
def watching_memory(pid: int) -> Iterator[Memory]:
    """Samples the resident memory of a process and its children every 20 ms."""
    memory, done = Memory(resident_bytes(pid), 0), threading.Event()

    def sample() -> None:
        while not done.wait(0.02):
            memory.peak = max(memory.peak, resident_bytes(pid))

    sampler = threading.Thread(target=sample)
    sampler.start()
    try:
        yield memory
    finally:
        done.set()
        sampler.join()


def open_descriptors(pid: int) -> int:
    total = 0
    for process in family(pid):
        with suppress(psutil.NoSuchProcess):
            total += process.num_fds()
    return total


def machine() -> str:
    return f"{os.cpu_count()} cores, {platform.machine()} {platform.system()}, Python {platform.python_version()}"
