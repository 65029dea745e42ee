"""What crosses to a cluster's worker and back is JSON. `tests/cluster` has the real servers."""

import json
from pathlib import Path

import pytest

from emodels_pipeline.extraction.cluster import BatchMessage, ReaderMessage, outcome_of, read_batch
from emodels_pipeline.extraction.options import ExtractorOptions
from emodels_pipeline.spiders.demo import NEW_SHOP


@pytest.mark.parametrize("options", [ExtractorOptions(page_type="product"), ExtractorOptions(fields="name,price")])
def test_a_batch_is_read_the_same_through_json(options):
    reader = ReaderMessage(options=options, version=options.version, folder=Path.cwd())
    pages, templates = [labelled.page for labelled in NEW_SHOP.pages(24)], ()
    for position in (0, 12):
        batch = BatchMessage(pages=pages[position : position + 12], templates=templates, position=position)
        expected = options.build().reader.read_sent(batch.pages, templates, position)
        found = outcome_of(json.loads(json.dumps(read_batch(reader.model_dump_json(), batch.model_dump_json()))))
        assert [described(reading) for reading in found.readings] == list(map(described, expected.readings))
        assert found.templates == expected.templates != ()
        templates = found.templates


def described(reading):
    return vars(reading) | {"result": (reading.result.as_json(), reading.result.evidence)}
