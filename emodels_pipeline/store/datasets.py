"""Dataset versions: a dataset's records at one time, split, in Parquet files that only an erasure changes."""

import glob
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import gettempdir

import duckdb
import pyarrow as pa

from emodels_pipeline.atomic import atomic_path, remove_folder
from emodels_pipeline.config.environment import repository
from emodels_pipeline.config.settings import DatasetSettings
from emodels_pipeline.document.page import LabelledPage, Page
from emodels_pipeline.errors import EmodelsError
from emodels_pipeline.store.batches import RECORDS_FILE, live_batches
from emodels_pipeline.store.bodies import Bodies, content_hash
from emodels_pipeline.store.catalog import dataset_folder
from emodels_pipeline.store.formats import RowWriter, is_whole, open_parquet
from emodels_pipeline.store.locks import removal_lock, write_lock
from emodels_pipeline.store.manifests import DamagedStore, Manifest
from emodels_pipeline.store.records import SCHEMA, SCHEMA_ORG, digest_of, labelled_page
from emodels_pipeline.store.views import SPLITS, latest_records, select_members

_MANIFEST = "version.json"
_COLUMNS = [
    *("url", "site", "body_hash", "content_type", "status"),
    *("item_class", "position", "labelled_by", "labels", "parts", "renderer"),
]
_SCHEMA = pa.schema([SCHEMA.field(name) for name in _COLUMNS])
# DuckDB fills whatever memory it is given, and spills the rest. But it cannot spill the 2,048 rows that it works on,
# whose size depends on the labels. So it gets the least of these with which it succeeds.
_MEMORIES = ("128MB", "512MB", "2GB", "8GB")
_ROWS_AT_ONCE = 512


class DatasetVersion(Manifest):
    """`counts` and `sites` say how many records and sites each split has. `from_markup`: schema.org gave labels."""

    name: str
    version: str
    split: tuple[int, int, int]
    counts: dict[str, int]
    sites: dict[str, int]
    known_sites_only: bool
    from_markup: bool

    @classmethod
    def load(cls, name: str, version: str) -> "DatasetVersion":
        return cls.read(dataset_folder(name) / version / _MANIFEST)

    @property
    def folder(self) -> Path:
        return dataset_folder(self.name) / self.version

    def file(self, split: str) -> Path:
        return self.folder / f"{split}.parquet"

    def recount(self) -> None:
        """Correct the manifest after rows were erased."""
        counts = {split: open_parquet(self.file(split)).metadata.num_rows for split in SPLITS}
        if counts != self.counts:
            sites = {split: len(self.distinct(split, "site")) for split in SPLITS}
            self.model_copy(update={"counts": counts, "sites": sites}).write(self.folder / _MANIFEST)

    def pages(self, split: str) -> "SplitPages":
        return SplitPages(self.file(split), self.counts[split])

    def distinct(self, split: str, column: str) -> set[str]:
        return set(open_parquet(self.file(split)).read([column])[column].unique().to_pylist())  # type: ignore[arg-type]

    def split_faults(self) -> list[str]:
        """Name what makes the test scores look better than they would on a new site."""
        train, validation, test = (self.distinct(split, "site") for split in SPLITS)
        shared = sorted(train & validation | train & test | validation & test)
        cause = ["known sites only: there are too few sites to split by site"] if self.known_sites_only else []
        return cause + [f"{site} is in more than one split" for site in shared]

    def training_pages(self) -> "PageSet":
        return PageSet(self.distinct("train", "url"), self.distinct("train", "body_hash"))


def stored_versions() -> list[DatasetVersion]:
    return [DatasetVersion.read(path) for path in sorted(dataset_folder("").glob(f"*/[!.]*/{_MANIFEST}"))]


@dataclass(frozen=True)
class PageSet:
    """Pages by their URL or, where there is none, by their body."""

    urls: set[str]
    body_hashes: set[str]

    def __contains__(self, page: object) -> bool:
        assert isinstance(page, Page)
        return page.url in self.urls if page.url else content_hash(page.body) in self.body_hashes


