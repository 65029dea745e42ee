"""The type `gtin`: an EAN, a UPC or an ISBN whose check digit is right."""

import re
from collections.abc import Iterator
from itertools import cycle

from emodels_pipeline.document.align import fold
from emodels_pipeline.document.mention import Mention
from emodels_pipeline.fields.code import captioned_codes
from emodels_pipeline.fields.layout import Layout, once_per_page
from emodels_pipeline.fields.product_data import in_markup, in_scripts, scripts_mention
from emodels_pipeline.fields.type import FieldType, Role, RoleCandidate, by_source

_GTIN = re.compile(r"(?<![\w-])(?:[0-9][ -]?){7,13}[0-9Xx](?![\w-])")
GTIN_KEYS = ("gtin", "gtin13", "gtin12", "gtin14", "gtin8", "isbn", "ean")
_PREFIXES = {"9790": "ismn", "978": "isbn13", "979": "isbn13", "977": "issn"}


def _check_digit(digits: str) -> str:
    return str(-sum(int(digit) * weight for digit, weight in zip(reversed(digits), cycle((3, 1)))) % 10)


def code_type(code: str) -> str | None:
    """Name an EAN, a UPC or an ISBN by its length and prefix, as AutoExtract does, if its check digit is right."""
    if not (re.fullmatch(r"[0-9]{7,13}[0-9X]", code) and code.strip("0")):
        return None
    if code[-1] == _check_digit(code[:-1]):
        kinds = {8: "gtin8", 12: "upc", 14: "gtin14", 13: _PREFIXES.get(code[:4]) or _PREFIXES.get(code[:3], "ean13")}
        if len(code) in kinds:
            return kinds[len(code)]
    values = (10 if character == "X" else int(character) for character in reversed(code))
    is_modulo_11 = sum(value * weight for weight, value in enumerate(values, 1)) % 11 == 0
    return {8: "issn", 10: "isbn10"}.get(len(code)) if is_modulo_11 else None


def parse_gtin(text: str, url: str = "", locale: str = "") -> str | None:
    """An ISBN of ten digits becomes the GTIN that stands for it."""
    code = fold(text).upper() if _GTIN.fullmatch(text) else ""
    if (kind := code_type(code)) == "isbn10":
        return f"978{code[:9]}{_check_digit('978' + code[:9])}"
    return code if kind and code[-1] == _check_digit(code[:-1]) else None


@once_per_page
def product_codes(layout: Layout) -> list[tuple[str, Mention]]:
    """Return each valid code of the page's product, ISSNs and short ISBNs too, with its source."""
    product = in_markup(layout)
    sources = {
        "text": captioned_codes(layout, "gtin"),
        "markup": [
            *(code for node in (*product.products, *product.offers[:1]) for code in node.texts(*GTIN_KEYS)),
            *layout.markup.meta("product:ean", "product:upc", "product:isbn", "book:isbn", "og:upc"),
        ],
    }
    if not any(sources.values()) and scripts_mention(layout, "gtin", "isbn", "barcode", '"ean', '"upc'):
        sources["script"] = [*in_scripts(layout).offer_texts(*GTIN_KEYS, "barcode", "upc")][:1]
    codes = [(source, code.meaning(fold(code.value).upper())) for source in sources for code in sources[source]]
    return [(source, code) for source, code in codes if code_type(code.value)]


def _gtin_candidates(layout: Layout) -> Iterator[RoleCandidate]:
    for rank, (source, code) in enumerate(product_codes(layout)):
        if gtin := parse_gtin(code.value):
            yield RoleCandidate(source, code.meaning(gtin), {"stated": 1, "later": rank > 0})


GTIN = Role(
    "gtin",
    r"(?:product )?(?:gtin|ean|upc|bar ?code)(?: ?\d+| code)?",
    _gtin_candidates,
    {"bias": -1} | by_source({"text": 4, "markup": 4, "script": 2.5}, later=-1),
    # A UPC is an EAN with a zero before it.
    lambda code: code.lstrip("0"),
    is_whole_type=True,
)
TYPE = FieldType("gtin", parse_gtin, _GTIN, (GTIN,))
