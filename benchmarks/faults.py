"""The trials of tests/faults at many seeds: `python -m benchmarks.faults [--seeds N] [--fault F] [WORK...]`.

Each disturbs a command at a seeded moment, runs it again, and compares the store with an undisturbed one. The default
is over 300 kills, and as many full disks. `daemon` is the real sensors and their runs, in one process; the processes of
`emodels ui` itself are killed by `benchmarks.daemon`. `migration` and `retraining` upgrade a repository of
release 0.1.0.
"""

import argparse
import math
import sys
import tempfile
import time
import traceback
from collections import Counter, defaultdict
from contextlib import ExitStack
from functools import cache
from itertools import product
from pathlib import Path

from benchmarks.harness import print_table
from tests.faults.trials import WORK, Story, told
from tests.faults.upgrades import UPGRADES, Upgrade

_STOPPED, _TOO_LATE, _FAILED = "Stopped, and finished whole", "The fault came too late", "Failed"


def outcome_of(story: Story | Upgrade, work: str, fault: str, seed: int) -> str:
    try:
        return _STOPPED if story.trial(work, fault, seed) else _TOO_LATE
    except Exception:
        traceback.print_exc()
        return _FAILED


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", nargs="*", default=[*WORK, *UPGRADES], help=", ".join(WORK | UPGRADES))
    parser.add_argument("--fault", choices=["kill", "full"], action="append", help="a full disk needs root")
    parser.add_argument("--seeds", type=int, default=math.ceil(300 / len(WORK)))
    parser.add_argument("--first-seed", type=int, default=100)
    parser.add_argument("--minutes", type=float, default=math.inf, help="start no trial after this long")
    options = parser.parse_args()
    deadline = time.monotonic() + 60 * options.minutes
    seeds = range(options.first_seed, options.first_seed + options.seeds)
    outcomes: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        story = cache(lambda: stack.enter_context(told(Path(folder), with_delays=True)))
        upgrade = cache(lambda: Upgrade(Path(folder, "upgrades")))
        for seed, fault, work in product(seeds, options.fault or ["kill", "full"], options.work):
            if time.monotonic() > deadline:
                break
            outcome = outcome_of(upgrade() if work in UPGRADES else story(), work, fault, seed)
            outcomes[work, fault][outcome] += 1
            print(f"{work}, {fault}, seed {seed}: {outcome}", file=sys.stderr)
    kinds = (_STOPPED, _TOO_LATE, _FAILED)
    print_table(
        ["Work", "Fault", *kinds], ([*key, *(found[kind] for kind in kinds)] for key, found in outcomes.items())
    )
    sys.exit(any(found[_FAILED] for found in outcomes.values()))


if __name__ == "__main__":
    main()
