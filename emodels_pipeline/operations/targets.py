"""Reading targets. `project` is the folder that holds `emodels.toml`."""

from pathlib import Path

from emodels_pipeline.config.settings import load_settings
from emodels_pipeline.errors import unknown
from emodels_pipeline.models import registry
from emodels_pipeline.operations.launch import HERE, run_job
from emodels_pipeline.store.extracted import Extraction, last_extraction


def extract_target(target: str, *, repair: bool = False, project: Path = HERE) -> Extraction:
    """Crawl a target and store its items. A repair, which the daemon runs after drift, reads the last crawl again."""
    if target not in (targets := load_settings(project).targets):
        raise unknown("target", target, targets)
    run_job("extract", target, project, {"extracted_items": {"repair": repair}})
    extraction = last_extraction(target)
    assert extraction
    return extraction


def teach_wrappers(dataset: str, *, project: Path = HERE) -> int:
    """Have the champion check its targets' wrappers and learn those that are missing. Return how many are new."""
    registry.champion(dataset)
    return int(run_job("learn_wrappers", dataset, project)["site_wrappers"]["new_wrappers"])
