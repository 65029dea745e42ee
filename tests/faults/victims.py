"""Running the real command in a process to which something happens at a chosen moment.

Each process is forked from one that has imported the libraries, and has done nothing else.
"""

import ctypes
import errno
import json
import multiprocessing
import os
import shutil
import signal
import sys
import tempfile
import threading
import time
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import psutil

_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload(
    [
        "emodels_pipeline.apps.cli",
        "emodels_pipeline.assets.commands",
        "emodels_pipeline.crawling.targets",
        "emodels_pipeline.models.evaluation.promotion",
        "emodels_pipeline.models.training",
        "emodels_pipeline.apps.workspace",
        "tests.faults.sensors",
        "dagster._core.execution.execute_in_process",
        "dagster._daemon",
        "datasets",
        "torch",
        "mlflow.pyfunc",
        "mlflow.store.model_registry.sqlalchemy_store",
        "mlflow.store.tracking.sqlalchemy_store",
    ]
)
_CHANGES = {"os.mkdir", "os.rename", "os.remove", "os.rmdir", "sqlite3.connect"}
_CLONE_NEWNS, _MS_RDONLY, _MS_REMOUNT, _MS_BIND, _MS_REC, _MS_PRIVATE = 0x20000, 1, 32, 1 << 12, 1 << 14, 1 << 18
_PATIENCE = 600
# In place of a command's arguments: do what the daemon would.
SENSORS = "sensors"


@dataclass(frozen=True)
class Moment:
    """`delay` seconds after the command's `number`th change in `area`, a folder at the top of the repository."""

    area: str
    number: int
    delay: float = 0.0


@dataclass(frozen=True)
class Outcome:
    """`changes` counts those in each area, if the command came to its end."""

    status: int
    output: str
    changes: dict
    orphans: list


class Command:
    """`emodels` with these arguments, started in `home`, which holds the project and its `repository`.

    `fault` is "kill" or "full", at a `moment`, or "read-only".
    """

    def __init__(self, home, *arguments, fault=None, moment=None, environment=None):
        self._scratch = Path(tempfile.mkdtemp(prefix="victim-"))
        own = {"EMODELS_REPOSITORY": str(home / "repository"), "TMPDIR": str(self._scratch)}
        inherited = {name: value for name, value in os.environ.items() if name not in _ELSEWHERE}
        job = home, list(map(str, arguments)), inherited | own | (environment or {}), fault, moment
        self.process = _FORKS.Process(target=_run, args=job)
        self.process.start()

    @property
    def output(self):
        path = self._scratch / "output"
        return path.read_text() if path.exists() else ""

    def wait(self):
        return self._outcome

    @cached_property
    def _outcome(self):
        self.process.join(_PATIENCE)
        if self.process.is_alive():
            self.process.kill()
            raise TimeoutError(self.output)
        with suppress(TimeoutError):
            wait_until(lambda: not self._orphans(), 30)
        changes = self._scratch / "changes"
        counts = json.loads(changes.read_text()) if changes.exists() else {}
        outcome = Outcome(self.process.exitcode, self.output, counts, self._orphans())
        shutil.rmtree(self._scratch)
        return outcome

    def _orphans(self):
        found = []
        for process in psutil.process_iter():
            with suppress(psutil.Error, OSError):
                if os.getsid(process.pid) == self.process.pid and process.status() != psutil.STATUS_ZOMBIE:
                    found.append(process.cmdline())
        return found


_ELSEWHERE = ("DAGSTER_HOME", "MLFLOW_TRACKING_URI", "EMODELS_ITEMS_DIR")


def run(home, *arguments, **options):
    return Command(home, *arguments, **options).wait()


def succeed(home, *arguments, **options):
    outcome = run(home, *arguments, **options)
    assert outcome.status == 0, outcome.output
    return outcome


def wait_until(condition, seconds=_PATIENCE):
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"Still waiting after {seconds} seconds.")
        time.sleep(0.05)


def can_mount():
    """Permissions do not bind root, so a real mount is the only way to a full or a read-only disk."""
    process = _FORKS.Process(target=_try_to_mount)
    process.start()
    process.join()
    return process.exitcode == 0


