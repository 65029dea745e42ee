"""What a crawl must not leave under `items/`: the fields that its source excludes, and passwords in URLs."""

import re
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from scrapy import Spider

from emodels_pipeline.config.sources import SourceSettings, sources_near

if TYPE_CHECKING:
    from emodels_pipeline.document import Value

_CREDENTIALS = re.compile(r"(?<=://)[^/\s?#@\"]*@")


def sources_of(spider: Spider | None) -> Iterator[tuple[str, SourceSettings]]:
    """Yield the sources that a crawl may be of: the one that `emodels crawl` names, else those that run its spider."""
    if spider and (given := spider.settings["EMODELS_SOURCE"]):
        yield given["name"], SourceSettings.model_validate(given["settings"])
        return
    names = spider and (spider.name, f"{type(spider).__module__}.{type(spider).__name__}")
    for name, source in sources_near(Path.cwd()).items():
        if source.spider and (not names or source.spider in names):
            yield name, source


def excluded_fields(spider: Spider | None) -> frozenset[str]:
    given = spider.settings.getlist("EMODELS_EXCLUDE_FIELDS") if spider else []
    return frozenset(given).union(*(source.exclude_fields for _, source in sources_of(spider)))


def storable(values: Mapping[str, "Value"], excluded: Collection[str], prefix: str = "") -> dict[str, "Value"]:
    """Return an item's values less those excluded. A dotted name, as `offer.cost`, reaches into objects and lists."""

    def kept(name: str, value: "Value") -> "Value":
        if isinstance(value, dict):
            return storable(value, excluded, f"{name}.")
        if isinstance(value, list):
            return [kept(name, part) for part in value]
        return value and without_credentials(value)

    return {key: kept(f"{prefix}{key}", value) for key, value in values.items() if f"{prefix}{key}" not in excluded}


def without_credentials(text: str) -> str:
    """Take `user:password@` out of each URL in a text."""
    return _CREDENTIALS.sub("", text) if "@" in text else text
