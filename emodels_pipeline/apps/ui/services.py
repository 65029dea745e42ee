"""Long-running programs that end, with all their children, when this process does."""

import os
import subprocess
import sys
import sysconfig
from collections.abc import Mapping
from pathlib import Path
from typing import Self

from emodels_pipeline.errors import EmodelsError

# Our end of the pipe closes however this process ends. The shell then asks the program's whole group to stop, and
# kills what is left once the program has gone, or after 15 seconds.
_TIED_TO_STDIN = """
exec 3<&0
(
    trap '' TERM
    read -r _ <&3
    kill -s TERM 0
    waited=0
    while [ $waited -lt 15 ] && kill -0 $$ 2>/dev/null; do sleep 1; waited=$((waited + 1)); done
    kill -s KILL 0
) &
exec "$@" </dev/null 3<&-
"""


class Services:
    """Programs of this Python environment, to use with `with`. Each has a log named after it in the folder `logs`."""

    def __init__(self, folder: Path, environment: Mapping[str, str], logs: Path) -> None:
        self._folder, self._environment, self._logs = folder, {**os.environ, **environment}, logs
        self._processes: dict[str, subprocess.Popen[bytes]] = {}

    def __enter__(self) -> Self:
        self._logs.mkdir(parents=True, exist_ok=True)
        return self

    def __exit__(self, *_: object) -> None:
        for process in self._processes.values():
            assert process.stdin
            process.stdin.close()
        for process in self._processes.values():
            process.wait()

    def start(self, name: str, *arguments: object, module: str | None = None) -> None:
        """Start the script of this name, or else a module."""
        program = [sys.executable, "-P", "-m", module] if module else [Path(sysconfig.get_path("scripts"), name)]
        with (self._logs / f"{name}.log").open("wb") as log:
            self._processes[name] = subprocess.Popen(
                ["sh", "-c", _TIED_TO_STDIN, "sh", *program, *map(str, arguments)],
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                cwd=self._folder,
                env=self._environment,
                start_new_session=True,
            )

    def check(self) -> None:
        """Raise an error if one of them has ended."""
        for name, process in self._processes.items():
            if process.poll() is not None:
                raise EmodelsError(f"{name} ended with status {process.returncode}. Its log is {self._logs / name}.log")
