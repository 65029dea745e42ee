"""Reading labelled pages with a model, and marking each of its guesses right or wrong."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from decimal import Decimal
from itertools import groupby, islice
from typing import Any, NamedTuple

from emodels_pipeline.document import Document, Evidence, LabelledPage, Result, Value
from emodels_pipeline.document.result import evidence_in
from emodels_pipeline.document.values import PLAIN_NUMBER
from emodels_pipeline.fields.field import Field
from emodels_pipeline.metrics import answer_key, elements
from emodels_pipeline.models.model import Model, TaggerMode

# Enough pages of a site to vote, and few enough to hold parsed.
BATCH_PAGES = 24

# A value that more of the rows have, such as a currency, does not tell which row is which.
_MOST_HOLDERS = 50
_LEAST_SHARED = 1 / 3


class ParsedPage(NamedTuple):
    """A labelled page and its one parse, which every model under comparison shares."""

    labelled: LabelledPage
    document: Document


class Guess(NamedTuple):
    """A value, or one element of a list, whether or not it reaches the threshold."""

    value: object
    evidence: list[Evidence]
    confidence: float
    right: bool


class MarkedField(NamedTuple):
    """A model's guesses for one field of one page, the most confident first."""

    field: str
    label: Value
    guesses: list[Guess]
    # For each element of the label, the confidence of the guess that found it.
    found: list[float | None]


class MarkedPage(NamedTuple):
    """A model's marked answers for one page. On a page that it could not read, it has missed every value."""

    parsed: ParsedPage
    answers: list[MarkedField]
    error: str | None


def batches(pages: Iterable[LabelledPage]) -> Iterator[list[ParsedPage]]:
    """Group the pages so that neighbours from one site stay together."""
    batch: list[LabelledPage] = []
    for _, of_site in groupby(pages, lambda labelled: labelled.page.site):
        while run := list(islice(of_site, BATCH_PAGES)):
            if len(batch) + len(run) > BATCH_PAGES:
                yield _parsed(batch)
                batch = []
            batch += run
    if batch:
        yield _parsed(batch)


def _parsed(batch: Sequence[LabelledPage]) -> list[ParsedPage]:
    documents = {labelled.page: Document(labelled.page) for labelled in batch}
    return [ParsedPage(labelled, documents[labelled.page]) for labelled in batch]


def mark(
    model: Model, parsed_pages: Sequence[ParsedPage], fields: Mapping[str, Field], tagger_mode: TaggerMode = "tuned"
) -> list[MarkedPage]:
    """Read the pages once with no threshold, so that they can be scored at any."""
    documents = list(dict.fromkeys(page.document for page in parsed_pages))
    every_guess = dict.fromkeys(model.thresholds(), 0.0)
    read = model.read(documents, thresholds=every_guess, tagger_mode=tagger_mode, vote=tagger_mode == "tuned")
    results = dict(zip(documents, read, strict=True))
    return [mark_result(page, results[page.document], fields) for page in parsed_pages]


def mark_result(page: ParsedPage, result: Result, fields: Mapping[str, Field]) -> MarkedPage:
    labels = page.labelled.labels
    answers: list[MarkedField] = []
    for name, field_type in fields.items():
        if name in labels and field_type.kind == "records":
            answers += _row_answers(name, dict(field_type.fields), labels[name], result)
        elif name in labels:
            answers.append(_answer(name, field_type, labels[name], result))
    return MarkedPage(page, answers, result.error)


