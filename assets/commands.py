"""The functions that materialize assets. `project` is the folder that holds `emodels.toml`."""

import textwrap
from collections import ChainMap, defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import partial
from multiprocessing.pool import ThreadPool
from pathlib import Path
from typing import Any, NamedTuple

from emodels_pipeline.assets.launch import run_job
from emodels_pipeline.config.environment import repository
from emodels_pipeline.config.section import as_name, checked_name
from emodels_pipeline.config.settings import SETTINGS_FILE, Settings, SourceSettings, TargetSettings, load_settings
from emodels_pipeline.crawling.sources import scrapy_folder
from emodels_pipeline.crawling.urls import clean_url
from emodels_pipeline.document.page import site_of
from emodels_pipeline.errors import EmodelsError, UsageError, disk_fault
from emodels_pipeline.models import registry
from emodels_pipeline.sources.files import as_path
from emodels_pipeline.sources.inputs import expand_inputs, refuse_password
from emodels_pipeline.sources.rows import is_url
from emodels_pipeline.spiders.runner import project_spiders
from emodels_pipeline.store import catalog
from emodels_pipeline.store.extracted import Extraction, extractions
from emodels_pipeline.store.landing import source_for_spider
from emodels_pipeline.store.locks import write_lock
from emodels_pipeline.store.records import digest_of
from emodels_pipeline.store.targets import find_target, trying_target
from emodels_pipeline.terminal import counted, printable, say

__all__ = ["crawl", "extract_target", "import_files", "promote", "teach_wrappers", "train"]

# Training takes a few dozen pages of a site, so a first look at all spiders need not wait for whole crawls.
PAGES_PER_SPIDER = 200
SITES_AT_ONCE = 4

_NAME_LENGTH = 36


@dataclass(frozen=True)
class Outcome:
    """What a command says of the source or the target `name`. It exits with status 3 if that `is_faulty`."""

    name: str
    summary: str
    is_faulty: bool

    def __str__(self) -> str:
        return self.summary


@dataclass(frozen=True)
class Ingestion(Outcome):
    """What a crawl or an import read. Of its `records`, only the `new` ones were not stored before."""

    records: int
    new: int
    failed: int
    unlabelled: int


class Training(NamedTuple):
    """The version that was trained, how it did, and the version that is champion now."""

    model: registry.ModelVersion
    assessment: registry.Assessment
    champion: int


def crawl(
    spider: str,
    arguments: Mapping[str, str] = {},
    *,
    settings: Mapping[str, str] = {},
    max_pages: int | None = None,
    project: Path = Path(),
) -> Ingestion:
    """Fetch and ingest a source of any kind, or a spider of the Scrapy project that is not among the sources.

    `settings` override the Scrapy project's, and `max_pages` ends a spider's crawl after that many responses.
    """
    known = load_settings(project)
    name = spider if spider in known.sources else source_for_spider(spider, known)
    config = {"crawled_items": {"spider": spider, "max_pages": max_pages}}
    return _ingest(name, project, config, {"arguments": {**arguments}, "settings": {**settings}})


def _ingest(name: str, project: Path, *options: Mapping[str, Any]) -> Ingestion:
    made, is_faulty = run_job("crawl", name, project, *options)
    facts = made["extraction_records"]
    if learned := textwrap.dedent(facts["learned"]):
        say(learned)
    records, new = facts["records"], facts["new_records"]
    failed = facts["failed"] + made["crawled_items"].get("failed", 0)
    unaligned, unlabelled, forgotten = facts["unaligned_values"], facts["unlabelled_pages"], facts["forgotten_records"]
    sentences = {
        f"Source {name}: {counted(records, 'record')}, {new:,} new.": True,
        f"Not in the visible text: {counted(unaligned, 'value')}.": unaligned,
        f"Without labels: {counted(unlabelled, 'page')}.": unlabelled,
        f"Failed: {counted(failed, 'page')}.": failed,
        f"Left out until `emodels forget {name} --undo`: {forgotten:,}.": forgotten,
    }
    summary = " ".join(sentence for sentence, applies in sentences.items() if applies)
    return Ingestion(name, summary, is_faulty or failed > 0, records, new, failed, unlabelled)


