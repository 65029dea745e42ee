"""Before training: what a model starts from, which fields it will have, and its pages as examples."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace

from emodels_pipeline.config.settings import MULTILINGUAL_ENCODER, ModelSettings
from emodels_pipeline.document import Document, LabelledPage
from emodels_pipeline.document.language import page_language
from emodels_pipeline.errors import PageError, unknown
from emodels_pipeline.fields.field import Field, name_as_words
from emodels_pipeline.fields.layout import layout_of
from emodels_pipeline.fields.roles import role_of, with_states
from emodels_pipeline.fields.schema import Schema
from emodels_pipeline.models.examples import PageExample, truths_of
from emodels_pipeline.models.features.data_keys import learn_data_keys
from emodels_pipeline.models.features.table import make_table
from emodels_pipeline.models.features.tokens import load_tokens
from emodels_pipeline.models.hub import with_revision
from emodels_pipeline.models.inference import labelled_fields, retyped
from emodels_pipeline.models.meanings import with_meanings
from emodels_pipeline.models.page_types.probability import usual_page_type
from emodels_pipeline.models.ranking.shortlisting import wanted_by
from emodels_pipeline.models.sampling import TrainingSample
from emodels_pipeline.models.spool import spooled
from emodels_pipeline.models.storage import DEFAULT_ENCODER, StoredField, StoredModel, StoredTagger, shipped_tagger
from emodels_pipeline.models.tagging.blend import Blends
from emodels_pipeline.models.tagging.marking import mentions_of
from emodels_pipeline.models.tagging.windows import windows_of
from emodels_pipeline.models.weighing import RANKER, with_ranker
from emodels_pipeline.terminal import say, track

# The page types that a model can start from, and their shipped weights.
BASES = {"product": "product", "article": "article", "jobPosting": "job"}
# The ranker's weight in a field with a role, before the labels have spoken: on its own, and beside a page type's.
_RANKER_WEIGHT, _RANKER_WEIGHT_ON_BASE = 0.8, 0.3
_FEW_PAGES = 40
# On fewer pages than this, the shipped tagger is a better start in any language than a base model that knows no fields.
_PAGES_FOR_NEW_HEADS = 300
# A trained ranker knows more than the shipped one, so before validation has spoken the tagger has less of a say.
_TAGGER_SHARE, _SHARE_OF_NEW_HEADS = 0.75, 0.15


def starting_models(settings: ModelSettings, sample: TrainingSample) -> tuple[str, StoredTagger | None]:
    """Return the encoder and the tagger to start from: those that are named, or else those for the pages' languages."""
    multilingual = settings.multilingual
    if multilingual is None and not settings.encoder and (multilingual := not _is_mostly_english(sample)):
        say("Most pages are not in English, so the model is multilingual. `multilingual = false` overrides that.")
    encoder = with_revision(settings.encoder or (MULTILINGUAL_ENCODER if multilingual else DEFAULT_ENCODER))
    if settings.reader_steps == 0:
        return encoder, None
    can_teach_heads = settings.multilingual or len(sample) >= _PAGES_FOR_NEW_HEADS
    base = settings.base_model or (MULTILINGUAL_ENCODER if multilingual and can_teach_heads else DEFAULT_ENCODER)
    if base == DEFAULT_ENCODER:
        return encoder, replace(shipped_tagger(), blends=_scaled(shipped_tagger().blends, _TAGGER_SHARE))
    return encoder, StoredTagger(with_revision(base), _scaled(shipped_tagger().blends, _SHARE_OF_NEW_HEADS), False)


def _scaled(blends: Blends, share: float) -> Blends:
    """Return weights that are a share of the shipped ones, and for the rest those of the ranker alone."""
    return {
        sort: {cue: share * weight + (1 - share) * (cue == RANKER) for cue, weight in weights.items()}
        for sort, weights in blends.items()
    }


def _is_mostly_english(sample: TrainingSample) -> bool:
    """A page with too little text to tell counts as English."""
    languages = [page_language(document) or "en" for document in _few_documents(sample)]
    return 2 * languages.count("en") >= len(languages)


def _few_documents(sample: TrainingSample) -> Iterator[Document]:
    for labelled in sample.spread(_FEW_PAGES):
        with suppress(PageError):
            if (document := Document(labelled.page)).text:
                yield document


def prepare(sample: TrainingSample, settings: ModelSettings, encoder: str) -> tuple[StoredModel, list[PageExample]]:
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
    stored = replace(stored, page_type=usual_page_type(map(layout_of, _few_documents(sample))))
    examples = read_examples(sample, stored, tagged := settings.reader_steps != 0)

    learned = {name: with_meanings(name, retyped(name, start[name].field, examples), examples) for name in fields}
    if changed := {name: field for name, field in learned.items() if field != start[name].field}:
        stored = replace(stored, fields=start | {name: replace(start[name], field=f) for name, f in changed.items()})
        examples = read_examples(sample, stored, tagged)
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
        return StoredField(field, None, (), shipped.calibration, role.name, weights, shipped.cue_trees)
    return StoredField(field, role=role.name, weights=with_ranker(role.prior, max(role.ranker, _RANKER_WEIGHT)))


def read_examples(sample: TrainingSample, stored: StoredModel, tagged: bool) -> list[PageExample]:
    return list(spooled(_examples(sample, stored, tagged)))


def _examples(sample: TrainingSample, stored: StoredModel, tagged: bool) -> Iterator[PageExample]:
    tokens, wanted = load_tokens(stored.encoder), wanted_by(stored)
    fields = {name: known.field for name, known in stored.fields.items()}
    for labelled in track(sample, "Reading the pages", len(sample)):
        document = Document(labelled.page)
        try:
            if table := make_table(document, tokens, wanted):
                example = PageExample(table, truths_of(labelled, document, table, fields), stored.role_values(document))
                yield _for_tagger(example, labelled, document, stored) if tagged else example
        except PageError as error:
            say(str(error))
        document.drop_derived()


def _for_tagger(example: PageExample, labelled: LabelledPage, document: Document, stored: StoredModel) -> PageExample:
    mentions = {}
    for name, truth in example.truths.items():
        places = [document.text_range(span) for span in labelled.spans.get(name, ()) if span]
        mentions[name] = mentions_of(document, truth.texts, stored.fields[name].field, places)
    windows = windows_of(layout_of(document, stored.visible_only), stored.data_keys)
    return replace(example, windows=windows, mentions=mentions)
