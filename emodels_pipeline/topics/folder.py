"""A folder of collected texts: `N.txt` for each, as Scrapegoat writes them, and an index of their URLs and scores."""

import fcntl
import os
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from emodels_pipeline.atomic import write_text
from emodels_pipeline.errors import EmodelsError
from emodels_pipeline.sources import Failure
from emodels_pipeline.sources.files import read_json_lines
from emodels_pipeline.terminal import json_line, say
from emodels_pipeline.topics.scoring import ScoredPage
from emodels_pipeline.topics.sieve import Outcome, SkippedLink

INDEX = "index.jsonl"
VERSION = 1


def save_texts(outcomes: Iterable[Outcome], folder: Path) -> Iterator[ScoredPage | Failure]:
    """Save each kept text under its link's position, yield it or the failure, and end by saying how many there were.

    The numbers go on from the folder's last, and a URL that it holds keeps its file.
    """
    counts: Counter[str] = Counter()
    with _locked(folder):
        index = _read_index(folder / INDEX)
        names = {entry["url"]: name for name, entry in index.items()}
        numbers = [int(path.stem) for path in folder.glob("*.txt") if path.stem.isdecimal()]
        for position, outcome in enumerate(outcomes, max(numbers, default=-1) + 1):
            if isinstance(outcome, SkippedLink):
                counts[outcome.reason] += 1
                continue
            if isinstance(outcome, ScoredPage):
                name = names.get(outcome.page.url, f"{position}.txt")
                index[name] = {"version": VERSION, "file": name, "url": outcome.page.url, "score": outcome.score}
                write_text(folder / INDEX, "".join(json_line(entry) + "\n" for entry in index.values()))
                write_text(folder / name, outcome.text)
            counts["saved" if isinstance(outcome, ScoredPage) else "failed"] += 1
            yield outcome
    links, saved = counts.total(), counts.pop("saved", 0)
    others = "".join(f"; {count} {reason}" for reason, count in counts.most_common())
    say(f"Saved the texts of {saved} of {links} links in {folder}{others}.")


def _read_index(path: Path) -> dict[str, dict[str, Any]]:
    """Return the entries of the files that are still there."""
    files = {file.name for file in path.parent.glob("*.txt")}
    index = {}
    for line in read_json_lines(path) if path.exists() else ():
        entry = {} if isinstance(line, Failure) else line[1]
        if entry.get("version", VERSION) != VERSION:
            raise EmodelsError(f"{path} has the format {entry['version']}; this release reads {VERSION}. Upgrade it.")
        if not all(isinstance(entry.get(key), str) for key in ("file", "url")):
            raise EmodelsError(f"{path} is damaged, or not an index of texts. Move it away, or use another folder.")
        if entry["file"] in files:
            index[entry["file"]] = entry
    return index


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """Create the folder and lock it. The lock is on the folder itself, so that no other file lies among the texts."""
    folder.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        stack.callback(os.close, descriptor := os.open(folder, os.O_RDONLY))
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise EmodelsError(f"Another command is collecting into {folder}. Wait, or use another folder.") from None
        yield
