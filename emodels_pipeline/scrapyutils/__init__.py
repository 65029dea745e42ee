"""What makes a spider label the pages that it scrapes: an add-on for any items, and a loader for exact spans."""

from emodels_pipeline.scrapyutils.addon import Addon
from emodels_pipeline.scrapyutils.loader import ExtractItemLoader
from emodels_pipeline.scrapyutils.response import DEFAULT_SKIP_PREFIX, ExtractTextResponse

__all__ = ["DEFAULT_SKIP_PREFIX", "Addon", "ExtractItemLoader", "ExtractTextResponse"]
