"""One pass over labelled pages, and the report on it: one HTML file, with no script, that loads nothing."""

from collections import Counter, defaultdict
from collections.abc import Container, Iterable, Iterator, Mapping
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from emodels_pipeline.atomic import write_text
from emodels_pipeline.document import LabelledPage, Page
from emodels_pipeline.models.evaluation.marking import MarkedPage, batches, mark
from emodels_pipeline.models.evaluation.mistakes import WorstMistakes
from emodels_pipeline.models.evaluation.scores import Reliability, ScoreComparison, Scores
from emodels_pipeline.models.model import Model
from emodels_pipeline.models.registry import Assessment
from emodels_pipeline.models.tracking import metric_name
from emodels_pipeline.terminal import counted, track

PRECISIONS = (0.8, 0.9, 0.95, 0.99)
# The untuned tagger doubles the time, so it gets a sample of the pages.
UNTUNED_PAGES = 100
UNTUNED_PAGES_A_SITE = 5
# What `facts` has under "Pages", unless the pages were given in files.
TEST_SPLIT = "test split"

_TEMPLATES = Environment(
    loader=PackageLoader(__package__), autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
)
_TEMPLATES.filters.update(share="{:.3f}".format, counted=counted)


class Evaluation:
    """A model's results on labelled pages."""

    def __init__(self, model: Model, champion: Model | None = None) -> None:
        self._thresholds = thresholds = model.thresholds()
        self.scores = Scores(thresholds)
        self.sites: dict[str, Scores] = defaultdict(lambda: Scores(thresholds))
        # These share the guesses of `scores`.
        self.at_precision = {level: replace(self.scores, thresholds=model.thresholds(level)) for level in PRECISIONS}
        self.calibration = Reliability()
        self.mistakes = WorstMistakes()
        self.untuned = ScoreComparison(Scores(thresholds), Scores(None))
        self.champion = champion and ScoreComparison(Scores(thresholds), Scores(champion.thresholds()))
        self.failures: list[str] = []
        self.caveats: list[str] = []

    @property
    def pages(self) -> int:
        return self.scores.pages

    def metrics(self) -> dict[str, float]:
        """Return the figures under names that MLflow accepts."""
        metrics = {"pages": float(self.pages)}
        if self.pages:
            for measure in ("precision", "recall", "f1"):
                metrics[measure] = getattr(self.scores, measure)
                for name, counts in self.scores.fields.items():
                    metrics[metric_name(f"{measure}/{name}")] = getattr(counts, measure)
        for name, comparison in (("untuned", self.untuned), ("champion", self.champion)):
            if comparison and comparison.ours.pages:
                metrics[f"{name}_f1"] = comparison.theirs.f1
                metrics[f"f1_on_{name}_pages"] = comparison.ours.f1
        return metrics

    def add(self, marked: MarkedPage) -> None:
        self.scores.add(marked)
        self.sites[marked.parsed.labelled.page.site].add(marked)
        for answer in marked.answers:
            self.calibration.add(answer)
            self.mistakes.add(marked, answer, self._thresholds[answer.field])
        if marked.error is not None:
            self.failures.append(marked.error)

    def write(self, path: Path, title: str, facts: Mapping[str, object], verdict: Assessment | None = None) -> None:
        """`facts`, such as the versions of the model and the dataset, are listed under the title."""
        facts = {**facts, "Written": f"{datetime.now(UTC):%Y-%m-%d %H:%M} UTC"}
        template = _TEMPLATES.get_template("report.html")
        html = template.render(evaluation=self, title=title, facts=facts, verdict=verdict, test_split=TEST_SPLIT)
        # A label read from JSON can hold half of a surrogate pair.
        write_text(path, html.encode(errors="replace").decode())


def evaluate(
    model: Model,
    pages: Iterable[LabelledPage],
    *,
    champion: Model | None = None,
    champion_trained_on: Container[Page] = (),
    total: int | None = None,
) -> Evaluation:
    """Score a model, beside the untuned tagger and the champion. Neighbouring pages of one site vote."""
    evaluation = Evaluation(model, champion)
    fields = model.fields
    sampled: Counter[str] = Counter()
    sample_size = UNTUNED_PAGES if model.has_untuned_tagger else 0
    unknown_fields: set[str] = set()

    def scorable() -> Iterator[LabelledPage]:
        for labelled in track(pages, "Evaluating", total):
            unknown_fields.update(labelled.labels.keys() - fields.keys())
            if labelled.labels.keys() & fields.keys():
                yield labelled

    for parsed_pages in batches(scorable()):
        marked_pages, sample = mark(model, parsed_pages, fields), []
        for marked in marked_pages:
            evaluation.add(marked)
            site = marked.parsed.labelled.page.site
            if sampled[site] < UNTUNED_PAGES_A_SITE and sampled.total() < sample_size:
                sampled[site] += 1
                sample.append(marked)
        evaluation.untuned.add(sample, mark(model, [marked.parsed for marked in sample], fields, "untuned-alone"))
        if champion and evaluation.champion:
            unseen = [marked for marked in marked_pages if marked.parsed.labelled.page not in champion_trained_on]
            evaluation.champion.add(unseen, mark(champion, [marked.parsed for marked in unseen], fields))
    if unknown_fields:
        names = ", ".join(sorted(unknown_fields))
        evaluation.caveats.append(f"Not scored, since the model has no such field: {names}.")
    return evaluation
