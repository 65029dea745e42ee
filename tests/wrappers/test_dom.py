import json
import re

import pytest

from emodels_pipeline.document import Document, LabelledPage, Page, Span
from emodels_pipeline.fields.field import Field
from emodels_pipeline.wrappers import learn
from tests.wrappers.pages import document, product, read, taught


@pytest.fixture(scope="module")
def shop():
    return taught("dom", *map(product, range(3)))


def swap_rows(html):
    return re.sub(r"(<tr><th>Price.*)\n(<tr><th>Code.*)\n", r"\2\n\1\n", html)


@pytest.mark.parametrize(
    "redesign",
    [
        lambda html: html.replace('class="', 'class="v2-'),
        lambda html: html.replace('class="', 'class="wide '),
        lambda html: html.replace("<table>", "<div><section><table>").replace("</table>", "</table></section></div>"),
        lambda html: html.replace("Price:", "Our offer").replace("Code:", "Article"),
        lambda html: html.replace("<table>", "<table><tr><th>Was:</th><td>$120.00</td></tr>"),
        lambda html: re.sub(r"(\$[\d.]+)", r"<span>\1</span> <small>or 3 payments</small>", html),
        swap_rows,
    ],
    ids=["renamed classes", "added classes", "containers", "reworded captions", "added row", "remark", "swapped rows"],
)
def test_a_small_redesign_breaks_nothing(shop, redesign):
    html, labels = product(7)
    assert read(shop, redesign(html)) == labels


def test_rules_that_disagree_show_in_the_reading(shop):
    html, labels = product(7)
    assert shop.inspect(document(html))["code"].agreement == 1
    reading = shop.inspect(document(swap_rows(html)))["code"]
    assert (reading.value, reading.element.get("class")) == (labels["code"], "code")
    assert f"${labels['price']}" in reading.answers
    assert reading.agreement < 1


def test_a_missing_row_gives_null_and_not_its_neighbour():
    def page(**facts):
        rows = "".join(f"<tr><th>{name}</th><td>{value}</td></tr>" for name, value in facts.items())
        return f"<table>{rows}</table>", {"author": facts.get("Author")}

    wrapper = taught("dom", page(Author="Ann Lee", Editor="Bo Ek"), page(Author="Cy Oz", Editor="Di Fox"))
    assert read(wrapper, page(Editor="Ed Gray")[0]) == {"author": None}
    assert read(wrapper, page(Writer="Flo Hill", Editor="Ed Gray")[0]) == {"author": "Flo Hill"}


@pytest.mark.parametrize("wrong", ["Call us", None])
def test_a_wrong_label_is_tolerated_and_reported(wrong):
    examples = [product(seed) for seed in range(3)]
    examples[1][1]["code"] = wrong
    for kind in ("dom", "auto"):
        wrapper = taught(kind, *examples)
        assert all(read(wrapper, html)["code"] == labels["code"] for html, labels in map(product, range(3, 12)))
        assert "It differs from the labels of https://shop.example/2." in wrapper.describe()


def test_unless_strict_a_label_that_is_not_on_its_page_is_ignored():
    wrapper = taught("dom", product(1), ("<h1>Access denied</h1>", {"price": "4.20"}), strict=False)
    assert read(wrapper, product(2)[0])["price"] == product(2)[1]["price"]


@pytest.mark.parametrize("kind", ["auto", "dom", "stalker", "softmealy", "softmealy-multi"])
@pytest.mark.parametrize("card", ["<div class=card><h2>{}</h2>{}</div>", "<h2>{}</h2>{}<hr>"])
def test_a_card_without_a_price_does_not_take_the_next(kind, card):
    def cards(*items):
        html = "".join(card.format(name, f"<span>${price}</span>" if price else "") for name, price in items)
        return f"<main>{html}</main>", {"cards": [{"name": name, "price": price} for name, price in items]}

    example = cards(("Mug", "4"), ("Pan", None), ("Pot", "9"))
    wrapper = taught(kind, example)
    for html, labels in (example, cards(("Cup", None), ("Jug", "12"), ("Wok", "30"), ("Lid", None))):
        assert read(wrapper, html) == labels


