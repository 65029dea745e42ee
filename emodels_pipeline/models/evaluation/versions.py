"""Evaluating registered models: on their test split, or on other labelled pages."""

from collections.abc import Container, Iterator, Sequence
from datetime import UTC, datetime
from pathlib import Path

from emodels_pipeline.config.fetch import FetchSettings
from emodels_pipeline.document import LabelledPage, Page
from emodels_pipeline.errors import EmodelsError
from emodels_pipeline.models import registry
from emodels_pipeline.models.evaluation.evaluation import TEST_SPLIT, Evaluation, evaluate
from emodels_pipeline.models.model import Model
from emodels_pipeline.models.registry import ModelVersion
from emodels_pipeline.sources import Failure, read_labelled
from emodels_pipeline.store.datasets import DatasetVersion
from emodels_pipeline.store.item_files import is_item_file, read_item_file

KNOWN_SITES_ONLY = (
    "These figures hold for known sites only: the model trained on other pages of the same sites. "
    "Expect less on a new site, and add more sites to measure that."
)


def evaluate_champion(
    dataset: str, inputs: Sequence[str], fetch: FetchSettings, report: Path | None = None
) -> tuple[Evaluation, Path]:
    """Report on labelled files or, with none, on the test split of the dataset version that the champion learned."""
    champion = registry.champion(dataset)
    data = data_of(champion)
    if inputs:
        evaluation = _evaluate_files(champion, inputs, fetch)
    elif data.counts["test"]:
        evaluation = evaluate_test_split(Model.load(champion.folder), data)
    else:
        raise EmodelsError(f"The dataset {dataset} has no test pages. Name a file of labelled pages to evaluate on.")
    report = report or champion.report.with_stem(f"{champion.report.stem}-{datetime.now(UTC):%Y%m%d-%H%M%S}")
    evaluation.write(report, champion.title, {"Pages": ", ".join(inputs) or TEST_SPLIT} | champion.facts)
    return evaluation, report


def evaluate_test_split(
    model: Model, data: DatasetVersion, champion: Model | None = None, seen: Container[Page] = ()
) -> Evaluation:
    pages = data.pages("test")
    evaluation = evaluate(model, pages, champion=champion, champion_trained_on=seen, total=len(pages))
    if data.known_sites_only:
        evaluation.caveats.append(KNOWN_SITES_ONLY)
    return evaluation


def _evaluate_files(version: ModelVersion, inputs: Sequence[str], fetch: FetchSettings) -> Evaluation:
    files = [_read(name, fetch) for name in inputs]
    model, data = Model.load(version.folder), data_of(version)
    seen_pages, seen_sites = data.training_pages(), data.distinct("train", "site")
    fields = {name.casefold(): name for name in model.fields}
    failures, trained_on = [], 0

    def pages() -> Iterator[LabelledPage]:
        nonlocal trained_on
        for entry in (entry for file in files for entry in file):
            if isinstance(entry, Failure):
                failures.append(entry.message)
                continue
            labels = {
                name if name in model.fields else fields.get(name.casefold(), name): label
                for name, label in entry.labels.items()
            }
            trained_on += entry.page in seen_pages and not labels.keys().isdisjoint(model.fields)
            yield LabelledPage(entry.page, labels)

    evaluation = evaluate(model, pages())
    evaluation.failures += failures
    if not evaluation.pages:
        cause = failures[0] if failures else f"Give `labels` for some of its fields: {', '.join(model.fields)}."
        raise EmodelsError(f"{', '.join(inputs)} has no page to score the model {version.dataset} on. {cause}")
    if trained_on:
        evaluation.caveats.append(f"The model trained on {trained_on:,} of these pages, so the figures flatter it.")
    elif evaluation.sites.keys() <= seen_sites:
        evaluation.caveats.append(KNOWN_SITES_ONLY)
    return evaluation


def _read(name: str, fetch: FetchSettings) -> Iterator[LabelledPage | Failure]:
    if Path(name).is_file() and is_item_file(Path(name)):
        return (item if isinstance(item, Failure) else item.labelled for item in read_item_file(Path(name)))
    return read_labelled([name], fetch)


def data_of(version: ModelVersion) -> DatasetVersion:
    return DatasetVersion.load(version.dataset, version.dataset_version)
