"""The functions that materialize assets. `project` is the folder that holds `emodels.toml`."""

import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from pydantic import ValidationError

from emodels_pipeline.assets.launch import HERE, command_lock, run_job
from emodels_pipeline.config.names import as_name, checked_name
from emodels_pipeline.config.section import describe_faults
from emodels_pipeline.config.settings import Settings, load_settings
from emodels_pipeline.config.sources import SourceSettings
from emodels_pipeline.config.targets import TargetSettings
from emodels_pipeline.crawling.sources import scrapy_folder
from emodels_pipeline.crawling.urls import clean_url
from emodels_pipeline.errors import EmodelsError, UsageError
from emodels_pipeline.models import registry
from emodels_pipeline.models.registry import Assessment, ModelVersion
from emodels_pipeline.sources.files import as_path
from emodels_pipeline.sources.rows import is_url
from emodels_pipeline.spiders.runner import project_spiders
from emodels_pipeline.store import catalog
from emodels_pipeline.store.extracted import Extraction, last_extraction
from emodels_pipeline.store.landing import source_for_spider
from emodels_pipeline.store.patterns import expand_inputs
from emodels_pipeline.store.records import digest_of
from emodels_pipeline.store.targets import find_target, trying_target
from emodels_pipeline.terminal import counted, printable, say

__all__ = ["crawl", "extract_target", "import_files", "promote", "teach_wrappers", "train"]

# Training takes a few dozen pages of a site, so a first look at all spiders need not wait for whole crawls.
PAGES_PER_SPIDER = 200

_NAME_LENGTH = 36


@dataclass(frozen=True)
class Ingestion:
    """What a crawl or an import read. Of its `records`, only the `new` ones were not stored before."""

    source: str
    records: int
    new: int
    forgotten: int
    unaligned: int
    unlabelled: int
    failed: int

    @classmethod
    def of(cls, source: str, made: Mapping[str, Mapping[str, Any]]) -> Self:
        facts = made["extraction_records"]
        counts = ("records", "new_records", "forgotten_records", "unaligned_values", "unlabelled_pages")
        failed = facts["failed"] + made["crawled_items"].get("failed", 0)
        return cls(source, *(facts[count] for count in counts), failed=failed)  # type: ignore[misc]

    def __str__(self) -> str:
        remarks = {
            f"Not in the visible text: {counted(self.unaligned, 'value')}.": self.unaligned,
            f"Without labels: {counted(self.unlabelled, 'page')}.": self.unlabelled,
            f"Failed: {counted(self.failed, 'page')}.": self.failed,
            f"Left out until `emodels forget {self.source} --undo`: {self.forgotten:,}.": self.forgotten,
        }
        summary = f"Source {self.source}: {counted(self.records, 'record')}, {self.new:,} new."
        return " ".join([summary, *(remark for remark, count in remarks.items() if count)])


@dataclass(frozen=True)
class Crawls:
    """What each spider of a project gave, or the error that it ended with."""

    outcomes: Mapping[str, Ingestion | EmodelsError]

    @property
    def failed(self) -> int:
        """How many spiders failed, or lost pages."""
        return sum(isinstance(outcome, EmodelsError) or bool(outcome.failed) for outcome in self.outcomes.values())

    def __str__(self) -> str:
        return "\n".join(
            f"Source {name}: failed. {printable(str(outcome))}" if isinstance(outcome, EmodelsError) else str(outcome)
            for name, outcome in self.outcomes.items()
        )


def crawl(
    spider: str,
    arguments: Mapping[str, str] = {},
    *,
    settings: Mapping[str, str] = {},
    max_pages: int | None = None,
    project: Path = HERE,
) -> Ingestion:
    """Fetch and ingest a source of any kind, or a spider of the Scrapy project that is not among the sources.

    `settings` override the Scrapy project's, and `max_pages` ends a spider's crawl after that many responses.
    """
    known = load_settings(project)
    name = spider if spider in known.sources else source_for_spider(spider, known)
    options = {"spider": spider, "arguments": dict(arguments), "settings": dict(settings), "max_pages": max_pages}
    return _ingestion(name, project, {"crawled_items": options})


