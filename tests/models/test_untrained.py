import dataclasses
import datetime
from decimal import Decimal
from pathlib import Path
from typing import Literal

import pydantic
import pytest

from emodels_pipeline import Extractor
from emodels_pipeline.errors import UsageError
from emodels_pipeline.fields.field import Field
from emodels_pipeline.fields.schema import Schema
from tests.page_types.pages import URL, in_a_shop, json_ld

SCHEMA = """
[fields.name]
[fields.old_price]
type = "price"
description = "the struck-out price before the discount"
[fields.code]
pattern = '[A-Z]{2}-\\d+'
examples = ["KT-77"]
[fields.finish]
choices = ["Matt", "Glossy"]
"""
LAMP = """<p><del>$30.00</del> <b class="price">$24.90</b></p><p>Sold out</p>
<p>Quote DL-200 when you call.</p><p>Finish: glossy</p><p>EAN: 4006381333931</p>"""


def kinds(schema):
    return {name: (field.kind, field.is_list) for name, field in schema.items()}


def test_a_suffix_is_a_type_only_if_it_names_one():
    schema = Schema.parse("name, price:Price,og:title,og:image,dc:subject,")
    assert {name: field.kind for name, field in schema.items()} == {
        "name": "text",
        "price": "price",
        "og:title": "text",
        "og:image": "text",
        "dc:subject": "text",
    }


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_schema_file_reads_a_page(encoding):
    Path("shop.toml").write_text(SCHEMA, encoding=encoding, newline="\r\n")
    item = Extractor.for_schema("shop.toml").extract(f"<h1>Desk lamp</h1>{LAMP}", URL).item
    assert item == {"name": "Desk lamp", "old_price": "30.00", "code": "DL-200", "finish": "Glossy"}


def test_a_pydantic_model_and_a_dataclass_are_schemas():
    class Review(pydantic.BaseModel):
        stars: int

    class Product(pydantic.BaseModel):
        price: Decimal | None
        ean: str = pydantic.Field(json_schema_extra={"type": "gtin"})
        since: datetime.date
        colour: Literal["red", "blue"]
        tags: list[str]
        reviews: list[Review]

    @dataclasses.dataclass
    class Offer:
        in_stock: bool
        cost: str = dataclasses.field(metadata={"type": "price"})

    assert kinds(Schema.of(Product)) == {
        "price": ("number", False),
        "ean": ("gtin", False),
        "since": ("date", False),
        "colour": ("choice", False),
        "tags": ("text", True),
        "reviews": ("records", True),
    }
    assert kinds(Schema.of(Offer)) == {"in_stock": ("boolean", False), "cost": ("price", False)}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[fields.a]\ntype = 'money'", "unknown type 'money'. Known: text, number, price"),
        ("[fields.a]\npattern = '('", "no regular expression"),
        ("[fields.a]\ntype = 'choice'", "go together"),
        ("[fields.a]\npattern = 'x'\nexamples = ['y']", "does not match the pattern"),
        ("[fields.a]\nkind = 'price'", "unknown setting 'kind'"),
        ("", "has no fields"),
        ("[fields", "is not TOML"),
    ],
)
def test_a_wrong_schema_names_its_fault(text, message):
    Path("shop.toml").write_text(text)
    with pytest.raises(UsageError, match=message):
        Schema.of("shop.toml")


def test_a_field_is_stored_whole():
    row = Field("choice", categories=("a",), meanings=(("yes", "a"),), examples=("a",))
    field = Field("records", is_list=True, fields=(("row", row),))
    assert Field.from_json(field.as_json()) == field


def test_named_fields_get_what_their_roles_know():
    extractor = Extractor.for_fields(
        "price,sale_price:price,old_price:price,ean:gtin,in_stock:boolean,sold_out:boolean"
    )
    assert extractor.extract(in_a_shop(LAMP), URL).item == {
        "price": "$24.90",
        "sale_price": "24.90",
        "old_price": "30.00",
        "ean": "4006381333931",
        "in_stock": "false",
        "sold_out": "true",
    }


@pytest.mark.parametrize("fields", ["ean,old_price", "ean:gtin,old_price:price"])
def test_a_field_that_the_page_lacks_is_null(fields):
    page = in_a_shop('<p class="price">$24.90</p><a>Size guide</a><p>EAN: 4006381333932</p>')
    assert Extractor.for_fields(fields).extract(page, URL).item == {"ean": None, "old_price": None}


def test_a_value_in_markup_or_a_script_is_read_as_written():
    data = '<script>window.__STATE__ = {"item": {"id": 7, "weight": 1.125}}</script>'
    head = json_ld("Product", name="Desk lamp", aggregateRating={"ratingValue": 4.667}) + data
    result = Extractor.for_fields("ratingValue:number,weight:number").extract(in_a_shop("", head), URL)
    assert result.item == {"ratingValue": "4.667", "weight": "1.125"}
    assert result.evidence["weight"].path == "script[__STATE__].item.weight"
