"""Whether a challenger replaces the champion."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from emodels_pipeline.document import LabelledPage
from emodels_pipeline.models.evaluation.marking import batches, mark
from emodels_pipeline.models.evaluation.scores import ScoreComparison, Scores
from emodels_pipeline.models.model import Model
from emodels_pipeline.terminal import counted, track


@dataclass(frozen=True)
class Verdict:
    """The decision, a sentence that gives its reason, and the figures that go to MLflow."""

    promote: bool
    compared: bool
    reason: str
    metrics: dict[str, float] = field(default_factory=dict)


def judge(challenger: Model, champion: Model, pages: Iterable[LabelledPage]) -> Verdict:
    """Promote the challenger unless its mean F1 is lower. Give pages that neither trained on, ordered by site.

    The fields of both models count, so a challenger gains by a field that it has learned and loses by one forgotten.
    """
    fields = {**champion.fields, **challenger.fields}
    scores = ScoreComparison(Scores(challenger.thresholds()), Scores(champion.thresholds()))
    labelled = (page for page in track(pages, "Comparing with the champion") if page.labels.keys() & fields.keys())
    for cases in batches(labelled):
        scores.add(mark(challenger, cases, fields), mark(champion, cases, fields))
    if not scores.pages:
        return Verdict(True, False, "Promoted, not compared: no validation page is new to both models.")
    ours, theirs = scores.ours.f1, scores.theirs.f1
    promote = ours >= theirs
    reason = (
        f"{'Promoted' if promote else 'Not promoted'}: mean F1 {ours:.3f} against the champion's {theirs:.3f},"
        f" on {counted(scores.pages, 'validation page')} that neither trained on."
    )
    return Verdict(promote, True, reason, {"validation_f1": ours, "champion_validation_f1": theirs})