def test_a_heading_row_and_records_without_the_first_field():
    def page(*rows):
        cells = "".join(f"<tr><td>{a or ''}</td><td>{b or ''}</td></tr>" for a, b in rows)
        labels = [{"name": a, "size": b} for a, b in rows]
        return f"<table><tr><td>Name</td><td>Size</td></tr>{cells}</table>", {"rows": labels}

    wrapper = taught("dom", page(("Mug", "S"), (None, "XL"), ("Pan", None), ("Pot", "L")))
    html, labels = page((None, "M"), ("Jug", "S"))
    assert read(wrapper, html) == labels


def test_a_list_inside_one_text():
    wrapper = taught("dom", ("<p>Tags: red, green, deep blue.</p>", {"tags": ["red", "green", "deep blue"]}))
    assert read(wrapper, "<p>Tags: black, off white.</p>") == {"tags": ["black", "off white"]}


def test_a_record_and_a_value_across_tags():
    page = "<h1><b>{}</b>{}</h1><p class=by>{}</p>".format
    wrapper = taught("dom", (page("SKU", "123", "Ann"), {"item": {"sku": "SKU123", "by": "Ann"}}))
    assert read(wrapper, page("K", "9", "Bo")) == {"item": {"sku": "K9", "by": "Bo"}}


def test_values_from_meta_tags_and_json_ld_in_the_given_types():
    def page(sku, stock, day):
        data = {"@type": "Product", "sku": sku, "offers": {"availability": f"https://schema.org/{stock}"}}
        script = f'<script type="application/ld+json">{json.dumps(data)}</script>'
        html = f'<meta property="published" content="{day}T10:00:00Z">{script}<h1>Mug</h1>'
        return html, {"sku": sku, "stock": stock, "day": day}

    types = {"stock": Field("category", categories=("InStock", "SoldOut")), "day": Field("date", False, True)}
    wrapper = taught("dom", page("K1", "InStock", "2025-09-04"), page("B22", "InStock", "2024-01-02"), types=types)
    html, labels = page("Z-9", "SoldOut", "2020-12-31")
    result = wrapper.apply(document(html))
    assert result.item == labels
    assert (result.evidence["sku"].path, result.evidence["day"].path) == ("json-ld[0].sku", "/html/head/meta/@content")


def test_labels_that_a_spreadsheet_respelled_give_normalised_values():
    page = "<p>Price <b>{} €</b></p><p>On <i>{}</i></p>".format
    wrapper = taught(
        "auto",
        (page("12,50", "31 Jan 2024"), {"price": "12,5", "day": "31/01/2024"}),
        (page("3,99", "4 Sep 2025"), {"price": "3,99", "day": "04.09.2025"}),
    )
    assert read(wrapper, page("7,10", "2 May 2020")) == {"price": "7.10", "day": "2020-05-02"}


def test_a_value_on_a_page_of_thousands_like_it():
    wrapper = taught("dom", ("<p>a</p>" * 5000 + "<b>a</b>", {"x": "a"}), ("<p>a</p>" * 9 + "<b>c</b>", {"x": "c"}))
    assert read(wrapper, "<p>a</p><b>z</b>") == {"x": "z"}


def test_two_layouts_are_both_learned():
    old, new = "<table><tr><td id=cost>{}</td></tr></table>".format, "<div><span class=amount>{}</span></div>".format
    wrapper = taught(
        "dom", *((page(n), {"n": n}) for page, n in zip((old, new) * 2, ("11", "22", "33", "44"), strict=True))
    )
    assert [read(wrapper, page("55")) for page in (old, new)] == [{"n": "55"}] * 2


def test_quotes_and_odd_names_stay_text_in_xpaths():
    page = """<x:y a:b="it's"><b>"Joe's" price:</b> <i class="a'b">{}</i></x:y><i>other</i>""".format
    assert read(taught("dom", (page("Mug"), {"name": "Mug"})), page("Pan")) == {"name": "Pan"}


def test_pages_of_markdown_teach_too():
    example = LabelledPage(Page.from_markdown("# Mug\n\nPrice: **4**\n"), {"name": "Mug", "price": "4"})
    assert read(learn([example], "dom"), "<h1>Pan</h1><p>Price: <strong>9</strong></p>") == {
        "name": "Pan",
        "price": "9",
    }


