"""What the three embedded services have in common."""

import os
import subprocess
from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import Any, ClassVar

from capgate.embedded.child import Child
from capgate.embedded.home import Home
from capgate.infra.errors import StartupError


class Service(ABC):
    name: ClassVar[str]

    def __init__(self, home: Home, programs: Path) -> None:
        self.child: Child | None = None
        self._home, self._programs = home, programs
        # Not ours: PGPORT, GARAGE_CONFIG_FILE and the like would redirect these programs.
        self._environment = {"PATH": f"{programs}:{os.defpath}", "LC_ALL": "C"}

    @abstractmethod
    def start(self) -> None:
        """Returns once it is ready for use."""

    @abstractmethod
    def settings(self) -> dict[str, str]:
        """The variables that point capgate at it."""

    def stop(self) -> None:
        if self.child:
            self.child.stop()
            self.child = None

    def _launch(self, program: str, *arguments: str | Path, keep_open: Sequence[int] = (), **options: Any) -> Child:
        self.child = Child(
            self.name,
            [self._programs / program, *arguments],
            log=self._home.log(self.name.lower()),
            environment=self._environment,
            keep_open=[self._home.services_lock, *keep_open],
            **options,
        )
        return self.child

    def _try(
        self, program: str, *arguments: str | Path, keep_open: Sequence[int] = (), **options: Any
    ) -> subprocess.CompletedProcess[str]:
        try:
            return subprocess.run(
                [self._programs / program, *arguments],
                env=self._environment,
                cwd="/",
                capture_output=True,
                text=True,
                timeout=120,
                pass_fds=[self._home.services_lock, *keep_open],  # if we are killed, the next launcher waits for it
                **options,
            )
        except subprocess.TimeoutExpired as error:  # its message would quote the arguments, keys and all
            raise StartupError(f"Setting up {self.name} failed: {program} hung for {error.timeout:.0f} s.") from None
        except FileNotFoundError:
            raise StartupError(f"{program} is missing. Delete {self._programs.parent} to install it again.") from None

    def _run(self, program: str, *arguments: str | Path, **options: Any) -> str:
        done = self._try(program, *arguments, **options)
        if done.returncode:
            raise StartupError(f"Setting up {self.name} failed:\n{done.stderr.strip() or done.stdout.strip()}")
        return done.stdout.strip()
