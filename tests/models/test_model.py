import json
import shutil

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from emodels_pipeline.document import Document, Page
from emodels_pipeline.document.result import evidence_in
from emodels_pipeline.errors import EmodelsError
from emodels_pipeline.models.model import Model
from emodels_pipeline.spiders.demo import NEW_SHOP, REDESIGNED_SHOP
from tests.page_types.test_article_and_job import ARTICLE


def read(model, html, **options):
    return model.read([Document(Page.from_html(html, "https://new.example/page"))], **options)[0]


@pytest.fixture(scope="module")
def untrained():
    return Model.for_fields(["sku", "phone"])


def test_a_site_that_was_not_trained_on_is_read(shop_model):
    pages = NEW_SHOP.pages(6)
    results = shop_model.read([Document(labelled.page) for labelled in pages])
    assert [result.item for result in results] == [labelled.labels for labelled in pages]


def test_the_vote_does_not_fill_a_missing_row_with_its_neighbour(shop_model):
    pages = REDESIGNED_SHOP.pages(12)
    brands = [labelled.labels["brand"] for labelled in pages]
    assert None in brands
    assert [result.item["brand"] for result in shop_model.read([Document(p.page) for p in pages])] == brands


def test_evidence_has_the_values_shape_and_points_at_it(shop_model):
    document = Document(NEW_SHOP.pages(1)[0].page)
    (result,) = shop_model.read([document])
    assert [evidence.text for evidence in result.evidence["features"]] == result.item["features"]
    assert all(document.markdown[e.start : e.end] == e.text for e in evidence_in(result.evidence))


def test_without_the_vote_a_page_is_read_alike_in_any_company(shop_model):
    documents = [Document(labelled.page) for labelled in NEW_SHOP.pages(4)]
    assert shop_model.read(documents, vote=False)[2].as_json() == shop_model.read(documents[2:3])[0].as_json()


@pytest.mark.parametrize(
    "html",
    [
        "",
        "<title>404 Not Found</title><h1>Not Found</h1>",
        "<title>Our story</title><h1>Our story</h1><p>We met in a small town, and have made things ever since.</p>",
    ],
)
def test_a_page_with_no_item_gives_nulls(shop_model, html):
    assert read(shop_model, html).item == dict.fromkeys(shop_model.fields)


def test_a_pdf_costs_only_its_own_result(shop_model):
    pdf, page = shop_model.read([Document(Page("a.pdf", b"%PDF-1.7 \x00")), Document(NEW_SHOP.pages(1)[0].page)])
    assert "not a web page" in pdf.error
    assert page.item["name"]


def test_a_higher_precision_never_asks_for_less_confidence(shop_model):
    low, high = shop_model.thresholds(0.5), shop_model.thresholds(0.999)
    assert all(0 <= low[field] <= high[field] <= 1 for field in shop_model.fields)
    assert read(shop_model, NEW_SHOP.pages(1)[0].page.decode(), thresholds={"price": 1.1}).item["price"] is None


@pytest.mark.parametrize("words", [3000, 375, 505])
def test_a_value_far_down_a_page_comes_whole(untrained, words):
    document = Document(Page.from_html(f"<p>{'word ' * words}SKU: Z9</p>"))
    (result,) = untrained.read([document])
    evidence = result.evidence["sku"]
    assert result.item["sku"] == document.markdown[evidence.start : evidence.end] == "Z9"


@pytest.mark.parametrize(
    ("html", "phone"),
    [("<p>Closed on Mondays</p>", None), ("", None), ("<h1>Ada's</h1><p>Tel: (555) 010-2030</p>", "(555) 010-2030")],
)
def test_fields_need_no_training(untrained, html, phone):
    assert read(untrained, html).item["phone"] == phone


def test_structured_data_is_a_source_beside_a_broken_block(untrained):
    blocks = "".join(f'<script type="application/ld+json">{block}</script>' for block in ('{"sku":"K1"};', "{oops"))
    result = read(untrained, f"{blocks}<h1>Mug</h1><p>A mug for tea.</p>")
    assert (result.item["sku"], result.evidence["sku"].path) == ("K1", "json-ld[0].sku")


PIECES = ["<td>", "<tr><th>", "<table>", "<li>", "<h1>", "<b>", "</b>", "<br>", "<time datetime=", ">", "<title>", " "]
PIECES += [
    "SKU: ",
    "$9.99",
    "4 Sep 2025",
    "|",
    "*",
    "Mug",
    "東京",
    "<a href=//[>",
    "</html>",
    "<meta name=a content=b>",
]


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=25))
def test_on_any_html_every_span_equals_its_text(shop_model, pieces):
    document = Document(Page.from_html("<p>" + "".join(pieces)))
    (result,) = shop_model.read([document], thresholds=dict.fromkeys(shop_model.fields, 0))
    assert all(e.path or document.markdown[e.start : e.end] == e.text for e in evidence_in(result.evidence))


def test_a_newer_or_damaged_model_is_refused(shop_folder, tmp_path):
    folder = shutil.copytree(shop_folder, tmp_path / "copy")
    (folder / "trees.json.gz").write_bytes(b"")
    with pytest.raises(EmodelsError, match="is not a whole model"):
        Model.load(folder)
    (folder / "model.json").write_text(json.dumps({"format": 4}))
    with pytest.raises(EmodelsError, match="format 4, and this release reads up to 3"):
        Model.load(folder)


def test_a_model_of_products_finds_nothing_in_a_news_article(shop_model):
    page = Page.from_html(ARTICLE.replace("six years", "$40 million"), "https://coast.example/news/gate")
    assert not any(shop_model.read([Document(page)])[0].item.values())
