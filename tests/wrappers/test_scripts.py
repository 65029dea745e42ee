"""Wrappers for values that stand only in a page's scripts."""

import json

import pytest

from emodels_pipeline.wrappers import Wrapper
from tests.wrappers.pages import document, read, taught

GOODS = [
    {"name": name, "price": f"{index + 3}.50"} for index, name in enumerate(["Mug", "Pan", "Teapot", "Wok", "Jug"])
]


def next_page(props):
    data = json.dumps({"props": {"pageProps": props}})
    return f'<div id="__next"></div><script id="__NEXT_DATA__" type="application/json">{data}</script>'


def state_page(props):
    return f"<div></div><script>go(); window.__STATE__ = JSON.parse({json.dumps(json.dumps(props))});</script>"


any_script = pytest.mark.parametrize("page", [next_page, state_page])


@any_script
@pytest.mark.parametrize("kind", ["auto", "dom"])
def test_more_keys_before_a_value_change_nothing(page, kind):
    wrapper = taught(kind, *((page({"product": good}), good) for good in GOODS[:2]))
    later = page({"session": {"name": "a8f3k2", "price": "1"}, "product": {"id": "9"} | GOODS[2]})
    result = Wrapper.from_json(wrapper.as_json()).apply(document(later))
    assert result.item == GOODS[2]
    assert result.evidence["name"].path.endswith(".product.name")
    assert read(wrapper, page({"session": {"name": "a8f3k2"}})) == {"name": None, "price": None}


def test_a_property_is_found_by_its_name_and_an_entity_under_any_id():
    def page(number, **facts):
        properties = [{"label": label, "value": value} for label, value in facts.items()]
        return next_page({f"Product:{number}": {"facts": properties}}), {"colour": facts.get("Colour")}

    wrapper = taught("dom", page(17, Size="XL", Colour="Red"), page(29, Colour="Blue", Make="Acme"))
    for html, labels in (page(33, Size="S", Make="Oak", Colour="Green"), page(34, Size="S", Make="Oak")):
        assert read(wrapper, html) == labels


@any_script
@pytest.mark.parametrize("partial", [False, True])
def test_lists_of_records_and_of_values(page, partial):
    def listing(goods):
        tags = [good["name"].lower() + "s" for good in goods]
        return page({"menu": [{"name": "Home"}], "hits": [{"node": good} for good in goods], "tags": tags}), tags

    html, tags = listing(GOODS[:4])
    count = 2 if partial else 4
    wrapper = taught("dom", (html, {"goods": GOODS[:count], "tags": tags[:count]}), partial=partial)
    goods = [GOODS[4], {"name": "Lid"}, *GOODS[:4]]
    html, tags = listing(goods)
    assert read(wrapper, html) == {"goods": [{"price": None} | good for good in goods], "tags": tags}
