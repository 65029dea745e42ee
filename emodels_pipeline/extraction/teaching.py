"""Learning a wrapper from the model's answers, and checking it on pages that it did not learn from."""

from collections import Counter
from collections.abc import Mapping
from statistics import fmean

from emodels_pipeline.document import Document, LabelledPage, Result, Span, Value
from emodels_pipeline.document.nested import addressed
from emodels_pipeline.document.result import evidence_in
from emodels_pipeline.extraction.proofs import confidence_of
from emodels_pipeline.extraction.slot_votes import SlotVote
from emodels_pipeline.extraction.template import FieldBaseline, Template, filled_columns, url_pattern, watched_rules
from emodels_pipeline.fields.field import Field
from emodels_pipeline.metrics import Counts, answer_key, compare
from emodels_pipeline.wrappers import learn
from emodels_pipeline.wrappers.shapes import column_of

FEWEST_PAGES = 6
# The share of the model's values that a wrapper must give: on pages held out, and in each field.
_HELD_OUT_AGREEMENT = 0.75
_FIELD_AGREEMENT = 0.6
# A field that the model fills on fewer pages than this may be its noise.
_FEWEST_VALUES = 3
# Two lists are the same answer if this much of them is: of their values, or of their records' cells.
_SAME_LIST, _SAME_TABLE = 0.8, 0.95
_LONGEST_REMEMBERED = 200


def teach(results: Mapping[Document, Result], types: Mapping[str, Field]) -> Template | None:
    """Return a template for some pages, or None if no wrapper gives the results that are taken for right."""
    documents = list(results)
    examples = [_example(document, result) for document, result in results.items()]
    teaching = [example for at, example in enumerate(examples) if at % 3 != 2]
    wrapper = learn(teaching, "dom", types=types, strict=False, documents=documents)
    held_out = [(results[document].item, wrapper.read(document).item) for document in documents[2::3]]
    checks = [agree(value, read[name]) for item, read in held_out for name, value in item.items() if value]
    if sum(checks) < _HELD_OUT_AGREEMENT * len(checks):
        return None
    if not all(checks):
        wrapper = learn(examples, "dom", types=types, strict=False, documents=documents)
    template = Template(wrapper, {}, url_pattern(document.url for document in documents))
    template.allow(documents)
    inspected, slots = {document: wrapper.inspect(document) for document in documents}, SlotVote(documents, types, {})
    for name, rules in wrapper.fields.items():
        right = {page: own[name] for page, own in inspected.items() if agree(results[page].item[name], own[name].value)}
        values = {page: reading.value for page, reading in right.items() if reading.value}
        given = sum(bool(result.item[name]) for result in results.values())
        if given >= _FEWEST_VALUES and len(values) < _FIELD_AGREEMENT * given:
            return None
        texts = {page: value for page, value in values.items() if isinstance(value, str)}
        template.baselines[name] = FieldBaseline(
            rules=watched_rules(rules),
            confidence=round(fmean([confidence_of(results[page], name) for page in values] or [0]), 3),
            columns=max(map(filled_columns, values.values()), default=0),
            is_closed=3 * len(set(map(answer_key, values.values()))) <= len(values),
            caption=slots.caption_of(name, texts),
            other_captions=slots.captions,
            values={page.url: text for page, text in texts.items() if len(text) <= _LONGEST_REMEMBERED},
        )
        template.baselines[name].allow(right.values())
    return template


def agree(first: Value, second: Value) -> bool:
    if first == second or not (first or second):
        return True
    if not filled_columns(first):
        return compare(first, second).f1 >= _SAME_LIST
    ours, theirs = _cells(first), _cells(second)
    return Counts((ours & theirs).total(), ours.total(), theirs.total()).f1 >= _SAME_TABLE


def _cells(table: Value) -> Counter[object]:
    return Counter((column_of(address), answer_key(text)) for address, text in addressed(table))


def _example(document: Document, result: Result) -> LabelledPage:
    spans = {
        name: [None if at.start is None or at.end is None else Span(at.start, at.end) for at in evidence_in(proof)]
        for name, proof in result.evidence.items()
    }
    return LabelledPage(document.page, result.item, spans)
