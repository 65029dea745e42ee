"""Fitting a list model's confidences to how often its values are right, on pages that it did not learn from."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

from emodels_pipeline.document import Document, LabelledPage, Value
from emodels_pipeline.document.align import leaves
from emodels_pipeline.document.result import evidence_in
from emodels_pipeline.fields.field import Field
from emodels_pipeline.models.calibration import Calibration, HeldOutValue
from emodels_pipeline.models.lists.labels import records_in, value_key
from emodels_pipeline.models.lists.model import ListModel
from emodels_pipeline.terminal import track


def calibrations(model: ListModel, pages: Sequence[LabelledPage]) -> dict[str, Calibration]:
    """Return one for `next` and for each field of the rows. A value is right if the page's labels have it."""
    fields = {f"records.{name}": field for name, field in model.weights.fields.items()} | {"next": model.fields["next"]}
    sites = Counter(labelled.page.site for labelled in pages)
    outcomes: dict[str, list[HeldOutValue]] = defaultdict(list)
    expected: dict[str, float] = defaultdict(float)
    for labelled in track(pages, "Calibrating", len(pages)):
        [result] = model.read([Document(labelled.page)], thresholds=dict.fromkeys(fields, 0.0))
        labels, values, proofs = map(_by_field, (labelled.labels, result.item, result.evidence))
        for name in labels.keys() & fields.keys():
            unmatched = Counter(_keys(fields[name], labels[name], result.url))
            given = _keys(fields[name], values[name], result.url)
            # The rows of a site are right or wrong together, so each site counts as one value.
            weight = 1 / (sites[labelled.page.site] * max(unmatched.total(), len(given), 1))
            expected[name] += weight * unmatched.total()
            for key, proof in zip(given, evidence_in(proofs[name]), strict=True):
                outcomes[name].append(HeldOutValue(proof.confidence, unmatched[key] > 0, weight))
                unmatched[key] -= 1
    return {
        name: model.weights.calibration(name).refitted(outcomes[name], expected[name], len(sites))
        for name in sorted(outcomes)
    }


def _by_field(item: Mapping[str, Any]) -> dict[str, list[Any]]:
    """Gather an item's values, or its evidence, under each field that it names."""
    gathered: dict[str, list[Any]] = defaultdict(list)
    for record in records_in(item):
        for name, value in record.items():
            gathered[f"records.{name}"].append(value)
    if "next" in item:
        gathered["next"].append(item["next"])
    return gathered


def _keys(field: Field, values: list[Value], url: str) -> list[Hashable]:
    is_address = field.kind in ("url", "image")
    return [value_key(field, (is_address and field.normalise(text, url)) or text) for text in leaves(values)]
