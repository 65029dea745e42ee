"""`[datasets.NAME]`."""

from typing import Annotated

from pydantic import AfterValidator, Field

from emodels_pipeline.config.section import Section, SettingsPath, Texts

MULTILINGUAL_ENCODER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"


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
