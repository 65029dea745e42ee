import pytest

from emodels_pipeline.store.labelling.labeller import ALIKE, likeness
from tests.labelling.items import NAMES, label, labels, scraped, shown


def cards(names):
    items = [
        {"name": name, "price": 10.5, "url": f"https://shop.test/p/{name[:3]}", "category": "Kitchen"} for name in names
    ]
    rows = "".join(f'<li><a href="/p/{name[:3]}">{name}</a><b>$10.50</b></li>' for name in names)
    return f'<h1>Kitchen</h1><ul>{rows}</ul><a href="?page=2">Next</a>', *items


def test_items_in_repeated_elements_are_one_record_of_another_class():
    html, *items = cards(NAMES[:3])
    (found,), _ = label(scraped(html, *reversed(items), next="https://shop.test/0?page=2"))
    records = [{"name": item["name"], "price": "10.5", "url": item["url"]} for item in items]
    assert (found.item_class, found.labelled.labels) == (
        "ItemList",
        {"records": records, "next": "https://shop.test/0?page=2"},
    )
    assert shown(found, "records")[3:6] == ["Iron pan", "10.50", "https://shop.test/p/Iro"]
    assert len(set(found.labelled.spans["records"])) == 9


def test_the_only_card_of_a_last_page_is_no_single_item():
    detail = ("<h1>Tin jug</h1><p>$12.00</p>", {"name": "Tin jug", "price": 12.0})
    found, _ = label(cards(NAMES[:3]), cards(NAMES[3:4]), detail)
    assert [page.item_class for page in found] == ["ItemList", "ItemList", "Item"]


def test_a_card_whose_neighbours_were_dropped_is_no_single_item():
    html, first, *others = cards(NAMES[:3])
    ((records,),) = [page.values() for page in labels(scraped(html, first, dropped=others))]
    assert [record["name"] for record in records] == ["Blue mug"]


def test_a_record_may_be_spread_over_siblings():
    html = "<dl>" + "".join(f"<dt>{name}<dd>Made by {name[::-1]}" for name in NAMES[:3])
    items = [{"term": name, "maker": name[::-1]} for name in NAMES[:3]]
    assert labels((html, *items)) == [{"records": items}]


@pytest.mark.parametrize("key", ["name", "nombre"])
def test_a_product_with_its_variants_is_one_item(key):
    html = "<h1>Blue mug</h1><p>$14.50</p><table><tr><td>Small<td>S-1001<tr><td>Large<td>L-1002</table>"
    small = {key: "Blue mug", "size": "Small", "sku": "S-1001", "price": 14.5}
    large = {key: "Blue mug", "size": "Large", "sku": "L-1002", "price": 16.5}
    assert labels((html, small, large)) == [{key: "Blue mug", "price": "14.5"}]


def test_a_product_stays_single_beside_its_reviews_and_related_cards():
    html = """<h1>Tin jug</h1><p>$12.00</p><ul><li><a href=/a>Oak tray</a> $3.00<li><a href=/b>Clay pot</a> $4.00</ul>
        <div><i>Ann Lee</i><q>Pours well</q></div><div><i>Bob Roy</i><q>It rusts</q></div>"""
    products = [{"name": name, "price": price} for name, price in [("Oak tray", 3), ("Tin jug", 12), ("Clay pot", 4)]]
    reviews = [{"author": "Ann Lee", "text": "Pours well"}, {"author": "Bob Roy", "text": "It rusts"}]
    found, _ = label((html, *products, *reviews))
    assert [(page.item_class, page.labelled.labels) for page in found] == [
        ("Item", {"name": "Tin jug", "price": "12"}),
        ("Item1List", {"records": reviews}),
    ]


def test_an_item_that_is_yielded_twice_counts_once():
    assert labels(("<b>Mug</b>", {"name": "Mug", "id": "a81f"}, {"name": "Mug", "id": "77c2"})) == [{"name": "Mug"}]


def test_several_items_that_no_element_holds_teach_nothing():
    html = """<script>var data = {"items": [{"name": "Blue mug"}, {"name": "Iron pan"}]}</script><p>Loading"""
    found, report = label((html, {"name": "Blue mug"}, {"name": "Iron pan"}))
    assert (found, report.skipped) == ([], {"in no row of a list": 2})


@pytest.mark.parametrize(
    ("first", "second", "are_alike"),
    [
        ("name price", "title price sku brand features image", True),
        ("name price sku", "productName Price brand", True),
        ("title description url company", "title description url price", False),
        ("title price rooms address", "name price sku brand", False),
    ],
)
def test_keys_that_all_things_have_say_little(first, second, are_alike):
    assert (likeness(first.split(), second.split()) >= ALIKE) == are_alike
