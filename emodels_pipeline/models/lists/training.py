"""Training a list model: the shipped trees, and for each choice a stage more from the dataset."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from emodels_pipeline.document import Document, LabelledPage, Value
from emodels_pipeline.document.align import leaves
from emodels_pipeline.errors import EmodelsError, PageError
from emodels_pipeline.fields.field import Field
from emodels_pipeline.fields.inference import infer_field
from emodels_pipeline.models.calibration import Calibration, HeldOutValue
from emodels_pipeline.models.evaluation.marking import batches, mark
from emodels_pipeline.models.lists.labels import LabelledList, Record, next_choices, records_in
from emodels_pipeline.models.lists.listing import name_parts
from emodels_pipeline.models.lists.model import ListModel
from emodels_pipeline.models.lists.picking import role_of
from emodels_pipeline.models.lists.weights import shipped_weights
from emodels_pipeline.models.ranking.ranker import Choice, Ranker
from emodels_pipeline.models.sampling import TrainingSample
from emodels_pipeline.terminal import counted, say, track

MAX_TRAINING_PAGES, MAX_VALIDATION_PAGES = 600, 100
_ROUNDS = 80
_PARAMETERS = {"num_leaves": 8, "learning_rate": 0.15, "lambda_l2": 0.2, "min_data_in_leaf": 3, "feature_fraction": 0.5}
# The log odds that a cell gains, before any training, if its class or its caption has a word of the field's name.
_NAMED = 3.0


def train_list_model(
    pages: Iterable[LabelledPage], validation: Iterable[LabelledPage], folder: Path
) -> dict[str, str | int | float]:
    """Write a list model to a folder, and return its parameters. It has no encoder or reader to set."""
    sample = TrainingSample(pages, MAX_TRAINING_PAGES)
    fields = _field_types([record for labels in sample.labels for record in records_in(labels)])
    rows, links, cells = list[Choice](), list[Choice](), {name: list[Choice]() for name in fields}
    for labelled in track(sample, "Reading the pages", len(sample)):
        document = Document(labelled.page)
        try:
            if "next" in labelled.labels:
                links += next_choices(document, leaves(labelled.labels["next"]))
            if "records" in labelled.labels:
                listed = LabelledList(document, records_in(labelled.labels))
                rows += listed.groups
                for name, field in fields.items():
                    cells[name] += listed.choices(name, field, listed.cells.may_hold(field))
        except PageError as error:
            say(str(error))
    shown = [choice for choice in rows if choice.right.any()]
    if not shown:
        raise EmodelsError(
            f"None of the {counted(len(sample), 'training page')} shows its labelled records as a list. "
            "If a script fills the list in, crawl with a browser, or read the pages with --records."
        )
    learnable = [name for name, choices in cells.items() if any(choice.right.any() for choice in choices)]
    for name in sorted(cells.keys() - learnable):
        say(f"No row shows the labels of {name!r} as they are written, so it is sought by its name alone.")
    shipped = shipped_weights()
    own = {name: _fitted(_start(name, fields[name]), cells[name]) for name in learnable}
    trained = replace(
        shipped, rows=_fitted(shipped.rows, rows), next=_fitted(shipped.next, links), own=own, fields=fields
    )
    checked = list(TrainingSample(validation, MAX_VALIDATION_PAGES))
    replace(trained, calibrations=_calibrations(ListModel(trained), checked)).save(folder)
    return {
        "kind": "list",
        "training_pages": len(shown),
        "training_sites": len({choice.site for choice in shown}),
        "validation_pages": len(checked),
    }


def _field_types(records: Sequence[Record]) -> dict[str, Field]:
    labels: dict[str, list[Value]] = defaultdict(list)
    for record in records:
        for name, label in record.items():
            labels[name].append(label)
    return {name: infer_field(values) for name, values in labels.items() if leaves(values)}


def _start(name: str, field: Field) -> Ranker:
    """Return the shipped trees of the field's role or, if it has none, a liking for its name."""
    prior = {f"{place}:{word}": _NAMED for place in ("class", "after") for word in name_parts(name)}
    return shipped_weights().roles.get(role_of(name, field) or "", Ranker(prior=prior))


def _fitted(trees: Ranker, choices: Sequence[Choice]) -> Ranker:
    # A word of one site's template is worth learning only for a model that is to read that site.
    word_sites = 1 if len({choice.site for choice in choices}) < 6 else 2
    return trees.taught(choices, _ROUNDS, word_sites, **_PARAMETERS)


def _calibrations(model: ListModel, pages: Sequence[LabelledPage]) -> dict[str, Calibration]:
    """Fit the confidences of `next` and of each field of the rows to pages that the model did not learn from."""
    sites = Counter(labelled.page.site for labelled in pages)
    outcomes: dict[str, list[HeldOutValue]] = defaultdict(list)
    expected: dict[str, float] = defaultdict(float)
    batched = batches(track(pages, "Calibrating", len(pages)))
    for marked in (page for batch in batched for page in mark(model, batch, model.fields)):
        for answer in marked.answers:
            # The rows of a site are right or wrong together, so each site counts as one value.
            weight = 1 / (sites[marked.parsed.labelled.page.site] * max(len(answer.found), len(answer.guesses), 1))
            expected[answer.field] += weight * len(answer.found)
            outcomes[answer.field] += [HeldOutValue(guess.confidence, guess.right, weight) for guess in answer.guesses]
    return {
        name: model.weights.calibration(name).refitted(outcomes[name], expected[name], len(sites))
        for name in sorted(outcomes.keys() - {"records"})
    }
