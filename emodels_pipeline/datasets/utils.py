"""e-models' dataset files: names that can be read, appended to and built from item files."""

import gzip
import json
import os
import random
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, is_dataclass
from functools import cached_property
from itertools import chain, groupby
from pathlib import Path
from typing import IO, Any, Self, TypeVar, cast

from scrapy.http import TextResponse

from emodels_pipeline.atomic import atomic_path
from emodels_pipeline.config.environment import items_folder, repository
from emodels_pipeline.datasets.stypes import DatasetBucket, ExtractDict, ItemSample
from emodels_pipeline.document.page import stable_hash
from emodels_pipeline.errors import unknown
from emodels_pipeline.scrapyutils.response import ExtractTextResponse
from emodels_pipeline.scrapyutils.saving import open_files
from emodels_pipeline.scratch import ScratchTable
from emodels_pipeline.sources.failure import Failure
from emodels_pipeline.sources.files import is_gzip, read_json_lines
from emodels_pipeline.store.item_files import ENDING, first_spans, landed_files, read_item_file
from emodels_pipeline.terminal import say

__all__ = [
    "DatasetFilename",
    "ExtractDatasetFilename",
    "Filename",
    "WebsiteDatasetFilename",
    "build_response_from_sample_data",
    "build_sample_data_from_response",
    "save_sample_data_from_response",
]

T = TypeVar("T")


class Filename(str):
    """A file's path."""

    @property
    def basename(self) -> Self:
        return type(self)(Path(self).name)

    def open(self, mode: str = "rt") -> IO[Any]:
        """Open the file, through gzip if its name ends in `.gz`."""
        opener = gzip.open if is_gzip(Path(self)) else open
        return cast(IO[Any], opener(self, mode, encoding=None if "b" in mode else "utf-8"))

    def local(self, project_name: str) -> Self:
        """Return the path of a file of this name in a project's folder of the repository."""
        (folder := repository() / project_name).mkdir(parents=True, exist_ok=True)
        return type(self)(folder / self.basename)

    def delete_local(self, project_name: str) -> None:
        Path(self.local(project_name)).unlink()


class DatasetFilename(Filename):
    """The path of a file of JSON lines. Iterating gives its records."""

    @classmethod
    def local_by_name(cls, localname: str) -> Self:
        """Return the path of the dataset `project/name` in the repository."""
        return cls(repository() / f"{localname}{ENDING}")

    def append(self, data: Any) -> None:
        """Add a record, which is a dict or a dataclass."""
        line = json.dumps(asdict(data) if is_dataclass(data) and not isinstance(data, type) else data)
        Path(self).parent.mkdir(parents=True, exist_ok=True)
        with self.open("at") as file:
            file.write(f"{line}\n")

    def iter(self, **equals: Any) -> Iterator[dict[str, Any]]:
        """Yield the records whose keys have these values. A bad line is reported on stderr, and skipped."""
        if Path(self).absolute().is_relative_to(items_folder()):
            open_files.land()
        if not Path(self).exists():
            raise FileNotFoundError(f"There is no dataset {self}.")
        for _, record in _reported(read_json_lines(Path(self))):
            if all(record.get(key) == value for key, value in equals.items()):
                yield record

    def __iter__(self) -> Iterator[dict[str, Any]]:  # type: ignore[override]
        return self.iter()

    def __next__(self) -> dict[str, Any]:
        return next(self._cursor)

    @cached_property
    def _cursor(self) -> Iterator[dict[str, Any]]:
        return self.iter()

    @classmethod
    def _create(cls, localname: str, records: Iterable[Mapping[str, Any]]) -> Self:
        name = cls.local_by_name(localname)
        if Path(name).exists():
            raise ValueError(f"The dataset {name} exists already. Remove it, or choose another name.")
        with atomic_path(Path(name)) as temporary, gzip.open(temporary, "wt", compresslevel=3) as file:
            file.writelines(f"{json.dumps(record)}\n" for record in records)
        return name


