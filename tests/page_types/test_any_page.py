import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from emodels_pipeline.document import Document, Page
from emodels_pipeline.document.result import evidence_in
from emodels_pipeline.models.page_types import PAGE_TYPES
from tests.page_types.pages import json_ld

PIECES = [
    *("<h1>", "</h1>", "<h2>Related products</h2>", "<p>", "<li>", "<table><tr><td>", "<td>", "<dt>", "<dd>", "<pre>"),
    *("<a href='http://[x'>", "<a href=/a>", "</a>", "<base href='//['>", "<img src=a>", "<del>", "<sup>", "<button>"),
    *("<div class='price description breadcrumb sku'>", "</div>", "<!-- x -->", "<div hidden>", "<time datetime=9>"),
    *(
        "$",
        "€",
        "12",
        ",",
        ".",
        "99",
        " ",
        "\n",
        ":",
        "İß",
        "٣٤",
        "²",
        "SKU",
        "EAN",
        "Salary",
        "Sold out",
        "Add to cart",
    ),
    *("4 March 2025", "Updated ", "Posted ", " 25:61", "5 reviews", "4/5", "A sentence of some length stands here. "),
]
KEYS = ["name", "offers", "price", "sku", "gtin", "image", "description", "baseSalary", "value", "@id", "datePosted"]
SCALARS = st.sampled_from([None, True, 7, -1.5, 1e300, "", "9" * 400, "2025-13-45", "<b>x", "\ud800", "1.2.3"])
VALUES = st.recursive(
    SCALARS, lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(KEYS), inner)
)


@pytest.mark.parametrize("page_type", PAGE_TYPES)
@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(st.lists(st.sampled_from(PIECES), max_size=30), st.dictionaries(st.sampled_from(KEYS), VALUES))
def test_any_page_gives_an_item_whose_evidence_is_on_it(page_type, pieces, properties):
    html = json_ld(["Article", "Product", "JobPosting"], **properties) + "".join(pieces)
    document = Document(Page.from_html(html, "https://example.com/a"))
    result = PAGE_TYPES[page_type].read(document)
    json.dumps(result.as_json(), allow_nan=False, ensure_ascii=False).encode()
    rows = PAGE_TYPES[page_type].rows
    assert all(0 <= item["probability"] <= 1 for item in (result.item.get(rows, []) if rows else [result.item]))
    assert set(result.item) <= set(PAGE_TYPES[page_type].keys)
    assert not any(value in ("", None, [], {}) for value in result.item.values())
    for proof in evidence_in(result.evidence):
        assert proof.path or document.markdown[proof.start : proof.end] == proof.text
