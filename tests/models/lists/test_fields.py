from emodels_pipeline.fields.field import Field
from emodels_pipeline.models.model import Model
from tests.models.lists.pages import TEAS, column, document, framed, grid, records

BRANDS = ["Twinings", "Ito En", "Fortnum", "Teavivre", "Whittard", "Tick Tock"]


def with_more(more):
    return framed(grid([(*tea, more(number)) for number, tea in enumerate(TEAS)]))


def test_a_field_with_no_type_is_normalised_as_shown_and_a_typed_one_is_normalised():
    assert records(framed(grid()), "title,price,link")[0] == {
        "title": "Assam Gold",
        "price": "£4.20",
        "link": "https://shop.test/p/assam-gold",
    }
    assert records(framed(grid()), "cost:price,photo:image")[0] == {
        "cost": "4.20",
        "photo": "https://shop.test/assam-gold.jpg",
    }


def test_fields_are_found_by_their_classes_captions_types_and_patterns():
    html = with_more(
        lambda n: (
            f'<div class="tile-brand">{BRANDS[n]}</div><p>Rating: 4.{n} of 5</p>'
            f"<p>{n + 1} May 2024</p><p>Item KT-7{n}</p>"
        )
    )
    schema = {
        "brand": Field(),
        "rating": Field("number", normalised=True),
        "packed": Field("date", normalised=True),
        "code": Field(pattern=r"[A-Z]{2}-\d+"),
    }
    assert records(html, schema)[1] == {"brand": "Ito En", "rating": "4.1", "packed": "2024-05-02", "code": "KT-71"}


def test_a_field_that_no_row_shows_is_null():
    assert column(records(framed(grid()), "name,ean:gtin"), "ean") == [None] * len(TEAS)


def test_a_field_of_many_values_has_each_of_them():
    html = with_more(lambda n: " ".join(f'<span class="tag">tag{n}{i}</span>' for i in range(n % 3 + 1)))
    rows = records(html, {"name": Field(), "tags": Field(is_list=True)})
    assert column(rows, "tags")[:3] == [["tag00"], ["tag10", "tag11"], ["tag20", "tag21", "tag22"]]


def test_a_schema_may_name_the_records_themselves():
    schema = {"teas": Field("records", is_list=True, fields=(("name", Field()),))}
    assert records(framed(grid()), schema) == [{"name": name} for name, _ in TEAS]


def test_a_day_in_an_attribute_stands_in_for_a_relative_one():
    html = with_more(lambda n: f'<time datetime="2024-05-0{n + 1}T10:00">{n + 2} days ago</time>')
    assert records(html, "name,date:date")[0] == {"name": "Assam Gold", "date": "2024-05-01"}


def test_the_rows_vote_on_what_the_tagger_finds_for_a_field_that_nothing_names():
    html = with_more(lambda n: f"<div>{BRANDS[n]}</div><div>Call +44 20 7946 010{n} today</div>")
    assert column(records(html, "name,phone"), "phone")[1] == "+44 20 7946 0101"


def test_fields_may_be_parts_of_one_text():
    towns = ["Portland, OR 97201", "Austin, TX 78701", "San Diego, CA 92101"] * 2
    html = with_more(lambda n: f"<p>{n + 12} Main Street, {towns[n]}</p>")
    third = {"street": "14 Main Street", "city": "San Diego", "postcode": "92101", "fax": None}
    assert records(html, "street,city,postcode,fax")[2] == third


def test_an_item_may_hold_records():
    sizes = "".join(
        f'<li><span class="weight">{n}00 g</span> <span class="price">£{n}.50</span></li>' for n in (1, 2, 3)
    )
    html = framed(f'<p class="price">£1.50</p><button>Add to basket</button><h2>Packs</h2><ul>{sizes}</ul>')
    price = Field("price", normalised=True)
    schema = {"price": price, "packs": Field("records", is_list=True, fields=(("weight", Field()), ("price", price)))}
    [result] = Model.for_schema(schema).read([document(html)])
    assert result.item == {"price": "1.50", "packs": [{"weight": f"{n}00 g", "price": f"{n}.50"} for n in (1, 2, 3)]}
    assert result.evidence["packs"][2]["weight"].text == "300 g"
