"""Evaluating registered models, on their test split or on other labelled pages, and acting on the verdict."""

from collections.abc import Container, Iterable, Iterator, Sequence
from datetime import UTC, datetime
from pathlib import Path

from emodels_pipeline.atomic import remove_folder
from emodels_pipeline.config.fetch import FetchSettings
from emodels_pipeline.document import LabelledPage, Page
from emodels_pipeline.errors import EmodelsError
from emodels_pipeline.models import registry
from emodels_pipeline.models.evaluation.evaluation import TEST_SPLIT, Evaluation, evaluate
from emodels_pipeline.models.evaluation.marking import batches, mark
from emodels_pipeline.models.evaluation.scores import ScoreComparison, Scores
from emodels_pipeline.models.model import Model
from emodels_pipeline.models.registry import Assessment, ModelVersion
from emodels_pipeline.models.tracking import Tracker
from emodels_pipeline.sources import Failure, read_labelled
from emodels_pipeline.store.datasets import DatasetVersion
from emodels_pipeline.store.item_files import is_item_file, read_item_file
from emodels_pipeline.store.locks import write_lock
from emodels_pipeline.terminal import counted, track

KNOWN_SITES_ONLY = (
    "These figures hold for known sites only: the model trained on other pages of the same sites. "
    "Expect less on a new site, and add more sites to measure that."
)


def assess(model: ModelVersion, tracker: Tracker) -> Assessment:
    """Write a version's report, and keep its scores and the verdict, here and in MLflow.

    Once a verdict has been acted on, it stands: the report is written again against the champion of that time.
    """
    with write_lock(registry.models_folder(model.dataset)):
        earlier = model.assessment() if registry.is_settled(model) else None
        rival = earlier.rival if earlier else registry.champions().get(model.dataset)
        registered = registry.publish(model, tracker)
        with tracker.failing(registered.run_id):
            assessment = _report(model, rival, earlier, tracker)
            tracker.log(registered.run_id, assessment.metrics)
            tracker.client.log_artifact(registered.run_id, str(model.report))
            for name, text in {"verdict": assessment.reason, "compared": str(assessment.compared).lower()}.items():
                tracker.client.set_model_version_tag(model.dataset, str(registered.version), name, text)
            model.save_assessment(assessment)
        return assessment


def _report(model: ModelVersion, rival: int | None, earlier: Assessment | None, tracker: Tracker) -> Assessment:
    data, challenger = _data_of(model), Model.load(registry.fetch(model, tracker))
    facts = {"Pages": TEST_SPLIT}
    if rival is None or rival == model.version:
        reason = "It is the champion already." if rival else "Promoted, not compared: there was no champion."
        verdict, evaluation = earlier or Assessment(reason=reason), _evaluate_test_split(challenger, data)
    else:
        version = registry.model_version(model.dataset, rival)
        champion, seen = Model.load(registry.fetch(version, tracker)), _data_of(version).training_pages()
        new_to_both = (page for page in data.pages("validation") if page.page not in seen)
        verdict = earlier or judge(challenger, champion, new_to_both)
        evaluation = _evaluate_test_split(challenger, data, champion, seen)
        facts["Against"] = f"version {rival}"
    if challenger.tagger_dropped:
        evaluation.caveats.append("A tagger was trained, but did not help on the validation pages, so this has none.")
    evaluation.write(model.report, model.title, facts | model.facts, verdict)
    return verdict.model_copy(update={"rival": rival, "metrics": verdict.metrics | evaluation.metrics()})


def judge(challenger: Model, champion: Model, pages: Iterable[LabelledPage]) -> Assessment:
    """Promote the challenger unless its mean F1 is lower. Give pages that neither trained on, ordered by site.

    The fields of both models count, so a challenger gains by a field that it has learned and loses by one forgotten.
    """
    fields = {**champion.fields, **challenger.fields}
    scores = ScoreComparison(Scores(challenger.thresholds()), Scores(champion.thresholds()))
    labelled = (page for page in track(pages, "Comparing with the champion") if page.labels.keys() & fields.keys())
    for cases in batches(labelled):
        scores.add(mark(challenger, cases, fields), mark(champion, cases, fields))
    if not scores.ours.pages:
        return Assessment(reason="Promoted, not compared: no validation page is new to both models.")
    ours, theirs = scores.ours.f1, scores.theirs.f1
    reason = (
        f"{'Promoted' if ours >= theirs else 'Not promoted'}: mean F1 {ours:.3f} against the champion's {theirs:.3f},"
        f" on {counted(scores.ours.pages, 'validation page')} that neither trained on."
    )
    metrics = {"validation_f1": ours, "champion_validation_f1": theirs}
    return Assessment(promote=ours >= theirs, compared=True, reason=reason, metrics=metrics)


def settle(model: ModelVersion, tracker: Tracker) -> None:
    """Promote a version if it is no worse than the champion, and close its MLflow run.

    That is done once, so that a later rollback stands.
    """
    with write_lock(registry.models_folder(model.dataset)):
        registry.follow_alias(model.dataset, tracker)
        if registry.is_settled(model):
            return
        assessment = model.assessment()
        # Another run may have changed the champion since the report.
        if not assessment or registry.champions().get(model.dataset) not in (assessment.rival, model.version):
            assessment = assess(model, tracker)
        run_id = registry.publish(model, tracker).run_id
        with tracker.failing(run_id):
            if assessment.promote:
                registry.promote(model, tracker)
            elif registry.find_champion(model.dataset) != model:
                remove_folder(model.folder)
        tracker.finish(run_id)
        registry.set_settled(model)


def evaluate_champion(
    dataset: str, inputs: Sequence[str], fetch: FetchSettings, report: Path | None = None
) -> tuple[Evaluation, Path]:
    """Report on labelled files or, with none, on the test split of the dataset version that the champion learned."""
    champion = registry.champion(dataset)
    data = _data_of(champion)
    if inputs:
        evaluation = _evaluate_files(champion, inputs, fetch)
    elif data.counts["test"]:
        evaluation = _evaluate_test_split(Model.load(champion.folder), data)
    else:
        raise EmodelsError(f"The dataset {dataset} has no test pages. Name a file of labelled pages to evaluate on.")
    report = report or champion.report.with_stem(f"{champion.report.stem}-{datetime.now(UTC):%Y%m%d-%H%M%S}")
    evaluation.write(report, champion.title, {"Pages": ", ".join(inputs) or TEST_SPLIT} | champion.facts)
    return evaluation, report


def _evaluate_test_split(
    model: Model, data: DatasetVersion, champion: Model | None = None, seen: Container[Page] = ()
) -> Evaluation:
    pages = data.pages("test")
    evaluation = evaluate(model, pages, champion=champion, champion_trained_on=seen, total=len(pages))
    if data.known_sites_only:
        evaluation.caveats.append(KNOWN_SITES_ONLY)
    return evaluation


def _evaluate_files(version: ModelVersion, inputs: Sequence[str], fetch: FetchSettings) -> Evaluation:
    files = [_read(name, fetch) for name in inputs]
    model, data = Model.load(version.folder), _data_of(version)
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


def _data_of(version: ModelVersion) -> DatasetVersion:
    return DatasetVersion.load(version.dataset, version.dataset_version)
