"""The tables of `emodels.toml`, and reading it. Those about downloads are in `fetch`."""

import re
from collections.abc import Mapping
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, ValidationInfo, model_validator

from emodels_pipeline.config import section
from emodels_pipeline.config.fetch import CommonCrawlSettings, FetchSettings, RenderMode, SiteAccess, TopicSettings
from emodels_pipeline.config.section import Location, Locations, Name, Section, SettingsPath, Texts, WebAddress
from emodels_pipeline.errors import split_userinfo

SETTINGS_FILE = "emodels.toml"
MULTILINGUAL_ENCODER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"

_EXTRACTORS = ("model", "page_type", "wrapper", "fields", "schema_file")
_LOWER = BeforeValidator(lambda word: word.strip().lower() if isinstance(word, str) else word)


class Expectations(Section):
    """What a good crawl gives: so many items, each with a value for every `required` field."""

    min_items: int = Field(default=0, ge=0)
    required: Texts = []

    def misses(self, items: int, filled: Mapping[str, int]) -> list[str]:
        """Say how a crawl falls short. `filled` counts the items that have each field."""
        misses = [f"at least {self.min_items:,} items are expected, and it found {items:,}"] * (items < self.min_items)
        counts = {name.casefold(): count for name, count in filled.items()}
        for name in self.required:
            if items and name.casefold() not in counts:
                misses.append(f"no item has the required field {name}, only {', '.join(filled) or 'empty ones'}")
            elif missing := items - counts.get(name.casefold(), 0):
                misses.append(f"{name} is required, and is missing from {missing:,} of {items:,} items")
        return misses


class SourceSettings(Section):
    """Where pages come from and, if they carry no labels, what labels them."""

    spider: str | None = None
    files: Locations | None = None
    commoncrawl: CommonCrawlSettings | None = None
    topic: TopicSettings | None = None
    arguments: dict[str, str] = {}
    item_class: str | None = None
    schema_org: str | None = None
    routes: SettingsPath | None = None
    items: Location | None = None
    url_field: str = "url"
    exclude_fields: Texts = []
    expect: Expectations = Expectations()
    rescue: bool | SettingsPath = False
    schedule: str | None = None

    @model_validator(mode="after")
    def _check_kind(self) -> Self:
        if sum(kind is not None for kind in (self.spider, self.files, self.commoncrawl, self.topic)) != 1:
            raise ValueError("give exactly one of spider, files, commoncrawl, topic")
        if self.schema_org and self.routes:
            raise ValueError("give schema_org or routes, not both")
        if self.spider and (self.schema_org or self.routes):
            raise ValueError("a spider labels its own pages, so leave out schema_org and routes")
        if "expect" in self.model_fields_set and not self.spider:
            raise ValueError("expect is about a spider's items, so give spider or leave it out")
        if self.items and (self.files is None or self.schema_org or self.routes):
            raise ValueError("items labels the pages in files, so give files, and neither schema_org nor routes")
        return self


def _shares(shares: tuple[int, int, int]) -> tuple[int, int, int]:
    if sum(shares) != 100 or min(shares) < 0 or not shares[0]:
        raise ValueError("give percentages for train, validation and test that add up to 100, as in 70,10,20")
    return shares


class ModelSettings(Section):
    """How a model is trained."""

    base_model: str | None = None
    multilingual: bool | None = None
    encoder: str | None = None
    visible_only: bool = False
    base: str | None = None
    # Pydantic has a method named `schema`.
    schema_file: SettingsPath | None = Field(default=None, alias="schema")
    reader_steps: int | None = Field(default=None, ge=0)


class DatasetSettings(ModelSettings):
    """Which records a dataset holds, how it is split, and how its model is trained."""

    item_classes: Texts = []
    split: Annotated[tuple[int, int, int], AfterValidator(_shares)] = (70, 10, 20)
    schedule: str | None = None
    retrain_on_change: bool = True
    model_labels: bool = False


def _dataset_or_folder(model: str, info: ValidationInfo) -> str:
    return section.path_or_address(model, info) if "/" in model else section.checked_name(model)


def _patterns(patterns: list[str]) -> list[str]:
    for pattern in patterns:
        try:
            re.compile(pattern)
        except re.error as error:
            raise ValueError(f"{pattern!r} is not a regular expression: {error}") from error
    return patterns


