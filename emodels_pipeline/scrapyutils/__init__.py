"""What makes a spider label the pages that it scrapes: an add-on for any items, and a loader for exact spans."""

from importlib import import_module
from typing import TYPE_CHECKING

from emodels_pipeline.scrapyutils.addon import Addon

if TYPE_CHECKING:
    from emodels_pipeline.scrapyutils.loader import ExtractItemLoader
    from emodels_pipeline.scrapyutils.response import DEFAULT_SKIP_PREFIX, ExtractTextResponse
else:

    def __getattr__(name: str) -> object:
        """Import the rest on first use, since the add-on runs in every crawl and needs none of it."""
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{'loader' if name == 'ExtractItemLoader' else 'response'}"), name)


__all__ = ["DEFAULT_SKIP_PREFIX", "Addon", "ExtractItemLoader", "ExtractTextResponse"]
