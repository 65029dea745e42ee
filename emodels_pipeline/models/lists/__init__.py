"""Lists: a page's main list as records, and its next page."""

from emodels_pipeline.models.lists.model import ListModel, next_page

__all__ = ["ListModel", "next_page"]
