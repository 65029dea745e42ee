"""The whole of `emodels.toml`."""

import re
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, ValidationError

from emodels_pipeline.config.cluster import ClusterSettings
from emodels_pipeline.config.datasets import DatasetSettings
from emodels_pipeline.config.fetch import FetchSettings
from emodels_pipeline.config.names import Name
from emodels_pipeline.config.section import Section, SettingsPath, Texts, WebAddress, describe_faults, read_toml
from emodels_pipeline.config.sources import SourceSettings
from emodels_pipeline.config.targets import TargetSettings
from emodels_pipeline.errors import UsageError

SETTINGS_FILE = "emodels.toml"


def _amount_or_percentage(text: str) -> str:
    if not re.fullmatch(r"[0-9]+(\.[0-9]+)?%?", text := "".join(text.split())):
        raise ValueError('give a percentage or an amount, as in "5%" or 0.5')
    return text


class AlertSettings(Section):
    """Who is told of changes, drift and failed runs, and which changes of a field are worth telling."""

    webhook: WebAddress | None = None
    fields: Texts = []
    min_change: Annotated[str, AfterValidator(_amount_or_percentage)] = "0"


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