def crawl_all(arguments: Mapping[str, str], settings: Mapping[str, str], max_pages: int | None) -> Outcome:
    """Crawl the sources that have a spider, and the project's other spiders. Only if all fail is it an error."""
    known = load_settings()
    sources = {name: source.spider for name, source in known.sources.items() if source.spider}
    folder = scrapy_folder(known, Path())
    names = [*sources, *(name for name in project_spiders(folder) if name not in {*sources, *sources.values()})]
    if not names:
        raise UsageError(f"There are no spiders in {folder.absolute()}. Set scrapy_project to scrapy.cfg's folder.")
    if max_pages is None and "CLOSESPIDER_PAGECOUNT" not in settings:
        max_pages = PAGES_PER_SPIDER
    crawl_one = partial(crawl, arguments=arguments, settings=settings, max_pages=max_pages)
    return _summed_up("Source", _each(crawl_one, names).values())


def _each(crawl_one: Callable[[str], Outcome], names: Iterable[str]) -> dict[str, Outcome | EmodelsError]:
    results: dict[str, Outcome | EmodelsError] = {}
    for name in names:
        try:
            results[name] = crawl_one(name)
        except (EmodelsError, OSError) as error:
            results[name] = EmodelsError(f"{name}: failed. {disk_fault(error) or error}")
    return results


def _summed_up(kind: str, results: Collection[Outcome | EmodelsError]) -> Outcome:
    summary = printable("\n".join(str(one) if isinstance(one, Outcome) else f"{kind} {one}" for one in results))
    if not any(isinstance(one, Outcome) for one in results):
        raise EmodelsError(f"Every crawl failed.\n{summary}")
    return Outcome("", summary, any(isinstance(one, EmodelsError) or one.is_faulty for one in results))


def _command_lock(command: str, name: str) -> AbstractContextManager[None]:
    """Keep a command's options until its run has used them. Its steps, which may run elsewhere, take other locks."""
    return write_lock(repository() / "locks" / command / name)


def import_files(
    inputs: Sequence[str | Path],
    dataset: str,
    *,
    schema_org: str | None = None,
    source: str | None = None,
    items: str | Path | None = None,
    url_field: str = "url",
    project: Path = Path(),
) -> Ingestion:
    """Ingest labelled pages or e-models' files as one source, named after its file unless `source` is given.

    With `items`, a spider's feed labels the pages: each item the one whose URL is in its field `url_field`.
    """
    settings = load_settings(project)
    refuse_password(str(items), "Download the feed first")
    feed = _absolute(items) if items else None
    if feed and not as_path(feed).is_file():
        raise UsageError(f"There is no file {items}. Give --items a feed in JSON Lines, JSON or CSV.")
    if feed and schema_org:
        raise UsageError("Give --items or --schema-org, not both.")
    if url_field != "url" and not feed:
        raise UsageError("--url-field names a field of a feed, so give that with --items.")
    files = expand_inputs(map(_absolute, inputs))
    try:
        checked_name(dataset)
        name = checked_name(source) if source else _import_name([feed] if feed else files, dataset, settings)
        given = SourceSettings(files=files, item_class=dataset, schema_org=schema_org, items=feed, url_field=url_field)
    except ValueError as error:
        raise UsageError(f"{error}.") from error
    if name in settings.sources:
        raise UsageError(f"emodels.toml has a source {name} already. Give this one another name with --source.")
    with _command_lock("import", name):
        catalog.remember_source(name, given)
        ingestion = _ingest(name, project)
    if ingestion.records:
        return ingestion
    if ingestion.unlabelled:
        advice = f"No page has {schema_org} markup." if schema_org else "Give the pages `labels`, or use --schema-org."
    elif ingestion.failed:
        advice = "No page could be read."
    else:
        advice = "It has no pages, or they were erased or pruned before. To store those again, give another --source."
    raise EmodelsError(f"Nothing was imported. {advice}")


def _absolute(name: str | Path) -> str:
    return str(name) if "://" in str(name) else str(Path(name).expanduser().absolute())


def _import_name(files: Sequence[str], dataset: str, settings: Settings) -> str:
    """Return a single file's stem, or else the dataset's name, unless another kind of source has that name."""
    stem = as_name(Path(files[0]).name.partition(".")[0]) if len(files) == 1 and not is_url(files[0]) else dataset
    other = catalog.find_source(stem, settings)
    is_free = other is None and stem not in catalog.source_names(settings)
    is_ours = other is not None and other.item_class == dataset and stem not in settings.sources
    return stem if is_free or is_ours else as_name(f"{dataset}-{stem}")