class ExtractDatasetFilename(DatasetFilename):
    """The path of a dataset of `ItemSample` records."""

    @classmethod
    def build_from_items(
        cls,
        localname: str,
        classes: Iterable[str] | None = None,
        dataset_ratio: tuple[float, float] = (0.7, 0.3),
        max_samples_per_source: int | None = None,
    ) -> Self:
        """Merge the item files into a new dataset. The ratio is (train, test), and the rest is validation."""
        train, test = dataset_ratio
        if min(train, test, rest := round(1 - train - test, 9)) < 0:
            raise ValueError(f"dataset_ratio is {dataset_ratio}. Give two shares that add up to at most 1.")
        ratio: dict[DatasetBucket, float] = {"train": train, "test": test, "validation": rest}
        shares = {bucket: share for bucket, share in ratio.items() if share}
        open_files.land()
        files = {name: list(paths) for name, paths in groupby(landed_files(), key=lambda path: path.parent.name)}
        if not files:
            raise ValueError(f"{items_folder()} has no item files. Crawl with EMODELS_SAVE_EXTRACT_ITEMS=1 first.")
        wanted = {classes} if isinstance(classes, str) else set(classes or files)
        if missing := wanted - files.keys():
            raise unknown("item class", min(missing), files)
        records = (_merged(files[name], shares, max_samples_per_source) for name in sorted(wanted))
        return cls._create(localname, chain.from_iterable(records))

    def count_samples_by_bucket(self) -> dict[str, dict[str, int]]:
        """Count the spans of each item class in each bucket."""
        return self._count(lambda record, _: record["dataset_bucket"])

    def count_samples_by_attribute(self) -> dict[str, dict[str, int]]:
        """Count the spans of each item class for each field."""
        return self._count(lambda _, name: name)

    def convert_attributes(self, target_name: str, source_map_dict: Mapping[str, Mapping[str, str]]) -> Self:
        """Write a new dataset with fields renamed by `{item class: {old: new}}`."""

        def renamed(record: dict[str, Any]) -> dict[str, Any]:
            names = source_map_dict.get(record["source"], {})
            return record | {"indexes": {names.get(name, name): span for name, span in record["indexes"].items()}}

        return self._create(target_name, map(renamed, self.iter()))

    def _count(self, key: Callable[[dict[str, Any], str], str]) -> dict[str, dict[str, int]]:
        counts: dict[str, Counter[str]] = defaultdict(Counter)
        for record in self.iter():
            counts[record["source"]].update(key(record, name) for name, span in record["indexes"].items() if span)
        return {source: dict(count) for source, count in counts.items()}


class WebsiteDatasetFilename(DatasetFilename):
    """The path of a dataset of pages: `url`, `body` and `status`."""


def build_sample_data_from_response(response: TextResponse) -> dict[str, Any]:
    return {"url": response.url, "body": response.text, "status": response.status}


def build_response_from_sample_data(sampledata: Mapping[str, Any]) -> ExtractTextResponse:
    body = sampledata["body"].encode(errors="replace")
    return ExtractTextResponse(sampledata["url"], status=sampledata["status"], body=body, encoding="utf-8")


def save_sample_data_from_response(response: TextResponse, filename: str | os.PathLike[str]) -> None:
    WebsiteDatasetFilename(filename).append(build_sample_data_from_response(response))


def _merged(files: Sequence[Path], shares: Mapping[DatasetBucket, float], cap: int | None) -> Iterator[ItemSample]:
    """Yield the records of one item class, at most `cap` from a file. No file or site is in two buckets."""
    # The items wait on disk, until the sizes of all files tell their buckets.
    waiting, sizes = ScratchTable[tuple[ExtractDict, str]](), Counter[str]()
    for path in files:
        sites = [item.labelled.page.site for item in _reported(read_item_file(path))]
        group = next(filter(None, sites), path.name)
        kept = set(random.Random(path.name).sample(range(len(sites)), min(cap or len(sites), len(sites))))
        for index, item in enumerate(item for item in read_item_file(path) if not isinstance(item, Failure)):
            if index in kept and (spans := first_spans(item.labelled.spans)):
                waiting.add(group, ({**spans}, item.markdown))
                sizes[group] += len(spans)
    filled = dict.fromkeys(shares, 0)
    for group in sorted(sizes, key=stable_hash):
        bucket = min(shares, key=lambda name: filled[name] / shares[name])
        filled[bucket] += sizes[group]
        for indexes, markdown in waiting.values(group):
            yield ItemSample(indexes=indexes, markdown=markdown, dataset_bucket=bucket, source=files[0].parent.name)


def _reported(entries: Iterable[T | Failure]) -> Iterator[T]:
    """Report each bad line on stderr, and skip it."""
    for entry in entries:
        if isinstance(entry, Failure):
            say(entry.message)
        else:
            yield entry
