"""What the benchmarks share: the corpora, the referee, the command, and peers in environments of their own."""

import importlib
import os
import re
import subprocess
import sys
import tempfile
import time
import venv
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from types import ModuleType
from typing import Any

import pyarrow.parquet as pq

from emodels_pipeline.document.page import stable_hash

ROOT = Path(__file__).parent.parent
SHARED = Path(os.environ.get("EMODELS_SHARED") or ROOT.parent / "shared")
VERTICALS = ("auto", "book", "camera", "job", "movie", "nbaplayer", "restaurant", "university")


def corpus_path(name: str) -> Path:
    return SHARED / "corpora" / f"{name}.parquet"


def corpus_rows(name: str) -> list[dict[str, Any]]:
    return pq.read_table(corpus_path(name)).to_pylist()


def is_test_site(site: str) -> bool:
    return stable_hash(site) % 5 == 0


def score_module() -> ModuleType:
    """Return the referee, `score.py`, for its functions."""
    if str(SHARED) not in sys.path:
        sys.path.append(str(SHARED))
    return importlib.import_module("score")


def referee(corpus: Path, predictions: Path, *options: str) -> dict[str, float]:
    """Return the F1 of each row that `score.py` prints."""
    command = [sys.executable, str(SHARED / "score.py"), str(corpus), str(predictions), *options]
    output = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    return {name.strip(): float(f1) for name, f1 in re.findall(r"^(.+?) P \S+  R \S+  F1 (\S+)$", output, re.M)}


@dataclass(frozen=True)
class Usage:
    """What a command cost. The peak is that of its largest process."""

    seconds: float
    cpu_seconds: float
    peak_megabytes: float


def emodels(*arguments: object, repository: Path | None = None) -> Usage:
    """Run the real command, which may report failed pages but may not fail."""
    environment = os.environ | ({"EMODELS_REPOSITORY": str(repository)} if repository else {})
    return measure([sys.executable, "-m", "emodels_pipeline", *arguments], environment)


# A process starts with its parent's peak memory as its own, so a small one stands between it and the benchmark.
_METER = """
import os, sys
_, status, usage = os.wait4(os.spawnvp(os.P_NOWAIT, sys.argv[2], sys.argv[2:]), 0)
with open(sys.argv[1], "w") as report:
    print(os.waitstatus_to_exitcode(status), usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, file=report)
"""


def measure(command: Sequence[object], environment: Mapping[str, str] | None = None) -> Usage:
    words = list(map(str, command))
    with tempfile.NamedTemporaryFile() as report:
        started = time.perf_counter()
        meter = [sys.executable, "-S", "-c", _METER, report.name]
        # Stdout is for the benchmark's table.
        subprocess.run([*meter, *words], env=environment, stdout=sys.stderr, check=True)
        seconds = time.perf_counter() - started
        code, cpu_seconds, peak_megabytes = map(float, report.read().split())
    if code not in (0, 3):
        raise subprocess.CalledProcessError(int(code), words)
    return Usage(seconds, cpu_seconds, peak_megabytes)


def peer_python(name: str, *requirements: str) -> Path:
    """Return the interpreter of an environment under `.peers/`, made on first use with these pip arguments."""
    folder = ROOT / ".peers" / name
    python, done = folder / "bin" / "python", folder / "installed"
    if not done.exists():
        venv.create(folder, with_pip=True, clear=True)
        subprocess.run([python, "-m", "pip", "install", "--quiet", *requirements], check=True)
        done.touch()
    return python


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a markdown table, as the docs hold it."""
    for row in chain([header, ["---"] * len(header)], rows):
        cells = (f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in row)
        print(f"| {' | '.join(cells)} |", flush=True)
