"""Training a model on labelled pages: its fields, the ranker, the roles' weights, the tagger, and the confidences."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from emodels_pipeline.config.settings import ModelSettings
from emodels_pipeline.document import LabelledPage
from emodels_pipeline.errors import EmodelsError
from emodels_pipeline.models.calibration import HeldOutValue
from emodels_pipeline.models.engine import Engine
from emodels_pipeline.models.examples import PageExample, Ranked, by_site
from emodels_pipeline.models.features.tokens import load_tokens
from emodels_pipeline.models.lists.labels import records_in
from emodels_pipeline.models.lists.training import train_list_model
from emodels_pipeline.models.options import offered
from emodels_pipeline.models.preparation import prepare, read_examples, starting_models
from emodels_pipeline.models.ranking.shortlisting import Shortlister
from emodels_pipeline.models.ranking.training import Log, train_ranker
from emodels_pipeline.models.sampling import TrainingSample
from emodels_pipeline.models.storage import StoredField, StoredModel
from emodels_pipeline.models.weighing import CuedChoice, fit_weights, with_cues

MIN_PAGES = 3
MAX_VALIDATION_PAGES = 300


def train_model(
    train: Iterable[LabelledPage],
    validation: Iterable[LabelledPage],
    settings: ModelSettings,
    folder: Path,
    log: Log | None = None,
    checkpoints: Path | None = None,
) -> dict[str, str | int | float]:
    """Write a model to a folder, and return its parameters. Given the same `checkpoints`, a cut run resumes."""
    log = log or (lambda name, value, step: None)
    sample = TrainingSample(train)
    _require_pages(len(sample), "labelled pages")
    if any(map(records_in, sample.labels)):
        return train_list_model(sample, validation, folder)
    encoder, start = starting_models(settings, sample)
    tuner = None
    if start:
        from emodels_pipeline.models.tagging.tuning import Tuner

        # A base model that cannot be had should fail before the ranker's minutes, not after them.
        tuner = Tuner(start, settings.reader_steps, log, checkpoints)

    stored, examples = prepare(sample, settings, encoder)
    _require_pages(sum(map(_shows_a_label, examples)), "pages that show their labels")
    stored, left_out = _with_ranker(stored, examples, log)
    checked = _ranked(stored, read_examples(TrainingSample(validation, MAX_VALIDATION_PAGES), stored, bool(tuner)))
    stored = _with_weights(stored, left_out)
    left_out, checked = _weighed(stored, left_out), _weighed(stored, checked)
    parameters: dict[str, str | int | float] = {"reader_steps": 0}
    if tuner:
        stored, checked, parameters = tuner.add_tagger(stored, left_out, checked, folder)
    if stored.tagger:
        # The tagger has seen the training pages, so they say nothing of how far to believe it.
        stored, left_out = replace(stored, fields={n: k.with_tagger() for n, k in stored.fields.items()}), []
    _calibrated(stored, [*left_out, *checked]).save(folder)
    return parameters | {
        "encoder": encoder,
        "base_model": stored.tagger.base if stored.tagger else "none",
        "visible_only": settings.visible_only,
        "training_pages": len(examples),
        "training_sites": len(by_site(examples)),
        "validation_pages": len(checked),
    }


def _require_pages(count: int, what: str) -> None:
    if count < MIN_PAGES:
        raise EmodelsError(
            f"Too little data: training needs at least {MIN_PAGES} {what}, and the train split has {count}. "
            "Crawl or import more, best from several sites, or give train a larger share with --split."
        )


def _shows_a_label(example: PageExample) -> bool:
    return any(truth.right.any() for truth in example.truths.values()) or any(
        label.certain for label in example.mentions.values()
    )


def _with_ranker(stored: StoredModel, examples: Sequence[PageExample], log: Log) -> tuple[StoredModel, list[Ranked]]:
    """Return the model with its ranker, and the options that cross-validation gave the training pages."""
    assert stored.shared
    fields = {name: known.field for name, known in stored.fields.items() if known.is_ranked}
    learned, left_out = train_ranker(examples, fields, stored.shared, load_tokens(stored.encoder), log)
    taught = {
        name: replace(stored.fields[name], profile=profile, trees=trees)
        for name, (profile, trees) in learned.items()
        if profile
    }
    return replace(stored, fields={**stored.fields, **taught}), left_out


def _ranked(stored: StoredModel, examples: Sequence[PageExample]) -> list[Ranked]:
    ranker = Shortlister.of(stored)
    return [
        Ranked(example, ranker.options(example.table, [other.table for other in site]))
        for site in by_site(examples).values()
        for example in site
    ]


def _with_weights(stored: StoredModel, ranked: Sequence[Ranked]) -> StoredModel:
    pages = Counter(example.table.site for example, _ in ranked)
    fitted: dict[str, StoredField] = {}
    for name, known in stored.fields.items():
        choices = []
        for example, options in ranked if known.role else ():
            if truth := example.truths.get(name):
                cued = with_cues(options.get(name, []), example.role_values[name])
                right = [option.key in truth.keys for option, _ in cued]
                if any(right) or truth.teaches:
                    choices.append(CuedChoice([cues for _, cues in cued], right, pages[example.table.site] ** -0.5))
        fitted[name] = replace(known, weights=fit_weights(choices, known.weights))
    return replace(stored, fields=fitted)


def _weighed(stored: StoredModel, ranked: Sequence[Ranked]) -> list[Ranked]:
    engine = Engine(stored)
    return [Ranked(example, engine.weigh(options, example.role_values)) for example, options in ranked]


def _calibrated(stored: StoredModel, ranked: Sequence[Ranked]) -> StoredModel:
    sites: dict[str, list[Ranked]] = {}
    for page in ranked:
        sites.setdefault(page.example.table.site, []).append(page)
    engine = Engine(stored)
    outcomes: dict[str, list[HeldOutValue]] = {name: [] for name in stored.fields}
    expected = dict.fromkeys(stored.fields, 0.0)
    for site in sites.values():
        for (example, _), settled in zip(site, engine.settle([page.options for page in site]), strict=True):
            for name, truth in example.truths.items():
                expected[name] += truth.keys.total() / len(site)
                unmatched = Counter(truth.keys)
                for option in offered(settled[name], engine.fields[name].is_list):
                    outcomes[name].append(HeldOutValue(option.probability, unmatched[option.key] > 0, 1 / len(site)))
                    unmatched[option.key] -= 1
    # A page type's field that no label teaches keeps the calibration that it came with.
    fitted = {
        name: replace(known, calibration=known.calibration.refitted(outcomes[name], expected[name], len(sites)))
        for name, known in stored.fields.items()
    }
    return replace(stored, fields=fitted)
