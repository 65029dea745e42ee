import json
import random

import pytest

from emodels_pipeline.document import Document, Page, scripts

NUXT_2 = (
    "window.__NUXT__=(function(a,b,c,d,e){c.sku='K-1';e[0]={size:b};"
    "return {data:[{name:a,stock:d,more:c,sizes:e,gone:z}]}}('Kettle',4.20,{},false,Array(1)));"
)


def page(code, attributes=""):
    return Document(Page.from_html(f"<h1>Shop</h1><script {attributes}>{code}</script>"))


def values(code, attributes=""):
    parts = scripts.walk(scripts.scripts(page(code, attributes)))
    return {script.path(steps): text for script, steps, tree in parts if (text := scripts.leaf_text(tree))}


def test_a_value_has_a_path_and_is_normalised_as_written():
    data = '{"props": {"sizes": [{"price": 12.50, "inStock": false, "note": null}], "a.b": "<b>Tea</b> &amp; co"}}'
    assert values(data, 'id="__NEXT_DATA__" type="application/json"') == {
        "script[__NEXT_DATA__].props.sizes[0].price": "12.50",
        "script[__NEXT_DATA__].props.sizes[0].inStock": "false",
        'script[__NEXT_DATA__].props["a.b"]': "Tea & co",
    }


@pytest.mark.parametrize(
    "code",
    [
        'window.__STATE__ = {"name": "Bob\'s é"};',
        "window['__STATE__']={/* a } */ name: 'Bob\\'s \\xe9', total: 1 + 2, load() { return [1, 2] },}",
        'var x = 1; window.__STATE__ = JSON.parse("{\\"name\\": \\"Bob\'s \\\\u00e9\\"}"); go()',
        'window.__STATE__ = JSON.parse(decodeURIComponent("%7B%22name%22%3A%22Bob\'s%20%C3%A9%22%7D"))',
        "const __STATE__ = {init: function () { if (a) { b('}') } }, other: variable, name: `Bob's é`}",
    ],
)
def test_an_assigned_literal_is_read_and_code_is_not(code):
    assert values(code) == {"script[__STATE__].name": "Bob's é"}


def test_nuxt_2s_arguments_are_put_in_their_places():
    assert values(NUXT_2) == {
        "script[__NUXT__].data[0].name": "Kettle",
        "script[__NUXT__].data[0].stock": "false",
        "script[__NUXT__].data[0].more.sku": "K-1",
        "script[__NUXT__].data[0].sizes[0].size": "4.20",
    }


def test_nuxt_3s_flat_array_is_rebuilt():
    table = '[["Reactive",1],{"name":2,"tags":3,"self":1,"none":-1,"at":5},"Kettle",[2,4],7,["Date","2024-01-31"]]'
    assert values(table, 'id="__NUXT_DATA__" type="application/json"') == {
        "script[__NUXT_DATA__].name": "Kettle",
        "script[__NUXT_DATA__].tags[0]": "Kettle",
        "script[__NUXT_DATA__].tags[1]": "7",
        "script[__NUXT_DATA__].at": "2024-01-31",
    }


def test_the_chunks_that_next_streams_are_joined():
    chunks = ['1:I[5,[]]\n2:{"name":"Ket', 'tle"}\n']
    code = ";".join(f"self.__next_f.push([1,{json.dumps(chunk)}])" for chunk in chunks)
    assert values(code) == {"script[__next_f.push][0].name": "Kettle"}


def test_names_are_the_same_on_each_page_of_a_site_and_repeats_are_numbered():
    assert values('{"id": 1}', 'id="ProductJson-7654321" type="text/json"') == {"script[ProductJson-].id": "1"}
    assert values('{"id": 1}', 'data-product type="application/json"') == {"script[data-product].id": "1"}
    code = 'dataLayer.push({a: !0}); lib.track("Viewed", {"b": 2}); dataLayer.push({"c": 3})'
    assert values(code) == {
        "script[dataLayer.push].a": "true",
        "script[lib.track].b": "2",
        "script[dataLayer.push#2].c": "3",
    }
    assert [script.number for script in scripts.scripts(page(code), "dataLayer.push")] == [1, 2]


def test_json_ld_and_templates_are_left_out():
    assert values('{"name": "x"}', 'type="application/ld+json"') == values('a = {"b": 1}', 'type="text/html"') == {}


def test_shared_parts_cannot_multiply_past_the_limit(monkeypatch):
    monkeypatch.setattr(scripts, "MAX_NODES", 1000)
    table = json.dumps([*([index + 1] * 10 for index in range(30)), "leaf"])
    assert 0 < len(values(table, 'id="__NUXT_DATA__" type="application/json"')) <= 1010


@pytest.mark.parametrize("piece", ["[", '{"a":', "state={a:", "state={a:'", "/*", "state=JSON.parse(", "\\"])
def test_endless_input_ends(piece):
    assert values("state = {a:" + piece * 20_000) == {}


def test_damaged_scripts_give_only_well_formed_values():
    generator = random.Random(0)
    pieces = [*"{}[]()'\"`,:;=\\", "\\ud83d", "/*", "JSON.parse(", "return ", "Array", "c.x=c;", "e[1]=e;"]
    for _ in range(400):
        code = NUXT_2 + 'var meta = {"a": [1, {"b": "c"}], d: JSON.parse("[1]")}'
        for _ in range(generator.randint(1, 4)):
            at = generator.randrange(len(code))
            code = code[:at] + generator.choice(pieces) + code[at + generator.randint(0, 3) :]
        for path, text in values(code).items():
            assert path.encode().startswith(b"script[")
            assert text.encode().strip()
