"""The public names of the functions that materialize assets."""

from emodels_pipeline.operations.sources import crawl, import_files
from emodels_pipeline.operations.targets import extract_target, teach_wrappers
from emodels_pipeline.operations.training import promote, train

__all__ = ["crawl", "extract_target", "import_files", "promote", "teach_wrappers", "train"]
