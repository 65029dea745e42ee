"""Finding the lines that are a page's main text."""

from emodels_pipeline.models.main_text.model import MainTextModel, shipped_main_text

__all__ = ["MainTextModel", "shipped_main_text"]