def _ingestion(name: str, project: Path, config: Mapping[str, Mapping[str, Any]] = {}) -> Ingestion:
    made = run_job("crawl", name, project, config)
    if learned := textwrap.dedent(made["extraction_records"]["learned"]):
        say(learned)
    return Ingestion.of(name, made)


def crawl_all(
    arguments: Mapping[str, str] = {},
    *,
    settings: Mapping[str, str] = {},
    max_pages: int | None = None,
    project: Path = HERE,
) -> Crawls:
    """Crawl the sources that have a spider, and the project's other spiders. Only if all fail is it an error."""
    known = load_settings(project)
    sources = {name: source.spider for name, source in known.sources.items() if source.spider}
    folder = scrapy_folder(known, project)
    names = [*sources, *(name for name in project_spiders(folder) if name not in {*sources, *sources.values()})]
    if not names:
        raise UsageError(f"There are no spiders in {folder.absolute()}. Set scrapy_project to scrapy.cfg's folder.")
    if max_pages is None and "CLOSESPIDER_PAGECOUNT" not in settings:
        max_pages = PAGES_PER_SPIDER
    outcomes: dict[str, Ingestion | EmodelsError] = {}
    for name in names:
        try:
            outcomes[name] = crawl(name, arguments, settings=settings, max_pages=max_pages, project=project)
        except EmodelsError as error:
            outcomes[name] = error
    if all(isinstance(outcome, EmodelsError) for outcome in outcomes.values()):
        raise EmodelsError(f"Every spider failed.\n{Crawls(outcomes)}")
    return Crawls(outcomes)


def import_files(
    inputs: Sequence[str | Path],
    dataset: str,
    *,
    schema_org: str | None = None,
    source: str | None = None,
    items: str | Path | None = None,
    url_field: str = "url",
    project: Path = HERE,
) -> Ingestion:
    """Ingest labelled pages or e-models' files as one source, named after its file unless `source` is given.

    With `items`, a spider's feed labels the pages: each item the one whose URL is in its field `url_field`.
    """
    settings = load_settings(project)
    feed = _absolute(items) if items else None
    if feed and not as_path(feed).is_file():
        raise UsageError(f"There is no file {items}. Give --items a feed in JSON Lines, JSON or CSV.")
    if feed and schema_org:
        raise UsageError("Give --items or --schema-org, not both.")
    if url_field != "url" and not feed:
        raise UsageError("--url-field names a field of a feed, so give that with --items.")
    files = expand_inputs(map(_absolute, inputs))
    try:
        name = (
            checked_name(source) if source else _import_name([feed] if feed else files, checked_name(dataset), settings)
        )
        given = SourceSettings(
            files=files, item_class=checked_name(dataset), schema_org=schema_org, items=feed, url_field=url_field
        )
    except ValueError as error:
        raise UsageError(f"{error}.") from error
    if name in settings.sources:
        raise UsageError(f"emodels.toml has a source {name} already. Give this one another name with --source.")
    with command_lock("import", name):
        catalog.remember_source(name, given)
        ingestion = _ingestion(name, project)
    if not ingestion.records:
        advice = f"No page has {schema_org} markup." if schema_org else "Give the pages `labels`, or use --schema-org."
        if not ingestion.unlabelled:
            empty = (
                "It has no pages, or they were erased or pruned before. To store those again, give another --source."
            )
            advice = "No page could be read." if ingestion.failed else empty
        raise EmodelsError(f"Nothing was imported. {advice}")
    return ingestion


def _absolute(name: str | Path) -> str:
    return str(name) if "://" in str(name) else str(Path(name).expanduser().absolute())


