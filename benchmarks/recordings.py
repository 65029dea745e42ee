"""Crawls of recorded site software, against its databases: `python -m benchmarks.recordings [--no-option] [NAME...]`.

The referee is `replay.py check`. With `--no-option`, each site is crawled with no extractor option instead, and a
labelled field is found if one column has it right on 95% of the items.
"""

import argparse
import importlib
import json
import os
import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory

from benchmarks.harness import SHARED, print_table, score_module


def best_columns(name: str) -> Iterator[list[object]]:
    score_module()
    replay = importlib.import_module("replay")
    site = json.loads((SHARED / "sites" / f"{name}.json").read_bytes())
    with TemporaryDirectory() as folder, replay.Replay(name) as server:
        rows = replay.emodels(folder, "crawl", server.origin + site["start"])
    truth = site["days"]["1"]
    found = [next((row["item"] for row in rows if re.search(item["match"], row["path"])), {}) for item in truth]
    columns = {column for item in found for column in item} or {""}
    for field in sorted({field for item in truth for field, value in item["values"].items() if value}):
        pairs = [(item, given) for item, given in zip(truth, found, strict=True) if field in item["values"]]
        shares = {one: fmean(replay.is_right(item, field, given.get(one)) for item, given in pairs) for one in columns}
        yield [name, field, max(shares, key=shares.__getitem__), max(shares.values())]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=sorted(path.stem for path in SHARED.glob("sites/*.json")))
    parser.add_argument("--no-option", action="store_true", help="let each crawl find its items and columns")
    arguments = parser.parse_args()
    os.environ["EMODELS"] = str(Path(sys.executable).with_name("emodels"))
    if not arguments.no_option:
        subprocess.run([sys.executable, str(SHARED / "replay.py"), "check", *arguments.names], check=True)
        return
    rows = [row for name in arguments.names for row in best_columns(name)]
    print_table(["Site", "Field", "Best column", "Right"], rows)
    print(f"\n{sum(row[-1] >= 0.95 for row in rows)} of {len(rows)} fields are found.")  # type: ignore[operator]


if __name__ == "__main__":
    main()