def _row_answers(name: str, fields: Mapping[str, Field], label: Value, result: Result) -> Iterator[MarkedField]:
    """Mark a list twice: whether each row was found, under its own name, and each field, as `records.price`."""
    expected: list[Any] = [row for row in elements(label) if isinstance(row, dict)]
    proofs: list[Any] = elements(result.evidence.get(name))
    given = [Result(result.url, row, proof) for row, proof in zip(result.item.get(name) or (), proofs, strict=True)]

    def values(row: Mapping[str, Value]) -> set[Hashable]:
        return {(key, _key(part, fields[key], result.url)) for key in fields for part in elements(row.get(key))}

    pairs = _pair_rows([values(row) for row in expected], [values(row.item) for row in given])
    found: list[float | None] = [None] * len(expected)
    guesses = []
    for number, row in enumerate(given):
        leaves = list(evidence_in(row.evidence))
        guesses.append(Guess(row.item, leaves, max(leaf.confidence for leaf in leaves), number in pairs))
        if number in pairs:
            found[pairs[number]] = guesses[-1].confidence
    yield _joined(name, [MarkedField(name, expected, guesses, found)])

    rows = [(expected[pairs[number]] if number in pairs else None, row) for number, row in enumerate(given)]
    rows += [(row, Result(result.url)) for row, hit in zip(expected, found, strict=True) if hit is None]
    for key, field_type in fields.items():
        if any(key in row for row in expected):
            known = ((row and row[key], answer) for row, answer in rows if row is None or key in row)
            yield _joined(f"{name}.{key}", [_answer(key, field_type, value, answer) for value, answer in known])


def _pair_rows(labels: Sequence[set[Hashable]], given: Sequence[set[Hashable]]) -> dict[int, int]:
    """Return the label's index for each given row that has one. A row is the set of its fields with their values.

    Two rows are one if they share a third of the label's values, each counting for less the more labels have it.
    """
    holders: dict[Hashable, list[int]] = defaultdict(list)
    for index, label in enumerate(labels):
        for value in label:
            holders[value].append(index)

    def weight(values: set[Hashable]) -> float:
        return sum(sorted(1 / len(holders[value]) for value in values))

    shares = []
    for row, values in enumerate(given):
        telling = (holders[value] for value in values & holders.keys() if len(holders[value]) <= _MOST_HOLDERS)
        for index in {index for indexes in telling for index in indexes}:
            shares.append((weight(values & labels[index]) / weight(labels[index]), row, index))
    pairs: dict[int, int] = {}
    taken = set()
    for share, row, index in sorted(shares, key=lambda entry: (-entry[0], entry[1:])):
        if share >= _LEAST_SHARED and row not in pairs and index not in taken:
            pairs[row] = index
            taken.add(index)
    return pairs


def _joined(field: str, answers: Sequence[MarkedField]) -> MarkedField:
    label: list[Any] = [part for answer in answers for part in elements(answer.label)]
    guesses = sorted((guess for answer in answers for guess in answer.guesses), key=lambda guess: -guess.confidence)
    return MarkedField(field, label, guesses, [found for answer in answers for found in answer.found])


def _answer(field: str, field_type: Field, label: Value, result: Result) -> MarkedField:
    proof = result.evidence.get(field)
    proofs = [list(evidence_in(part)) for part in (proof if isinstance(proof, list) else [proof])]
    given = [
        (min(leaf.confidence for leaf in leaves), value, leaves)
        for value, leaves in zip(elements(result.item.get(field)), proofs, strict=False)
    ]
    expected: list[Hashable | None] = [_key(value, field_type, result.url) for value in elements(label)]
    found: list[float | None] = [None] * len(expected)
    guesses = []
    # The more confident of two equal guesses takes the credit, since it is the one that a threshold keeps.
    for confidence, value, leaves in sorted(given, key=lambda guess: -guess[0]):
        key = _key(value, field_type, result.url)
        if right := key in expected:
            index = expected.index(key)
            expected[index], found[index] = None, confidence
        guesses.append(Guess(value, leaves, confidence, right))
    return MarkedField(field, label, guesses, found)


def _key(value: object, field_type: Field, url: str) -> Hashable:
    """Return what two forms of one answer share. In a normalised field, `12,50 €` is `12.5`."""
    if not (field_type.normalised and isinstance(value, str)):
        return answer_key(value)
    text = value if PLAIN_NUMBER.fullmatch(value) else field_type.normalise(value, url) or value
    return Decimal(text) if PLAIN_NUMBER.fullmatch(text) else answer_key(text)
