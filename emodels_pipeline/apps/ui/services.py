"""Long-running programs that end, with all their children, when this process does."""

import os
import subprocess
import sys
import sysconfig
import time
from collections.abc import Callable, Mapping
from pathlib import Path

from emodels_pipeline.config.environment import repository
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
    """Programs of this Python environment. Each has a log named after it in the folder `logs`."""

    def __init__(self, environment: Mapping[str, str]) -> None:
        self._environment = {**os.environ, **environment}
        self._processes: dict[str, subprocess.Popen[bytes]] = {}
        self.logs = repository() / "logs"
        self.logs.mkdir(exist_ok=True)

    def start(self, name: str, *arguments: object, module: str | None = None) -> None:
        """Start the script of this name, or else a module."""
        program = [sys.executable, "-P", "-m", module] if module else [Path(sysconfig.get_path("scripts"), name)]
        command = ["sh", "-c", _TIED_TO_STDIN, "sh", *map(str, [*program, *arguments])]
        with (self.logs / f"{name}.log").open("wb") as log:
            self._processes[name] = subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=log, stderr=log, env=self._environment, start_new_session=True
            )

    def wait_until(self, is_over: Callable[[], bool]) -> None:
        while not is_over():
            for name, process in self._processes.items():
                if (status := process.poll()) is not None:
                    raise EmodelsError(f"{name} ended with status {status}. Its log is {self.logs / name}.log")
            time.sleep(1)

    def close(self) -> None:
        for process in self._processes.values():
            assert process.stdin
            process.stdin.close()
        for process in self._processes.values():
            process.wait()
