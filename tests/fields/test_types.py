import pytest

from emodels_pipeline.fields.field import Field
from emodels_pipeline.fields.money import iso_currency
from emodels_pipeline.fields.roles import role_of


@pytest.mark.parametrize(
    ("kind", "text", "value"),
    [
        ("price", "Now 1.299,00 €", "1299.00"),
        ("price", "3 for $4.20", "4.20"),
        ("price", "Free", None),
        ("number", "1,203 reviews", "1203"),
        ("date", "4 Sep 2025", "2025-09-04"),
        ("date", "14 ส.ค. 2566", "2023-08-14"),
        ("date", "4 Sep 2566", None),
        ("url", "../a b/c", "https://shop.example/a%20b/c"),
        ("image", "/a.jpg", "https://shop.example/a.jpg"),
        ("image", "data:image/gif;base64,R0lG", None),
        ("image", "/about.html", None),
        ("person", "By Ada Byrne", "Ada Byrne"),
        ("person", "Byron Lee", "Byron Lee"),
        ("person", "https://example.com/ada", None),
        ("gtin", "400 6381 333931", "4006381333931"),
        ("gtin", "4006381333932", None),
        ("gtin", "0-306-40615-2", "9780306406157"),
        ("gtin", "Size guide", None),
        ("gtin", "00000000", None),
        ("phone", "+44 (0)20 7946 0958", "+442079460958"),
        ("phone", "(555) 010-2030", "5550102030"),
        ("phone", "2025-09-04", None),
        ("email", "mailto:Ada@Example.COM?subject=Hi", "Ada@example.com"),
        ("email", "logo@2x.png", None),
        ("availability", "https://schema.org/SoldOut", "OutOfStock"),
        ("availability", "Only 2 left", "InStock"),
        ("availability", "Free delivery", None),
        ("boolean", "Ja", "true"),
        ("boolean", "Perhaps", None),
    ],
)
def test_a_typed_value_is_normalised_or_null(kind, text, value):
    assert Field(kind, normalised=True).normalise(text, "https://shop.example/p/1") == value


def test_a_pattern_and_a_choice_refuse_other_values():
    code, colour = Field(pattern=r"[A-Z]{2}-\d+"), Field("choice", categories=("Red", "Dark blue"))
    assert [code.normalise("KT-77"), code.normalise("KT-77 blue")] == ["KT-77", None]
    assert [colour.normalise("DARK BLUE"), colour.normalise("Green")] == ["Dark blue", None]


def test_a_number_in_markup_is_as_written():
    number = Field("number", normalised=True)
    assert (number.normalise_stated("4.667"), number.normalise("4.667")) == ("4.667", "4667")


@pytest.mark.parametrize(
    ("sign", "locale", "code"),
    [
        *(("€", "", "EUR"), ("£", "", "GBP"), ("din", "", "RSD"), ("zł", "", "PLN"), ("CA $", "", "CAD")),
        *(("$", "en", None), ("$", "ca", None), ("$", "en-ca", "CAD"), ("$", "pt-pt", None), ("kr.", "da", "DKK")),
        *(("¥", "", None), ("¥", "zh", "CNY"), ("Rs.", "en-pk", "PKR"), ("Rs", "en-in", "INR"), ("abc", "", None)),
    ],
)
def test_a_shared_sign_has_a_code_only_where_the_page_tells(sign, locale, code):
    assert iso_currency(sign, locale) == code


@pytest.mark.parametrize(
    ("name", "field", "role"),
    [
        ("salePrice", Field("price"), "price"),
        ("old_price", Field(), "former_price"),
        ("before", Field("price", description="the struck-out price before the discount"), "former_price"),
        ("shipping_cost", Field("price"), None),
        ("code", Field("gtin"), "gtin"),
        ("in_stock", Field("boolean"), "availability"),
        ("price", Field("date"), None),
        ("price", Field("price", is_list=True), None),
    ],
)
def test_a_field_has_the_role_that_its_name_and_type_tell(name, field, role):
    assert getattr(role_of(name, field), "name", None) == role
