import json

import pytest

from emodels_pipeline.document import Document, Page
from emodels_pipeline.document.result import evidence_in
from emodels_pipeline.models.lists.model import ListModel
from tests.models.lists.pages import TEAS, card, column, document, framed, grid, read, records, slug

NAMES = [name for name, _ in TEAS]
PRICES = [price for _, price in TEAS]
OTHERS = [("Clay Pot", "24.00"), ("Glass Cup", "5.00"), ("Tea Strainer", "2.50"), ("Bamboo Tray", "9.00")]
CAROUSEL = f'<section class="carousel"><h2>You may also like</h2>{"".join(card(*other) for other in OTHERS)}</section>'


def test_the_main_list_is_read_without_menus_filters_carousels_or_buttons():
    assert records(framed(grid() + CAROUSEL)) == [
        {
            "name": name,
            "url": f"https://shop.test/p/{slug(name)}",
            "price": price,
            "image": f"https://shop.test/{slug(name)}.jpg",
        }
        for name, price in TEAS
    ]


def test_every_value_has_evidence_at_its_own_place():
    html = framed(grid() + '<a rel="next" href="?page=2">Next</a>')
    result, page = read(html), document(html)
    assert [row.keys() for row in result.evidence["records"]] == [row.keys() for row in result.item["records"]]
    assert [row["price"].text for row in result.evidence["records"]] == [f"£{price}" for price in PRICES]
    for evidence in evidence_in(result.evidence):
        shown = page.tree.xpath(evidence.path) if evidence.path else [page.markdown[evidence.start : evidence.end]]
        assert shown == [evidence.text]