def _try_to_mount():
    try:
        _own_mounts()
    except (OSError, AttributeError):
        sys.exit(1)


def _run(home, arguments, environment, fault, moment):
    from emodels_pipeline.apps import cli
    from tests.faults.sensors import run_until_idle

    os.setsid()
    os.chdir(home)
    os.environ.clear()
    os.environ.update(environment)
    scratch, repository = Path(environment["TMPDIR"]), Path(environment["EMODELS_REPOSITORY"])
    tempfile.tempdir = str(scratch)
    output = os.open(scratch / "output", os.O_WRONLY | os.O_CREAT | os.O_APPEND)
    os.dup2(output, 1)
    os.dup2(output, 2)
    strike = {"kill": lambda: os.kill(os.getpid(), signal.SIGKILL), "full": lambda: _fill(repository)}.get(fault)
    if fault == "read-only":
        _make_read_only(repository)
    if fault == "full":
        _move_to_small_disk(repository, scratch / "copy")
    watcher = _Watcher(repository, moment, strike)
    sys.addaudithook(watcher.see)
    sys.argv = ["emodels", *arguments]
    if arguments == [SENSORS]:
        cli.build_app = lambda: lambda **_: run_until_idle()
    try:
        cli.main()
    finally:
        watcher.stop()
        (scratch / "changes").write_text(json.dumps(watcher.changes))
        if fault == "full":
            _move_back(repository, scratch / "copy")


class _Watcher:
    """Counts what Python's audit events show of the changes to a repository."""

    def __init__(self, repository, moment, strike):
        self._prefix, self._moment = f"{repository}/", moment
        self._timer = threading.Timer(moment.delay if moment else 0, strike)
        self._strike = strike
        self.changes = Counter()

    def see(self, event, arguments):
        is_write = event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)
        if not (self._prefix and (is_write or event in _CHANGES)):
            return
        if (path := str(arguments[event == "os.rename"])).startswith(self._prefix):
            area = path.removeprefix(self._prefix).partition("/")[0]
            self.changes[area] += 1
            if self._moment and (area, self.changes[area]) == (self._moment.area, self._moment.number):
                (self._timer.start if self._moment.delay else self._strike)()

    def stop(self):
        self._prefix = None
        if self._timer.is_alive():
            self._timer.join()


def _libc(function, *arguments):
    words = (os.fsencode(word) if isinstance(word, str | Path) else word for word in arguments)
    if getattr(ctypes.CDLL(None, use_errno=True), function)(*words):
        raise OSError(ctypes.get_errno(), f"{function}: {os.strerror(ctypes.get_errno())}")


def _own_mounts():
    """From here on, only this process and its children see what it mounts, and that ends with them."""
    _libc("unshare", _CLONE_NEWNS)
    _libc("mount", None, "/", None, _MS_REC | _MS_PRIVATE, None)


def _make_read_only(folder):
    _own_mounts()
    _libc("mount", folder, folder, None, _MS_BIND, None)
    _libc("mount", None, folder, None, _MS_BIND | _MS_REMOUNT | _MS_RDONLY, None)


def _move_to_small_disk(folder, copy):
    folder.mkdir(exist_ok=True)
    shutil.copytree(folder, copy)
    _own_mounts()
    _libc("mount", "tmpfs", folder, "tmpfs", 0, "size=64m")
    shutil.copytree(copy, folder, dirs_exist_ok=True)
    shutil.rmtree(copy)


def _fill(folder):
    with (folder / "ballast").open("wb", buffering=0) as ballast:
        try:
            while True:
                ballast.write(bytes(2**20))
        except OSError as error:
            if error.errno != errno.ENOSPC:
                raise


def _move_back(folder, copy):
    """Leave the repository as the command left it, on a disk that has space again."""
    (folder / "ballast").unlink(missing_ok=True)
    shutil.copytree(folder, copy)
    _libc("umount2", folder, 2)
    shutil.rmtree(folder)
    shutil.move(copy, folder)
