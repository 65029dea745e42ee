import json

import pytest

from emodels_pipeline.document import Document, Page
from emodels_pipeline.document.schema_org import labels_from_markup
from emodels_pipeline.document.structured import Markup


def document(body, *blocks):
    scripts = "".join(f'<script type="application/ld+json">{block}</script>' for block in blocks)
    return Document(Page.from_html(f"<html><head>{scripts}</head><body>{body}</body></html>"))


def test_a_broken_block_costs_only_itself():
    values = list(Markup(document("", "{oops", '{"sku":"K1"};', '{"a":' * 100_000)).values())
    assert [(datum.path, datum.text) for datum in values] == [("json-ld[0].sku", "K1")]


def test_microdata_and_meta_tags_are_read_like_json_ld():
    page = document(
        '<meta property="og:title" content="Mug &amp;amp; pot"><div itemscope itemtype="https://schema.org/Product">'
        '<p itemprop="offers" itemscope><b itemprop="price" content="4.50">four fifty</b></p></div>'
    )
    assert {datum.key: datum.text for datum in Markup(page).values()} == {
        "og:title": "Mug & pot",
        "Product.offers.price": "4.50",
    }


def test_labels_are_what_the_markup_says_and_the_page_shows():
    product = {"@type": "Product", "name": "Mug", "sku": "K1", "brand": {"@id": "#b"}, "offers": [{"price": 4.5}]}
    markup = json.dumps({"@graph": [product, {"@id": "#b", "@type": "Brand", "name": "Acme"}]})
    page = document("<h1>Mug</h1><p>Acme</p><p>4,50 €</p>", markup)
    assert labels_from_markup(page, "product") == {"name": "Mug", "brand": "Acme", "price": "4.5"}
    assert labels_from_markup(page, "Recipe") is None


def test_a_recipes_steps_are_one_list_whatever_their_sections():
    steps = [{"@type": "HowToSection", "name": "Dough", "itemListElement": [{"text": "Mix."}, {"text": "Rest."}]}]
    page = document("<li>Mix.<li>Rest.", json.dumps({"@type": ["Recipe"], "recipeInstructions": steps}))
    assert labels_from_markup(page, "Recipe") == {"recipeInstructions": ["Mix.", "Rest."]}


@pytest.mark.parametrize(
    "block",
    [
        "{&quot;@type&quot;: &quot;Product&quot;, &quot;sku&quot;: &quot;K1&quot;}",
        '{"@type": "Product", "name": "A 24" screen", "sku": "K1"}',
        '{"@type": "Product", "sku": "K1",}',
        '{"@type": "Product", "sku": {"@value": "K1"}}',
        '[{"@type": "Product", "@id": "#p", "name": "Mug"}, {"@id": "#p", "sku": "K1"}]',
    ],
)
def test_json_ld_is_read_as_sites_write_it(block):
    assert labels_from_markup(document("<p>K1</p>", block), "Product") == {"sku": "K1"}


@pytest.mark.parametrize(
    "body",
    [
        '<p vocab="https://schema.org/" typeof="Product"><b property="sku">K1</b></p>',
        '<p itemscope itemtype="https://schema.org/Product https://schema.org/Book"><b itemprop="sku">K1</b></p>',
        '<p itemscope itemtype="https://schema.org/Car"><b itemprop="sku">K1</b></p>',
    ],
)
def test_rdfa_several_types_and_subtypes_count(body):
    assert labels_from_markup(document(body), "Product") == {"sku": "K1"}


def test_labels_are_of_the_pages_subject_and_a_category_has_none():
    offer = {"@id": "#o", "@type": "Offer", "price": "4.50"}
    blocks = [
        {"@type": "Product", "name": name, "offers": {"@id": "#o"}} for name in ("Red mug", "Tea pot", "Blue mug")
    ]
    cards = "<p>Red mug</p><p>Tea pot</p><p>Blue mug</p><p>4.50</p>"
    markup = json.dumps([*blocks, offer])
    assert labels_from_markup(document(f"<h1>Tea pot</h1>{cards}", markup), "Product") == {
        "name": "Tea pot",
        "price": "4.50",
    }
    assert labels_from_markup(document(f"<h1>Mugs</h1>{cards}", markup), "Product") is None
