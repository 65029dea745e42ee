"""A trained version's way to being champion: its report, the verdict, and acting on that."""

from collections.abc import Iterable

from emodels_pipeline.atomic import remove_folder
from emodels_pipeline.document import LabelledPage
from emodels_pipeline.models import registry
from emodels_pipeline.models.evaluation.evaluation import TEST_SPLIT
from emodels_pipeline.models.evaluation.marking import batches, mark
from emodels_pipeline.models.evaluation.scores import ScoreComparison, Scores
from emodels_pipeline.models.evaluation.versions import data_of, evaluate_test_split
from emodels_pipeline.models.model import Model
from emodels_pipeline.models.registry import Assessment, ModelVersion
from emodels_pipeline.models.tracking import Tracker
from emodels_pipeline.store.locks import write_lock
from emodels_pipeline.terminal import counted, track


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
    data, challenger = data_of(model), Model.load(registry.fetch(model, tracker))
    facts = {"Pages": TEST_SPLIT}
    if rival is None or rival == model.version:
        reason = "It is the champion already." if rival else "Promoted, not compared: there was no champion."
        verdict, evaluation = earlier or Assessment(reason=reason), evaluate_test_split(challenger, data)
    else:
        version = registry.model_version(model.dataset, rival)
        champion, seen = Model.load(registry.fetch(version, tracker)), data_of(version).training_pages()
        new_to_both = (page for page in data.pages("validation") if page.page not in seen)
        verdict = earlier or judge(challenger, champion, new_to_both)
        evaluation = evaluate_test_split(challenger, data, champion, seen)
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
