"""Before training: what a model starts from, which fields it will have, and its pages as examples."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace

from emodels_pipeline.config.datasets import MULTILINGUAL_ENCODER, ModelSettings
from emodels_pipeline.document import Document
from emodels_pipeline.document.language import page_language
from emodels_pipeline.errors import PageError, unknown
from emodels_pipeline.fields.field import Field, name_as_words
from emodels_pipeline.fields.roles import role_of, with_states
from emodels_pipeline.fields.schema import Schema
from emodels_pipeline.models.examples import Example, truth_of, truths_of
from emodels_pipeline.models.features.data_keys import learn_data_keys
from emodels_pipeline.models.features.table import make_table
from emodels_pipeline.models.features.tokens import load_tokens
from emodels_pipeline.models.hub import with_revision
from emodels_pipeline.models.inference import labelled_fields, retyped
from emodels_pipeline.models.meanings import with_meanings
from emodels_pipeline.models.ranking.shortlisting import wanted_by
from emodels_pipeline.models.reading.reader import DEFAULT_READER
from emodels_pipeline.models.sampling import Sample
from emodels_pipeline.models.storage import DEFAULT_ENCODER, StoredField, StoredModel
from emodels_pipeline.models.weighing import RANKER, role_values, with_ranker
from emodels_pipeline.terminal import say, track

# The page types that a model can start from, and their shipped weights.
BASES = {"product": "product", "article": "article", "jobPosting": "job"}
# The ranker's weight in a field with a role, before the labels have spoken: on its own, and beside a page type's.
_RANKER_WEIGHT, _RANKER_WEIGHT_ON_BASE = 0.8, 0.3
_LANGUAGE_PAGES = 40


def starting_models(settings: ModelSettings, sample: Sample) -> tuple[str, str]:
    """Return the encoder and the reader's base model: those that are named, or else those for the pages' languages."""
    multilingual = settings.multilingual
    if multilingual is None and not settings.encoder and (multilingual := not _is_mostly_english(sample)):
        say("Most pages are not in English, so the model is multilingual. `multilingual = false` overrides that.")
    encoder, reader = (MULTILINGUAL_ENCODER,) * 2 if multilingual else (DEFAULT_ENCODER, DEFAULT_READER)
    return with_revision(settings.encoder or encoder), settings.base_model or reader


def _is_mostly_english(sample: Sample) -> bool:
    """A page with too little text to tell counts as English."""
    languages = []
    for labelled in Sample(sample, _LANGUAGE_PAGES):
        with suppress(PageError):
            languages.append(page_language(Document(labelled.page)) or "en")
    return 2 * languages.count("en") >= len(languages)


def prepare(sample: Sample, settings: ModelSettings, encoder: str) -> tuple[StoredModel, list[Example]]:
    """Return the model that training starts from, and its examples."""
    fields = labelled_fields(sample.labels, Schema.of(settings.schema_file) if settings.schema_file else {})
    base = _base(settings.base)
    start = {name: _starting_point(name, field, base) for name, field in fields.items()}
    taken = {known.role for known in start.values()}
    start |= {name: known for name, known in base.items() if name not in start and known.role not in taken}
    keys = {name_as_words(name) for name, known in start.items() if not known.role}
    keys |= set() if settings.visible_only else learn_data_keys(sample, fields)
    shared = StoredModel.pretrained("fields").shared
    stored = StoredModel(shared, start, encoder, settings.visible_only, data_keys=tuple(sorted(keys)))
    examples = read_examples(sample, stored)

    learned = {name: with_meanings(name, retyped(name, start[name].field, examples), examples) for name in fields}
    if changed := {name: field for name, field in learned.items() if field != start[name].field}:
        stored = replace(stored, fields=start | {name: replace(start[name], field=f) for name, f in changed.items()})
        examples = (
            list(_respelled(examples, changed)) if _have_no_role(stored, changed) else read_examples(sample, stored)
        )
    return stored, examples


def _base(name: str | None) -> Mapping[str, StoredField]:
    if name is None:
        return {}
    if (folder := {known.lower(): folder for known, folder in BASES.items()}.get(name.lower())) is None:
        raise unknown("base", name, BASES)
    return StoredModel.pretrained(folder).fields


def _starting_point(name: str, field: Field, base: Mapping[str, StoredField]) -> StoredField:
    if (role := role_of(name, field)) is None:
        return StoredField(field)
    field = with_states(name, field)
    if shipped := next((known for known in base.values() if known.role == role.name), None):
        weights = with_ranker(shipped.weights, shipped.weights.get(RANKER) or _RANKER_WEIGHT_ON_BASE)
        return StoredField(field, calibration=shipped.calibration, role=role.name, weights=weights)
    return StoredField(field, role=role.name, weights=with_ranker(role.prior, max(role.ranker, _RANKER_WEIGHT)))


def read_examples(sample: Sample, stored: StoredModel) -> list[Example]:
    tokens, wanted = load_tokens(stored.encoder), wanted_by(stored)
    fields = {name: known.field for name, known in stored.fields.items()}
    examples = []
    for labelled in track(sample, "Reading the pages", len(sample)):
        document = Document(labelled.page)
        try:
            if table := make_table(document, tokens, wanted):
                found = {
                    name: role_values(document, known.role, known.field, stored.visible_only)
                    for name, known in stored.fields.items()
                    if known.role
                }
                examples.append(Example(table, truths_of(labelled, document, table, fields), found))
        except PageError as error:
            say(str(error))
    return examples


def _have_no_role(stored: StoredModel, names: Mapping[str, Field]) -> bool:
    return not any(stored.fields[name].role for name in names)


def _respelled(examples: list[Example], changed: Mapping[str, Field]) -> Iterator[Example]:
    for example in examples:
        truths = {
            name: truth_of(truth.texts, [], example.table, changed[name]) if name in changed else truth
            for name, truth in example.truths.items()
        }
        yield replace(example, truths=truths)