@pytest.mark.parametrize(
    "sale",
    [
        "<del><span class=amount>$14.00</span></del> <ins><span class=amount>$9.50</span></ins>",
        "<span class=amount><del>$14.00</del> <ins>$9.50</ins></span>",
        "<span class=amount><s>$14.00</s> $9.50</span>",
        '<span class=amount style="text-decoration: line-through">$14.00</span> <span class=amount>$9.50</span>',
        "<span class=old-price><span class=amount>$14.00</span></span> <b><span class=amount>$9.50</span></b>",
        "<del>$14.00</del><span>Original price was: $14.00.</span><ins><span class=amount>$9.50</span></ins>",
    ],
)
@pytest.mark.parametrize("spelling", [r"$\1", r"<bdi><i>$</i>\1</bdi>"])
def test_a_struck_price_is_passed_over(spelling, sale):
    def page(prices):
        return re.sub(r"\$(\d+\.\d+)", spelling, f"<h1>Mug</h1><p class=price>Price: {prices}</p>")

    plain = "<span class=amount>${}</span>".format
    wrapper = taught("dom", *((page(plain(price)), {"price": price}) for price in ("4.20", "19.00")))
    result = wrapper.apply(document(page(sale)))
    assert result.item == {"price": "9.50"}
    assert result.evidence["price"].text.endswith("9.50")


def test_a_former_price_is_null_where_nothing_is_struck():
    page = "<p><del><span class=amount>{}</span></del> <span class=amount>{}</span></p>".format
    wrapper = taught("dom", (page("14.00", "9.50"), {"was": "14.00"}), (page("8.00", "7.10"), {"was": "8.00"}))
    assert read(wrapper, "<p><span class=amount>3.00</span></p>") == {"was": None}


@pytest.mark.parametrize("labels", [("4,20", "13,99", "19,00"), ("4,2", "13,99", "19")])
def test_labels_with_a_decimal_comma_for_a_page_with_a_point(labels):
    page = "<h1>Mug</h1><p>Price: <b>${}</b></p>".format
    examples = zip(("4.20", "13.99", "19.00"), labels, strict=True)
    wrapper = taught("auto", *((page(shown), {"price": label}) for shown, label in examples))
    assert read(wrapper, page("9.50")) == {"price": "9.50"}


def test_numbers_that_only_tags_part():
    page = "<p><span>{}</span><span>{}</span></p>".format
    assert read(taught("dom", (page("10.99", "10.25"), {"price": "10.25"})), page("8.00", "7.50")) == {"price": "7.50"}


def test_the_spare_rule_by_position_needs_no_class():
    def page(name, maker):
        facts = f'<div class="main"><p>{name}</p><p class="maker">{maker}</p><p>{name} set</p></div>'
        return f"<div></div><div><div></div>{facts}</div>", {"maker": maker}

    wrapper = taught("dom", page("Mug", "Acme"), page("Pan", "Bolt"), page("Pot", "Crux"))
    assert read(wrapper, page("Wok", "Dune")[0].replace('class="', 'class="v2-')) == {"maker": "Dune"}


def test_a_text_with_a_zero_less_is_reported_as_misread():
    examples = [(f"<b>{version}</b><p>Now sold</p>", {"version": version}) for version in ("2.4", "3.5", "4.7")]
    examples.append(("<b>1.1</b><p>Now 1.10</p>", {"version": "1.10"}))
    wrapper = taught("dom", *examples, types={"version": Field()})
    assert "right on 3 of 4 pages" in wrapper.summary()[0]


def test_a_label_of_a_blank_entity_does_not_shift_the_spans():
    page = Page.from_html("<h1>Mug</h1><p><i>&nbsp;</i> <b>Mug</b></p>")
    start = Document(page).markdown.rindex("Mug")
    spans = {"card": [None, Span(start, start + 3)]}
    wrapper = learn([LabelledPage(page, {"card": {"note": "&nbsp;", "kind": "Mug"}}, spans)], "dom")
    assert read(wrapper, "<h1>Big one</h1><p><i></i> <b>Pan</b></p>")["card"]["kind"] == "Pan"
