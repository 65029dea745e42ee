import pytest

from emodels_pipeline.document import Document, Page
from emodels_pipeline.document.align import align


def aligned(html, value):
    document = Document(Page.from_html(html, "https://shop.example/"))
    return [span and document.markdown[span.start : span.end] for span in align(document, value)]


@pytest.mark.parametrize(
    ("html", "value", "shown"),
    [
        ("<b>SKU</b>123", "SKU123", "SKU** 123"),
        ("<p>1. FC Köln</p>", "1. FC Köln", "1\\. FC Köln"),
        ("<p>By ADA  LOVELACE.</p>", "Ada Lovelace", "ADA LOVELACE"),
        ("<p>Now $12.50!</p>", "$12.50", "$12.50"),
        ("<p>Seit 4. Sep 2025</p>", "2025-09-04", "4. Sep 2025"),
        ("<p>Since 31 Jan 2024</p>", "31/01/2024", "31 Jan 2024"),
        ("<p>1250 sold at 12,50 €</p>", "12.5", "12,50"),
        ("<p>Only $1,300.00</p>", "1 300,00", "1,300.00"),
        ("<p>$2,799<sup>50</sup></p>", "2799.5", "2,79950"),
        ("<p>279950 sold</p>", "2799.5", None),
        ("<p>On 04/09/2025</p>", "2025-09-04", "04/09/2025"),
        ("<p>½ cup</p>", "1/2 cup", "½ cup"),
        ("<p>価格は東京で</p>", "東京", "東京"),
        ("<a href='/mug'>Mug</a>", "https://shop.example/mug", "https://shop.example/mug"),
        ("<p>Mugs, 125 of them</p>", "Mug", None),
        ("<p>Mugs, 125 of them</p>", "12", None),
        ("", "Mug", None),
    ],
)
def test_a_value_is_found_however_the_page_spells_it(html, value, shown):
    assert aligned(html, value) == [shown]


def test_a_whole_node_is_preferred_to_a_mention():
    document = Document(Page.from_html("<p>Buy a Mug today</p><h1>Mug</h1>"))
    assert align(document, "Mug")[0].start == document.markdown.rindex("Mug")


def test_the_elements_of_a_list_keep_together_and_apart():
    document = Document(Page.from_html("<p>salt</p><p>Much else.</p><ul><li>flour<li>salt<li>salt</ul>"))
    flour, first, second = align(document, ["flour", "salt", "salt"])
    assert flour.start < first.start < second.start
