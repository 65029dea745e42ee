"""Reading targets. `project` is the folder that holds `emodels.toml`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from emodels_pipeline.config.names import as_name
from emodels_pipeline.config.section import describe_faults
from emodels_pipeline.config.settings import load_settings
from emodels_pipeline.config.targets import TargetSettings
from emodels_pipeline.crawling.urls import clean_url
from emodels_pipeline.errors import UsageError
from emodels_pipeline.models import registry
from emodels_pipeline.operations.launch import HERE, command_lock, run_job
from emodels_pipeline.store.extracted import Extraction, last_extraction
from emodels_pipeline.store.records import digest_of
from emodels_pipeline.store.targets import find_target, trying_target

_NAME_LENGTH = 36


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
        keys = {"url": url, "scope": "category", "max_pages": None, **options}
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
