import pytest

from emodels_pipeline.document import Document, Evidence, Page, Result
from emodels_pipeline.extraction.page_kinds import shows_item

CARDS = "".join(f'<li><a href="/{n}">Pan {n}</a> <b class="price">${n}.99</b></li>' for n in range(4))
FACTS = "".join(f'<tr><th>{key}</th><td><a href="/{key}">The {key}</a></td></tr>' for key in ("actor", "genre", "film"))


@pytest.mark.parametrize(
    ("html", "item", "expected"),
    [
        (f"<h1>Mug</h1><p>$12.50</p><ul>{CARDS}</ul>", {"name": "Mug", "price": "12.50", "sku": None}, True),
        (f"<h1>Pans</h1><ul>{CARDS}</ul>", {"name": "Pans", "price": "0.99"}, False),
        (f"<h1>Pans</h1><ul>{CARDS}</ul>", {"name": "Pan 1", "price": "1.99"}, False),
        (f"<h1>Heat</h1><table>{FACTS}</table>", {"name": "Heat", "genre": "The genre"}, True),
        ("<h1>About us</h1>", {"name": "About us", "price": None}, False),
        ("<h1>Mug</h1>", {"name": "Mug"}, True),
        ("", {"name": None}, False),
    ],
    ids=["product", "list", "card", "facts", "about", "one field", "empty"],
)
def test_a_page_of_the_items_kind(html, item, expected):
    document = Document(Page.from_html(html))
    starts = {name: document.markdown.index(value) for name, value in item.items() if value}
    evidence = {name: Evidence(item[name], 1, "model", at, at + len(item[name])) for name, at in starts.items()}
    assert shows_item(document, Result("", item, evidence)) is expected