def _import_name(files: Sequence[str], dataset: str, settings: Settings) -> str:
    """Return a single file's stem, or else the dataset's name, unless another kind of source has that name."""
    stem = as_name(Path(files[0]).name.partition(".")[0]) if len(files) == 1 and not is_url(files[0]) else dataset
    other = catalog.find_source(stem, settings)
    is_free = other is None and stem not in catalog.source_names(settings)
    is_ours = other is not None and other.item_class == dataset and stem not in settings.sources
    return stem if is_free or is_ours else as_name(f"{dataset}-{stem}")


def extract_target(target: str, *, repair: bool = False, project: Path = HERE) -> Extraction:
    """Crawl a target and store its items. A repair, which the daemon runs after drift, reads its pages again."""
    find_target(target, load_settings(project))
    run_job("extract", target, project, {"extracted_items": {"repair": repair}})
    extraction = last_extraction(target)
    assert extraction
    return extraction


def crawl_site(url: str, options: Mapping[str, Any], *, project: Path = HERE) -> Extraction:
    """Crawl a site as a target with these keys. The same URL and kind of item make the same target each time."""
    try:
        keys = {"url": url, "scope": "category", **options}
        target = TargetSettings.model_validate(keys, context=Path.cwd())
    except ValidationError as error:
        raise UsageError(f"{describe_faults(error)}.") from error
    name = _name(target)
    if name in load_settings(project).targets:
        raise UsageError(f"emodels.toml has a target {name} already. Run `emodels crawl {name}`, or rename it.")
    with command_lock("crawl", name), trying_target(name, target):
        return extract_target(name, project=project)


def teach_wrappers(dataset: str, *, project: Path = HERE) -> int:
    """Have the champion check its targets' wrappers and learn those that are missing. Return how many are new."""
    registry.champion(dataset)
    return int(run_job("learn_wrappers", dataset, project)["site_wrappers"]["new_wrappers"])


def _name(target: TargetSettings) -> str:
    """Return a name such as `shop.example-product`. A digest stands for whatever else picks the items."""
    url = clean_url(target.url or "")
    if url is None:
        raise UsageError(f"{target.url!r} is not a URL. Write it as https://host/path.")
    place = url.partition("://")[2].rpartition("@")[2].rstrip("/")
    name = "-".join(filter(None, [as_name(place)[:_NAME_LENGTH], target.page_type, "records" * target.records]))
    if len(place) > _NAME_LENGTH or target.include or target.exclude:
        name = f"{as_name(name)[:52]}-{digest_of([place, target.include, target.exclude])[:6]}"
    return as_name(name)


@dataclass(frozen=True)
class Training:
    """The version that was trained, how it did, and the version that is champion now."""

    model: ModelVersion
    assessment: Assessment
    champion: int


def train(
    dataset: str,
    *,
    split: tuple[int, int, int] | None = None,
    base_model: str | None = None,
    visible_only: bool = False,
    project: Path = HERE,
) -> Training:
    """Build the dataset, train, report and promote. Automatic retraining keeps to the options, if they work."""
    settings = load_settings(project)
    catalog.dataset_settings(dataset, settings)
    if base_model and Path(base_model).expanduser().is_dir():
        base_model = str(Path(base_model).expanduser().absolute())
    options = {"split": split, "base_model": base_model, "visible_only": visible_only}
    with command_lock("train", dataset):
        former = catalog.remembered_options(dataset)
        catalog.remember_dataset(dataset, settings, {name: value for name, value in options.items() if value})
        try:
            made = run_job("train", dataset, project)
        except Exception:
            catalog.remember_dataset(dataset, settings, former)
            raise
    model = registry.model_version(dataset, made["model"]["version"])
    assessment = model.assessment()
    assert assessment
    return Training(model, assessment, made["champion"]["version"])


def promote(dataset: str, version: int, *, project: Path = HERE) -> None:
    """Make any version champion."""
    catalog.dataset_settings(dataset, load_settings(project))
    registry.model_version(dataset, version)
    run_job("promote", dataset, project, {"champion": {"version": version}})