@dataclass(frozen=True)
class SplitPages:
    """One split's pages, in order of site and URL. Each iteration streams them from the disk again."""

    path: Path
    count: int

    def __len__(self) -> int:
        return self.count

    def __iter__(self) -> Iterator[LabelledPage]:
        if not self.count:
            return
        from datasets import IterableDataset

        bodies = Bodies()
        cache = str(repository() / "cache" / "datasets")
        for row in IterableDataset.from_parquet(glob.escape(str(self.path)), batch_size=_ROWS_AT_ONCE, cache_dir=cache):
            yield labelled_page(row, bodies[row["body_hash"]])


def describe_dataset(name: str, dataset: DatasetSettings, *, write: bool = False) -> DatasetVersion:
    """Return the version that the dataset's records make now."""
    batches = [batch for batch in live_batches() if batch.holds(dataset.item_classes)]
    for path in (batch.folder / RECORDS_FILE for batch in batches):
        if not is_whole(path):
            raise DamagedStore(f"{path} is damaged or missing. Restore it from a backup, or remove its whole folder.")
    for memory in _MEMORIES:
        with suppress(duckdb.OutOfMemoryException), latest_records(batches, memory) as connection:
            version = _show_members(connection, name, dataset)
            return _write(connection, version) if write else version
    raise EmodelsError(
        f"The dataset {name} cannot be built in {_MEMORIES[-1]} of memory and the space in {gettempdir()}. "
        "Free some space there, or forget the source whose labels are longest."
    )


def build_dataset(name: str, dataset: DatasetSettings) -> DatasetVersion:
    """Write the dataset's current version, unless it is there."""
    with write_lock(dataset_folder(name)), removal_lock():
        return describe_dataset(name, dataset, write=True)


def _show_members(connection: duckdb.DuckDBPyConnection, name: str, dataset: DatasetSettings) -> DatasetVersion:
    """Create the view `members`, and describe the version that it holds."""
    connection.execute("SET threads = 1")
    members, by_page = select_members(connection, dataset)
    connection.execute(f"CREATE VIEW members AS {members}")
    rows = connection.execute(
        f"""SELECT split, count(*), count(DISTINCT site), bool_or(labelled_by = '{SCHEMA_ORG}'),
            bit_xor(md5_number(digest || position))
        FROM members GROUP BY split ORDER BY split"""
    ).fetchall()
    nothing = dict.fromkeys(SPLITS, 0)
    return DatasetVersion(
        name=name,
        version=digest_of(dataset.split, rows)[:12],
        split=dataset.split,
        counts=nothing | {row[0]: row[1] for row in rows},
        sites=nothing | {row[0]: row[2] for row in rows},
        known_sites_only=by_page,
        from_markup=any(row[3] for row in rows),
    )


def _write(connection: duckdb.DuckDBPyConnection, version: DatasetVersion) -> DatasetVersion:
    if not any(version.counts.values()):
        raise EmodelsError(
            f"The dataset {version.name} has no records to train on. Add some with `emodels crawl` or "
            "`emodels import`. Forgotten records do not count, nor do a model's own labels "
            "unless `model_labels` is set."
        )
    if version.folder.exists():
        stored = DatasetVersion.load(version.name, version.version)
        if stored.counts == version.counts:
            return stored
        # Pages were erased from it, and have been stored again since.
        remove_folder(version.folder)
    with atomic_path(version.folder) as folder, ExitStack() as stack:
        version.write(folder / _MANIFEST)
        files = {split: stack.enter_context(RowWriter(folder / f"{split}.parquet", _SCHEMA)) for split in SPLITS}
        connection.execute(f"SELECT split, {', '.join(_COLUMNS)} FROM members ORDER BY site, url, page_id, position")
        while rows := connection.fetchmany(_ROWS_AT_ONCE):
            for split, *cells in rows:
                files[split].append(dict(zip(_COLUMNS, cells, strict=True)))
    return version
