"""What makes a spider label the pages that it scrapes: an add-on for any items, and a loader for exact spans."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from emodels_pipeline.scrapyutils.addon import Addon
    from emodels_pipeline.scrapyutils.loader import ExtractItemLoader
    from emodels_pipeline.scrapyutils.response import DEFAULT_SKIP_PREFIX, ExtractTextResponse
else:

    def __getattr__(name: str) -> object:
        """Import each on first use: the add-on runs in every crawl, and needs none of the others."""
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        module = {"Addon": "addon", "ExtractItemLoader": "loader"}.get(name, "response")
        return getattr(import_module(f"{__name__}.{module}"), name)


__all__ = ["DEFAULT_SKIP_PREFIX", "Addon", "ExtractItemLoader", "ExtractTextResponse"]
