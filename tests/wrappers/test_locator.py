import pytest

from emodels_pipeline.fields.field import Field
from emodels_pipeline.fields.locator import PageTexts
from tests.wrappers.pages import document

PAGE = """<title>Blue mug | Shop</title><h1>BLUE MUG</h1><p>1.299,50 € since 4 Sep 2025, 14.20 off</p><b>Sold out</b>
<img srcset="/a b.jpg 1x, /café.jpg 2x"><script>var product = {"offers": [{"price": 1299.5}]}</script>"""


@pytest.mark.parametrize(
    ("label", "kind", "shown", "keys"),
    [
        ("Blue mug", "text", ["BLUE MUG"], ["title"]),
        ("1299.50", "number", ["1.299,50"], ["script", "product.offers.price"]),
        ("20", "number", [], []),
        ("2025-09-04", "date", ["4 Sep 2025"], []),
        ("OutOfStock", "availability", ["Sold out"], []),
        ("https://shop.example/caf%C3%A9.jpg", "url", [], ["srcset"]),
    ],
)
def test_a_value_is_found_in_any_spelling_and_never_inside_another(label, kind, shown, keys):
    page, field = document(PAGE), Field(kind, normalised=kind != "text")
    texts = page.derived(PageTexts)
    assert [page.text[start:end] for start, end in texts.shown(label, field)] == shown
    assert [unseen.key for unseen in texts.unseen(label, field)] == keys
