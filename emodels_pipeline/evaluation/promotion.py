"""A trained version's way to being champion: its report, the verdict, and acting on that."""

from emodels_pipeline.evaluation.verdict import Verdict, judge
from emodels_pipeline.evaluation.versions import data_of, evaluate_test_split, report_on
from emodels_pipeline.models import registry
from emodels_pipeline.models.model import Model
from emodels_pipeline.models.registry import Assessment, ModelVersion
from emodels_pipeline.models.tracking import Tracker, discard_copy
from emodels_pipeline.store.locks import write_lock


def assess(model: ModelVersion, tracker: Tracker) -> Assessment:
    """Write a version's report, and keep its scores and the verdict, here and in MLflow."""
    with write_lock(registry.models_folder(model.dataset)), tracker.failing(model.run_id):
        data, champion = data_of(model), registry.find_champion(model.dataset)
        challenger = Model.load(tracker.fetch(model))
        facts = {"Pages": "test split"}
        if champion and champion.version != model.version:
            rival, seen = Model.load(champion.folder), data_of(champion).training_pages()
            verdict = judge(challenger, rival, (page for page in data.pages("validation") if page.page not in seen))
            evaluation = evaluate_test_split(challenger, data, rival, seen)
            facts["Against"] = f"version {champion.version}"
        else:
            reason = "It is the champion already." if champion else "Promoted, not compared: there was no champion."
            verdict, evaluation = Verdict(True, False, reason), evaluate_test_split(challenger, data)
        report_on(evaluation, model.report, model, facts, verdict)
        assessment = Assessment(
            rival=champion.version if champion else None,
            promote=verdict.promote,
            compared=verdict.compared,
            reason=verdict.reason,
            metrics=evaluation.metrics() | verdict.metrics,
        )
        tracker.log_assessment(model, assessment)
        model.save_assessment(assessment)
        return assessment


def settle(model: ModelVersion, tracker: Tracker) -> Assessment:
    """Promote a version if it is no worse than the champion, and close its MLflow run."""
    with write_lock(registry.models_folder(model.dataset)), tracker.failing(model.run_id):
        assessment = model.assessment()
        # Another run may have changed the champion since the report.
        if not assessment or registry.champions().get(model.dataset) not in (assessment.rival, model.version):
            assessment = assess(model, tracker)
        if assessment.promote:
            tracker.promote(model)
        elif registry.find_champion(model.dataset) != model:
            discard_copy(model)
        tracker.finish(model.run_id)
        registry.set_settled(model)
        return assessment
