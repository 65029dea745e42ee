"""Training a model on labelled pages: the ranker, then the reader, then their weights and the confidences."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from emodels_pipeline.config.datasets import MULTILINGUAL_ENCODER, ModelSettings
from emodels_pipeline.document import Document, LabelledPage
from emodels_pipeline.errors import EmodelsError, PageError
from emodels_pipeline.fields.field import Field
from emodels_pipeline.models.answers import offered
from emodels_pipeline.models.calibration import Calibration, Outcome
from emodels_pipeline.models.examples import Example, by_site, make_example
from emodels_pipeline.models.features.sheet import make_sheet
from emodels_pipeline.models.features.tokens import load_table
from emodels_pipeline.models.field_types import field_types, retyped
from emodels_pipeline.models.model import Model, Options
from emodels_pipeline.models.options import options_of
from emodels_pipeline.models.ranking.training import Log, train_ranker
from emodels_pipeline.models.reading.blend import Blend, fit_blend, usable
from emodels_pipeline.models.reading.passages import Passage, passages
from emodels_pipeline.models.reading.reader import DEFAULT_READER, Reader
from emodels_pipeline.models.sampling import Sample
from emodels_pipeline.models.storage import DEFAULT_ENCODER, READER_FOLDER, StoredField, StoredModel, pretrained_folder
from emodels_pipeline.terminal import say, track

MIN_PAGES = 3
MAX_TRAINING_PAGES, MAX_VALIDATION_PAGES = 2000, 300
_MIN_EXERCISES = 16

Ranked = Sequence[tuple[Example, Options]]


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
    sample = Sample(train, MAX_TRAINING_PAGES)
    _require_pages(len(sample), "labelled pages")
    encoder = settings.encoder or (MULTILINGUAL_ENCODER if settings.multilingual else DEFAULT_ENCODER)
    base_model = settings.base_model or (None if settings.multilingual else DEFAULT_READER)
    reader = Reader(base_model) if base_model and settings.reader_steps != 0 else None

    types = field_types(sample.labels)
    examples = _examples(sample, types, encoder, settings.visible_only)
    types |= retyped(types, examples)
    _require_pages(sum(any(t.right.any() for t in e.truths.values()) for e in examples), "pages that show their labels")
    shared = StoredModel.load(pretrained_folder() / "fields").shared
    ranker, shortlists = train_ranker(examples, types, shared, load_table(encoder), log)
    fields = {name: StoredField(types[name], m.profile, ranker.own[name]) for name, m in ranker.matchers.items()}
    stored = StoredModel(shared, fields, encoder, settings.visible_only, base_model if reader else None)
    left_out = [
        (example, {name: options_of(example.sheet, rows, types[name].is_list) for name, rows in found.items()})
        for example, found in shortlists
    ]

    model, steps = Model(stored), 0
    validating = _examples(Sample(validation, MAX_VALIDATION_PAGES), types, encoder, settings.visible_only)
    checked: Ranked = [
        (example, model.rank(example.sheet, [other.sheet for other in site]))
        for site in by_site(validating).values()
        for example in site
    ]
    if reader:
        steps = _tune(reader, left_out, types, settings.reader_steps, log, checkpoints)
        blend, checked = _blend(reader, checked, types)
        stored = replace(stored, blend=blend)
        reader.network.half().save_pretrained(folder / READER_FOLDER)
        reader.tokenizer.save_pretrained(folder / READER_FOLDER)
    calibrations = _calibrate(model, [*left_out, *checked])
    replace(stored, fields={name: replace(f, calibration=calibrations[name]) for name, f in fields.items()}).save(
        folder
    )
    return {
        "encoder": encoder,
        "base_model": stored.base_model or "none",
        "visible_only": settings.visible_only,
        "training_pages": len(examples),
        "training_sites": len(by_site(examples)),
        "validation_pages": len(validating),
        "reader_steps": steps,
        "reader_weight": stored.blend.reader if reader else 0,
    }


def _require_pages(count: int, what: str) -> None:
    if count < MIN_PAGES:
        raise EmodelsError(
            f"Too little data: training needs at least {MIN_PAGES} {what}, and the train split has {count}. "
            "Crawl or import more, best from several sites, or give train a larger share with --split."
        )


def _examples(sample: Sample, types: Mapping[str, Field], encoder: str, visible_only: bool) -> list[Example]:
    examples = []
    for labelled in track(sample, "Reading the pages", len(sample)):
        document = Document(labelled.page)
        try:
            if sheet := make_sheet(document, load_table(encoder), visible_only, types.values()):
                examples.append(make_example(labelled, document, sheet, types))
        except PageError as error:
            say(str(error))
    return examples


def _asked(ranked: Ranked, types: Mapping[str, Field], sure: float) -> Iterator[tuple[Example, str, Passage]]:
    for example, options in ranked:
        for name in (name for name in options if name in example.truths):
            for passage in passages(example.sheet, name, options[name], types[name].is_list, sure):
                yield example, name, passage


def _tune(
    reader: Reader,
    ranked: Ranked,
    types: Mapping[str, Field],
    steps: int | None,
    log: Log,
    checkpoints: Path | None,
) -> int:
    from emodels_pipeline.models.reading.training import exercise, fine_tune

    exercises = []
    # Where the ranker is seldom unsure, the reader practises on easy choices too.
    for sure in (0.9, 0.99, 1.01):
        exercises = [
            item
            for example, name, passage in _asked(ranked, types, sure)
            if (item := exercise(passage, example.truths[name])).answer[1] or example.truths[name].teaches
        ]
        if len(exercises) >= _MIN_EXERCISES:
            break
    return (
        fine_tune(reader, exercises[: None if sure < 0.99 else 4 * _MIN_EXERCISES], steps, log, checkpoints)
        if exercises
        else 0
    )


def _blend(reader: Reader, ranked: Ranked, types: Mapping[str, Field]) -> tuple[Blend, Ranked]:
    """Fit the reader's weight on validation pages, and return it with their options as it changes them."""
    readings = [
        {
            name: [reader.read(passage) for passage in passages(example.sheet, name, found, types[name].is_list)]
            for name, found in options.items()
            if name in example.truths
        }
        for example, options in track(ranked, "Validating")
    ]
    choices = [
        (
            opinions,
            next((i for i, opinion in enumerate(opinions) if opinion.option.key in example.truths[name].keys), -1),
        )
        for (example, _), page in zip(ranked, readings, strict=True)
        for name, found in page.items()
        for opinions in (usable(reading, types[name]) for reading in found)
    ]
    blend = fit_blend(choices)
    return blend, [
        (example, {name: blend.apply(found, page.get(name, []), types[name]) for name, found in options.items()})
        for (example, options), page in zip(ranked, readings, strict=True)
    ]


def _calibrate(model: Model, ranked: Ranked) -> dict[str, Calibration]:
    options = {id(example): found for example, found in ranked}
    sites = by_site(example for example, _ in ranked)
    outcomes: dict[str, list[Outcome]] = {name: [] for name in model.fields}
    expected = dict.fromkeys(model.fields, 0.0)
    for site in sites.values():
        settled = model.settle([example.sheet for example in site], [options[id(example)] for example in site])
        for example, chosen in zip(site, settled, strict=True):
            for name, truth in example.truths.items():
                expected[name] += truth.keys.total() / len(site)
                unmatched = Counter(truth.keys)
                for option in offered(chosen[name], model.fields[name].is_list):
                    outcomes[name].append(Outcome(option.chance, unmatched[option.key] > 0, 1 / len(site)))
                    unmatched[option.key] -= 1
    return {name: Calibration.fit(outcomes[name], expected[name], len(sites)) for name in model.fields}
