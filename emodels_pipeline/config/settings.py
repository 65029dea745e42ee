"""The whole of `emodels.toml`."""

from pathlib import Path
from typing import Annotated
from urllib.parse import urlsplit

from pydantic import (
    AfterValidator,
    ValidationError,
)

from emodels_pipeline.config.cluster import ClusterSettings
from emodels_pipeline.config.datasets import DatasetSettings
from emodels_pipeline.config.fetch import (
    FetchSettings,
)
from emodels_pipeline.config.names import Name
from emodels_pipeline.config.section import Section, SettingsPath, describe_faults, read_toml
from emodels_pipeline.config.sources import SourceSettings
from emodels_pipeline.config.targets import TargetSettings
from emodels_pipeline.errors import UsageError

SETTINGS_FILE = "emodels.toml"


def _webhook_address(url: str) -> str:
    parts = urlsplit(url.strip())
    if parts.scheme not in ("http", "https") or not parts.hostname:
        raise ValueError("give an address that starts with http:// or https://")
    return url.strip()


class AlertSettings(Section):
    """Who is told of changes, drift and failed runs."""

    webhook: Annotated[str, AfterValidator(_webhook_address)] | None = None


class Settings(Section):
    """The whole of `emodels.toml`."""

    scrapy_project: SettingsPath | None = None
    sources: dict[Name, SourceSettings] = {}
    datasets: dict[Name, DatasetSettings] = {}
    targets: dict[Name, TargetSettings] = {}
    fetch: FetchSettings = FetchSettings()
    alerts: AlertSettings = AlertSettings()
    cluster: ClusterSettings | None = None


def load_settings(folder: Path | None = None) -> Settings:
    """Read the settings in `folder`, by default the working one. With no file, every setting has its default."""
    path = (folder or Path()).absolute() / SETTINGS_FILE
    if not path.exists():
        return Settings()
    try:
        return Settings.model_validate(read_toml(path), context=path.parent)
    except ValidationError as error:
        raise UsageError(f"{path}: {describe_faults(error)}") from error