def extract_target(target: str, *, repair: bool = False, project: Path = Path()) -> Extraction:
    """Crawl a target and store its items. A repair, which the daemon runs after drift, reads its pages again."""
    run_target(target, repair=repair, project=project)
    return extractions(target)[-1]


def run_target(name: str, withheld: Mapping[str, Any] = {}, *, project: Path = Path(), **switches: bool) -> Outcome:
    """`withheld` has keys of the target, as JSON, that are stored nowhere. `switches` are `ExtractOptions`."""
    find_target(name, load_settings(project))
    made, is_faulty = run_job("extract", name, project, {"extracted_items": switches}, withheld)
    return Outcome(name, made["extracted_items"]["report"], is_faulty or made["extracted_items"]["failed"] > 0)


def crawl_targets() -> Outcome:
    """Crawl every target in the settings. Those of one site take turns. Only if all fail is it an error."""
    if not (targets := load_settings().targets):
        raise UsageError(f"There is no [targets.NAME] in {Path.cwd() / SETTINGS_FILE}.")
    by_site = defaultdict(list)
    for name, target in targets.items():
        by_site[site_of(target.url or "")].append(name)
    # Unlike an executor's, this pool's threads do not keep the process alive after Ctrl-C.
    with ThreadPool(SITES_AT_ONCE) as pool:
        results = ChainMap(*pool.map(partial(_each, run_target), by_site.values(), chunksize=1))
    return _summed_up("Target", [results[name] for name in targets])


def crawl_site(url: str, options: Mapping[str, Any], *, project: Path = Path(), **switches: bool) -> Outcome:
    """Crawl a site as a target with these keys. The same URL and kind of item make the same target each time."""
    target = TargetSettings.checked({"url": url, "scope": "category", **options}, folder=Path.cwd())
    name = _name(target)
    if name in load_settings(project).targets:
        raise UsageError(f"emodels.toml has a target {name} already. Run `emodels crawl {name}`, or rename it.")
    with _command_lock("crawl", name), trying_target(name, target):
        return run_target(name, target.secrets, project=project, **switches)


def teach_wrappers(dataset: str, *, project: Path = Path()) -> int:
    """Have the champion check its targets' wrappers and learn those that are missing. Return how many are new."""
    registry.champion(dataset)
    return int(run_job("learn_wrappers", dataset, project)[0]["site_wrappers"]["new_wrappers"])


def _name(target: TargetSettings) -> str:
    """Return a name such as `shop.example-product`. A digest stands for whatever else picks the items."""
    url = clean_url(target.url or "")
    if url is None:
        raise UsageError(f"{target.url!r} is not a URL. Write it as https://host/path.")
    place = url.partition("://")[2].rpartition("@")[2].rstrip("/")
    parts = as_name(place)[:_NAME_LENGTH], target.page_type, "records" * target.records, target.language
    name = "-".join(filter(None, parts))
    if len(place) > _NAME_LENGTH or target.include or target.exclude:
        name = f"{as_name(name)[:52]}-{digest_of([place, target.include, target.exclude])[:6]}"
    return as_name(name)


def train(
    dataset: str,
    *,
    split: tuple[int, int, int] | None = None,
    base_model: str | None = None,
    visible_only: bool = False,
    project: Path = Path(),
) -> Training:
    """Build the dataset, train, report and promote. Automatic retraining keeps to the options, if they work."""
    settings = load_settings(project)
    catalog.dataset_settings(dataset, settings)
    if base_model and Path(base_model).expanduser().is_dir():
        base_model = str(Path(base_model).expanduser().absolute())
    options = {"split": split, "base_model": base_model, "visible_only": visible_only}
    with _command_lock("train", dataset):
        former = catalog.remembered_options(dataset)
        catalog.remember_dataset(dataset, settings, {name: value for name, value in options.items() if value})
        try:
            made, _ = run_job("train", dataset, project)
        except Exception:
            catalog.remember_dataset(dataset, settings, former)
            raise
    model = registry.model_version(dataset, made["model"]["version"])
    assessment = model.assessment()
    assert assessment
    return Training(model, assessment, made["champion"]["version"])


def promote(dataset: str, version: int, *, project: Path = Path()) -> None:
    """Make any version champion."""
    catalog.dataset_settings(dataset, load_settings(project))
    registry.model_version(dataset, version)
    run_job("promote", dataset, project, {"champion": {"version": version}})
