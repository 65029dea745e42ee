"""The inputs that a source's `files` name, and which of them make one batch."""

import glob
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from pathlib import Path

from emodels_pipeline.errors import UsageError, split_userinfo
from emodels_pipeline.sources.files import PAGE_ENDINGS, as_path, ending_of
from emodels_pipeline.sources.rows import is_url


def matching(pattern: str) -> list[str]:
    if is_url(pattern) or ("://" in pattern and "*" not in pattern) or as_path(pattern).exists():
        return [pattern]
    if "://" in pattern:
        folder = pattern[: pattern.index("*")].rpartition("/")[0]
        return sorted(map(str, as_path(folder).glob(pattern.removeprefix(f"{folder}/"))))
    return sorted(glob.glob(pattern, recursive=True))  # noqa: PTH207 (the pattern is absolute)


def refuse_password(name: str, advice: str) -> None:
    if ":" in split_userinfo(name)[1]:
        raise UsageError(f"{name} has a password, and a source's inputs are stored. {advice}.")


def expand_inputs(patterns: Iterable[str]) -> list[str]:
    """Return the files, folders and URLs that are named, with `*` expanded. One that is missing is an error."""
    names = []
    for pattern in patterns:
        refuse_password(pattern, "List it in a .txt file")
        if not (matches := matching(pattern)):
            raise UsageError(f"There is no file or folder {pattern}. A URL must start with http:// or https://.")
        names += matches
    return names


def grouped(inputs: Sequence[str]) -> Iterator[list[str]]:
    """Yield each input alone, but single pages all together."""
    for are_pages, run in groupby(inputs, lambda name: is_url(name) or ending_of(Path(name)) in PAGE_ENDINGS):
        names = list(run)
        yield from [names] if are_pages else ([name] for name in names)
