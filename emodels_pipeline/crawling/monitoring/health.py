"""The state of each source, dataset and target: what was wrong after its last run, and which process is running it."""

import socket
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import Literal, NamedTuple, TypeAlias

import psutil
from pydantic import BaseModel

from emodels_pipeline.config.environment import repository
from emodels_pipeline.store.locks import write_lock
from emodels_pipeline.store.manifests import Manifest

Severity: TypeAlias = Literal["error", "warning"]

KILLED = "The process that ran it was killed."


class Subject(NamedTuple):
    """`kind` is "sources", "datasets", "targets" or "corrections"."""

    kind: str
    name: str

    @property
    def path(self) -> Path:
        return health_folder() / self.kind / f"{self.name}.json"


class Problem(BaseModel, frozen=True):
    of: str
    what: str
    why: str
    severity: Severity = "error"


class Health(Manifest):
    """`running` is a run's name and its process. Alerts cover a target's readings up to `noticed_until`."""

    problems: list[Problem] = []  # noqa: RUF012 (pydantic copies it)
    running: tuple[str, str] | None = None
    noticed_until: datetime | None = None


def health_folder() -> Path:
    return repository() / "health"


def subjects() -> list[Subject]:
    return [Subject(path.parent.name, path.stem) for path in sorted(health_folder().glob("*/*.json"))]


def note_start(subject: Subject, run: str) -> None:
    with write_lock(health_folder()):
        Health.read_or_empty(subject.path).model_copy(update={"running": (run, process_tag())}).write(subject.path)


def problems() -> Iterator[Problem]:
    for subject in subjects():
        health = Health.read_or_empty(subject.path)
        yield from health.problems
        if health.running and is_dead(health.running[1]):
            yield Problem(of=subject.name, what=health.running[0], why=KILLED)


def process_tag(pid: int | None = None) -> str:
    """Name a process on its machine. The start time tells it from a later one with the same id."""
    process = psutil.Process(pid)
    return f"{socket.gethostname()} {process.pid} {process.create_time() - psutil.boot_time():.0f}"


def is_dead(tag: str) -> bool:
    host, pid, _ = tag.split()
    try:
        return host == socket.gethostname() and (
            process_tag(int(pid)) != tag or psutil.Process(int(pid)).status() == psutil.STATUS_ZOMBIE
        )
    except psutil.NoSuchProcess:
        return True