class TargetSettings(SiteAccess):
    """A site with no spider, and what reads it."""

    url: WebAddress | None = None
    urls: SettingsPath | None = None
    model: Annotated[str, AfterValidator(_dataset_or_folder)] | None = None
    page_type: str | None = None
    wrapper: SettingsPath | None = None
    fields: Texts | None = None
    # Pydantic has a method of this name.
    schema_file: SettingsPath | None = Field(default=None, alias="schema")
    records: bool = False
    site: str | None = None
    scope: Annotated[Literal["host", "category"], _LOWER] = "host"
    max_pages: int | None = Field(default=None, gt=0)
    include: Annotated[Texts, AfterValidator(_patterns)] = []
    exclude: Annotated[Texts, AfterValidator(_patterns)] = []
    render: Annotated[RenderMode, _LOWER] = "never"
    key: str | None = None
    language: Annotated[str, _LOWER, Field(pattern=r"^[a-z]{2,3}([-_]\w+)*$")] | None = None
    output: Location | None = None
    columns: Texts = []
    variants: bool = False
    expect: Expectations = Expectations()
    schedule: str | None = None

    @model_validator(mode="before")
    @classmethod
    def _take_out_password(cls, data: object) -> object:
        """The `url` is shown and stored everywhere, so it must not keep its `user:password@`."""
        if not isinstance(data, dict) or not (key := next((key for key in data if key.lower() == "url"), None)):
            return data
        url, userinfo = split_userinfo(str(data[key]))
        return data | {key: url, "userinfo": userinfo} if userinfo else data

    @model_validator(mode="after")
    def _check_choices(self) -> Self:
        if (self.url is None) == (self.urls is None):
            raise ValueError("give either url, where a crawl starts, or urls, a file of pages to watch")
        if sum(getattr(self, name) is not None for name in _EXTRACTORS) > 1:
            raise ValueError("give at most one of model, page_type, wrapper, fields and schema")
        if self.urls and self.output and self.urls.resolve() == Path(self.output).resolve():
            raise ValueError("the output would replace the file of urls. Give it another name")
        return self

    @property
    def dataset(self) -> str | None:
        """The dataset whose champion reads the target, if one does."""
        return self.model if self.model and Path(self.model).name == self.model else None


def _amount_or_percentage(text: str) -> str:
    if not re.fullmatch(r"[0-9]+(\.[0-9]+)?%?", text := "".join(text.split())):
        raise ValueError('give a percentage or an amount, as in "5%" or 0.5')
    return text


class AlertSettings(Section):
    """Who is told of changes, drift and failed runs, and which changes of a field are worth telling."""

    webhook: WebAddress | None = None
    fields: Texts = []
    min_change: Annotated[str, AfterValidator(_amount_or_percentage)] = "0"


class WorkerQueue(StrEnum):
    WORK = "work"
    TRAINING = "training"


def _redis_address(url: str) -> str:
    scheme, _, address = url.strip().partition("://")
    if scheme.lower() not in ("redis", "rediss") or not address:
        raise ValueError("give the address of a Redis server, as in redis://host:6379/0")
    # Without this, Celery's broker would accept any certificate.
    if scheme.lower() == "rediss" and "ssl_cert_reqs=" not in address:
        address += f"{'&' if '?' in address else '?'}ssl_cert_reqs=required"
    return f"{scheme.lower()}://{address}"


class ClusterSettings(Section):
    """Runs steps on workers, which may be on several machines."""

    broker: Annotated[str, AfterValidator(_redis_address)]
    worker_timeout: int = Field(default=60, ge=4)

    @property
    def celery_options(self) -> dict[str, Any]:
        """A step stays with the broker until it is done, so that another worker gets it if its own is lost."""
        return {
            "task_default_queue": WorkerQueue.WORK.value,
            "task_acks_late": True,
            "task_reject_on_worker_lost": True,
            "worker_prefetch_multiplier": 1,
            "broker_connection_retry_on_startup": True,
            "broker_transport_options": {
                "visibility_timeout": self.worker_timeout,
                "unacked_mutex_expire": self.worker_timeout,
                "unacked_restore_interval": self.worker_timeout / 4,
                "unacked_restore_throttle": 1,
            },
        }


class Settings(Section):
    """The whole of `emodels.toml`."""

    scrapy_project: SettingsPath | None = None
    sources: dict[Name, SourceSettings] = {}
    datasets: dict[Name, DatasetSettings] = {}
    targets: dict[Name, TargetSettings] = {}
    fetch: FetchSettings = FetchSettings()
    alerts: AlertSettings = AlertSettings()
    cluster: ClusterSettings | None = None


def load_settings(folder: Path | None = None, only: str | None = None) -> Settings:
    """Read the settings in `folder`, by default the working one, or `only` one table. A missing file is empty."""
    path = (folder or Path()).absolute() / SETTINGS_FILE
    tables = section.read_toml(path) if path.exists() else {}
    chosen = {name: table for name, table in tables.items() if only in (None, name.lower())}
    return Settings.checked(chosen, f"{path}: ", path.parent)


def sources_near(folder: Path) -> dict[str, SourceSettings]:
    """Read the sources of the nearest `emodels.toml` in or above a folder. A fault in its other tables is no matter."""
    nearest = next((above for above in (folder, *folder.parents) if (above / SETTINGS_FILE).is_file()), folder)
    return load_settings(nearest, only="sources").sources