LAYOUTS = {
    "an advert": '<div class="grid">'
    + "".join(card(*tea) for tea in TEAS[:3])
    + '<div class="ad">Sponsored: <a href="https://ads.test/">Win a holiday</a></div>'
    + "".join(card(*tea) for tea in TEAS[3:])
    + "</div>",
    "sections": f"<section><h2>Black</h2>{grid(TEAS[:4])}</section><section><h2>Other</h2>{grid(TEAS[4:])}</section>",
    "siblings": "".join(
        f'<h3><a href="/p/{slug(name)}">{name}</a></h3><p>A fine {name} from the hills.</p><p>£{price}</p>'
        for name, price in TEAS
    ),
    "terms": "<dl>"
    + "".join(f'<dt><a href="/p/{slug(name)}">{name}</a></dt><dd>£{price}</dd>' for name, price in TEAS)
    + "</dl>",
    "pairs of table rows": "<table>"
    + "".join(
        f'<tr class="a"><td><a href="/p/{slug(name)}">{name}</a></td></tr><tr><td>£{price} for 100 g</td></tr>'
        for name, price in TEAS
    )
    + "</table>",
    "a copy for small screens": f'<div class="wide">{grid()}</div><div class="narrow">{grid()}</div>',
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_rows_are_found_however_they_lie(layout):
    assert records(framed(LAYOUTS[layout]), "name,price:price") == [{"name": n, "price": p} for n, p in TEAS]


def test_a_page_need_not_have_a_body_tag():
    assert column(records(f"<!doctype html><title>Teas</title><main>{grid()}</main>"), "name") == NAMES


def test_the_last_page_may_have_a_single_row():
    assert records(framed(grid(TEAS[:1])), "name,price:price") == [{"name": "Assam Gold", "price": "4.20"}]


def test_a_row_that_lacks_a_value_has_null_and_shifts_nothing():
    html = framed(grid()).replace('<span class="price">£3.90</span>', "")
    assert column(records(html), "price") == [None if price == "3.90" else price for price in PRICES]


def test_a_struck_price_is_the_old_one():
    rows = records(framed(grid([(*TEAS[0], "<del>£9.99</del> "), *TEAS[1:]])))
    assert column(rows, "price") == PRICES
    assert column(rows, "old_price") == ["9.99", None, None, None, None, None]


def test_the_price_with_tax_is_the_one_that_a_shopper_pays():
    cards = (
        card(name, price).replace(
            "</span>", f'</span> <span class="price-tax">Ex Tax: £{float(price) / 1.2:.2f}</span>'
        )
        for name, price in TEAS
    )
    assert column(records(framed("".join(cards))), "price") == PRICES


def test_other_columns_are_named_by_their_captions_and_aligned_by_them():
    more = [f"<p>Origin: Hill {n}</p>" * (n != 2) + f"<p><b>Weight:</b> {n}00 g</p>" for n in range(1, 7)]
    rows = records(framed(grid([(*tea, text) for tea, text in zip(TEAS, more, strict=True)])))
    assert column(rows, "Origin")[:3] == ["Hill 1", None, "Hill 3"]
    assert column(rows, "Weight")[:3] == ["100 g", "200 g", "300 g"]


def test_highlighted_words_stay_in_their_text():
    html = "".join(
        f'<div class="result"><h3><a href="/{n}">About <b>tea</b> number {n}</a></h3>'
        f"<p>All that is known of {'<b>tea</b>' if n % 2 else 'it'} in the year 190{n}, told at length.</p></div>"
        for n in range(6)
    )
    assert records(framed(html))[1] == {
        "name": "About tea number 1",
        "url": "https://shop.test/1",
        "text": "All that is known of tea in the year 1901, told at length.",
    }


ARTICLE = "".join(f"<p>{'Tea was first drunk in China, many centuries ago. ' * n}</p>" for n in (3, 5, 2, 6, 4))


@pytest.mark.parametrize(
    "html",
    [
        framed(ARTICLE),
        framed(f'<p class="price">£4.20</p><button>Add to basket</button><p>A malty tea for mornings.</p>{CAROUSEL}'),
        framed("<p>No products match your filters.</p>"),
        f"<title>404 Not Found</title>{grid()}",
        "",
    ],
    ids=["article", "product", "no results", "error", "empty"],
)
def test_a_page_with_no_list_gives_none(html):
    result = read(html)
    assert (result.item, result.evidence) == ({"records": [], "next": None}, {})


def test_a_page_that_cannot_be_read_gives_its_error():
    [result] = ListModel.pretrained().read([Document(Page("https://shop.test/a.pdf", b"%PDF-1.4"))])
    assert "not a web page" in result.error


def test_a_long_list_is_whole():
    teas = [(f"Blend {number}", f"{number}.50") for number in range(1, 3201)]
    assert column(records(framed(grid(teas)), "price:price"), "price") == [price for _, price in teas]


def test_a_list_that_is_only_in_a_script_is_found():
    products = [{"title": n, "url": f"/p/{slug(n)}", "price": {"amount": float(p)}, "stock": 3} for n, p in TEAS]
    menu = [{"name": f"Section {number}", "url": f"/{number}"} for number in range(20)]
    data = json.dumps({"props": {"menu": menu, "products": products}})
    html = framed(f'<div id="app"></div><script id="__NEXT_DATA__" type="application/json">{data}</script>')
    result = read(html)
    assert column(result.item["records"], "name") == NAMES
    first = {"name": "Assam Gold", "url": "https://shop.test/p/assam-gold", "price": "4.2", "stock": "3"}
    assert result.item["records"][0] == first
    assert result.evidence["records"][1]["name"].path == "script[__NEXT_DATA__].props.products[1].title"
    assert records(html, "name,stock:number")[0] == {"name": "Assam Gold", "stock": "3"}


def test_a_rows_link_is_the_one_around_its_name():
    swatches = "".join(f'<a href="/p/{{0}}?tin={colour}"><img src="/{{0}}-{colour}.jpg"></a>' for colour in "rrg")
    cards = (card(name, price).replace("<img", swatches.format(slug(name)) + "<img") for name, price in TEAS)
    assert column(records(framed("".join(cards))), "url") == [f"https://shop.test/p/{slug(name)}" for name in NAMES]


DIRECTORIES = {
    "a button": '<div class="branch"><h3>{name}</h3><p>{number} High Street</p><a href="tel:555{number}">Call</a> '
    '<a href="https://maps.test/?q={number}+High+Street">Directions</a> <a href="{path}">View details</a></div>',
    "an icon": '<li>Notice {number} of 2024 on {name} <a href="{path}"><img src="/icons/pdf.png"></a></li>',
    "a plain paragraph": '<p><a href="{path}">Regulations for {name}, 20{number}</a></p>',
}


@pytest.mark.parametrize("link", DIRECTORIES)
def test_a_rows_link_is_found_whatever_its_text(link):
    paths = [f"/shops/{slug(name)}" if link == "a button" else f"/files/{slug(name)}.pdf" for name in NAMES]
    rows = (DIRECTORIES[link].format(name=NAMES[n], number=n + 10, path=path) for n, path in enumerate(paths))
    assert column(records(framed("".join(rows))), "url") == [f"https://shop.test{path}" for path in paths]


def test_rows_that_share_a_link_are_kept_if_they_differ_in_anything():
    towns = ["Oslo", "Leeds", "Porto"]
    jobs = [(*tea, f'<p class="location">{town}</p>') for tea in TEAS[:2] for town in towns]
    assert column(records(framed(grid(jobs))), "location") == towns * 2
    assert column(records(framed(grid(jobs)), "name"), "name") == [name for name, *_ in jobs]


def test_a_name_is_read_without_its_hidden_words():
    html = framed(grid()).replace("</a></h3>", '<span class="sr-only"> (opens in a new tab)</span></a></h3>')
    assert column(records(html), "name") == NAMES
