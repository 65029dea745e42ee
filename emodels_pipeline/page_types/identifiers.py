"""A product's codes: the seller's SKU, the maker's part number, and GTINs."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import chain, cycle, islice
from urllib.parse import unquote, urlsplit

from emodels_pipeline.document.align import fold
from emodels_pipeline.page_types.findings import Claim, Fields, Found, distinct, first, weigh
from emodels_pipeline.page_types.markup import Thing
from emodels_pipeline.page_types.survey import Survey, hints
from emodels_pipeline.page_types.words import words

_CODE = r"[^\W_](?:[a-zA-Z0-9а-яА-Я_./-]{0,38}[a-zA-Z0-9а-яА-Я])?"
_AFTER_CAPTION = re.compile(
    rf"(?P<mark>[ .]*[:：#№]*[ #]*\n?:? ?)(?P<code>(?:[A-Z\d.-]{{1,12}} ){{1,4}}[A-Z\d.-]{{2,12}}$|{_CODE})",
    re.MULTILINE,
)
_SKU_NAME = r"sku|(?:product|item|article|listing)[_-]?(?:sku|code|number|no|id)"
_SKU_ATTRIBUTE = re.compile(rf"(?:data-)?({_SKU_NAME})", re.IGNORECASE)
_IN_SCRIPT = re.compile(rf"""\b({_SKU_NAME})\\?["']?\s?[:=]\s?(?:\\?["']({_CODE})\\?["']|(\d{{3,}}))""", re.IGNORECASE)
_IN_URL = re.compile(r"(?<![a-zA-Z0-9])[a-zA-Z]{0,4}\d[a-zA-Z0-9]{3,24}(?![a-zA-Z0-9])")
_NO_CODE = re.compile(r"(?i)\W*|0|n/?a|none|null|undefined|.{41,}|.*[{}].*")
# The markup, the attributes and the address often repeat one internal id, so a clear caption outweighs all three.
_CAPTIONS = {"sku": 5.5, "reference": 2.8, "mpn": 0.8, "any_number": 0.6}
_MOST = 300
_DOUBT = 1.4


def _is_code(text: str) -> bool:
    return 2 < len(text) <= 40 and (any(map(str.isdigit, text)) or (text.isupper() and "-" in text))


def _captioned_codes(survey: Survey, caption: str) -> Iterator[Found]:
    """Yield the codes that follow one of the `words`, anywhere in a line."""
    text = survey.document.text
    for match in islice(words(caption).finditer(survey.lower), _MOST):
        if (after := _AFTER_CAPTION.match(text, match.end())) and survey.element_at(match.start()) not in survey.aside:
            start, end = after.span("code")
            # Adjacent tags leave no space between a code and the word after it.
            node = survey.document.nodes[survey.index_at(start)]
            end = min(end, node.offset + len(node.text))
            is_set_off = after["mark"] or node.offset == start or not match[0][-1].isalpha()
            if is_set_off and _is_code(text[start:end]) and not text.startswith(("%", " %"), end):
                yield survey.shown(start, end)


def _shown_claims(survey: Survey) -> Iterator[Claim]:
    other_codes = {found.place for caption in ("mpn", "gtin") for found in _captioned_codes(survey, caption)}
    for caption, weight in _CAPTIONS.items():
        for found in _captioned_codes(survey, caption):
            if found.place and (caption == "mpn" or found.place not in other_codes):
                is_hidden = survey.element_at(found.place[0]) in survey.hidden
                yield Claim("text", weight * (0.8 + 0.4 * survey.closeness(found.place[0]) - 0.4 * is_hidden), found)
    for node in survey.document.nodes:
        is_named = "sku" in hints(node.element).split() and survey.is_main(node.element)
        if is_named and re.fullmatch(_CODE, node.text) and _is_code(node.text):
            yield Claim("text", 2.2, survey.shown(node.offset, node.offset + len(node.text)))


def _echo_claims(survey: Survey) -> Iterator[Claim]:
    """Yield the codes beside the title that have no caption, but that the address repeats in some spelling."""
    path = fold(survey.url_path)
    title = fold(survey.title.value) if survey.title else ""
    for match in re.compile(_CODE).finditer(survey.document.text, max(survey.centre - 100, 0), survey.centre + 400):
        code = fold(match[0])
        if sum(map(str.isdigit, code)) >= 5 and code in path and code not in title:
            yield Claim("text", 3.0, survey.shown(*match.span()))
            yield Claim("url", 1.5, Found(match[0]))


def _source_claims(survey: Survey) -> Iterator[Claim]:
    """Yield what the page's attributes and scripts call a SKU or an id. A name with many values is a list's."""
    named: list[tuple[str, Found]] = []
    for element in survey.document.tree.iter("*"):
        fields = [(element.get("name", ""), "value")] if element.tag == "input" else []
        for name, attribute in [*fields, *((key, key) for key in element.attrib if key.startswith("data-"))]:
            if (match := _SKU_ATTRIBUTE.fullmatch(name)) and element not in survey.aside and len(named) < _MOST:
                named.append((match[1].lower(), survey.attribute(element, attribute)))
    for match in islice(chain.from_iterable(map(_IN_SCRIPT.finditer, survey.scripts())), _MOST):
        named.append((match[1].lower(), Found(match[2] or match[3], path="script", text=match[2] or match[3])))
    named = [(name, found) for name, found in named if _is_code(found.value)]
    uses, repeats = Counter(name for name, _ in named), Counter((name, found.value) for name, found in named)
    for name, found in named:
        share = repeats[name, found.value] / uses[name]
        yield Claim("source", (1.6 if "sku" in name else 1.0) * (0.4 + 0.6 * share), found)


def _url_claims(survey: Survey, others: list[Claim]) -> Iterator[Claim]:
    """The address confirms another witness's code, and proposes the long numbers in its path."""
    try:
        parts = urlsplit(unquote(survey.document.url))
    except ValueError:
        return
    address = f"{parts.path}?{parts.query}".lower()
    for claim in others:
        code = claim.found.value.lower()
        if len(code) > 3 and re.search(rf"(?<!\d){re.escape(code)}(?!\d)", address) and re.search(r"\d{3}", code):
            yield Claim("url", 1.5, Found(claim.found.value))
    path = parts.path if parts.scheme != "file" else ""
    codes = [code for code in _IN_URL.findall(path) if sum(map(str.isdigit, code)) >= 5]
    # The parts of a path narrow down from left to right.
    for code in reversed(codes + re.findall(r"(?<=[a-zA-Z])\d{7,}", path)):
        yield Claim("url", 1.45 if code in codes else 1.0, Found(code, path="url", text=code))
        if shown := re.search(rf"(?<!\w){code}(?!\w)", survey.document.text):
            yield Claim("text", 0.9, survey.shown(*shown.span()))


def read_sku(survey: Survey, offers: list[Thing]) -> Found | None:
    product = survey.subject
    stated = (
        (2.6, product.texts("sku")),
        (2.2, (found for offer in offers[:1] for found in offer.texts("sku", "itemOffered.sku"))),
        (1.6, product.texts("productID", "productGroupID")),
        (1.6, survey.markup.meta("product:retailer_item_id", "product:sku", "og:sku", "sku")),
    )
    claims = [
        Claim("markup", weight, found.meaning(code))
        for weight, values in stated
        for found in values
        if not _NO_CODE.fullmatch(code := re.sub(r"(?i)^(?:sku|mpn|isbn)\s?:\s?", "", found.value))
    ]
    claims += [*_shown_claims(survey), *_echo_claims(survey), *_source_claims(survey)]
    return weigh([*claims, *_url_claims(survey, claims)], _DOUBT)


def read_mpn(survey: Survey) -> Found | None:
    return first(survey.subject.texts("mpn", "offers.mpn"), _captioned_codes(survey, "mpn"))


def _gtin_type(code: str) -> str | None:
    """Name a code by its length and prefix, if its check digit is right."""
    values = [10 if character == "X" else int(character) for character in reversed(code)]
    if "X" not in code and sum(value * weight for value, weight in zip(values, cycle((1, 3)))) % 10 == 0:
        if len(code) == 13:
            prefixes = {"9790": "ismn", "978": "isbn13", "979": "isbn13", "977": "issn", "": "ean13"}
            return next(name for prefix, name in prefixes.items() if code.startswith(prefix))
        if len(code) in (8, 12, 14):
            return {8: "gtin8", 12: "upc", 14: "gtin14"}[len(code)]
    is_modulo_11 = sum(value * weight for weight, value in enumerate(values, 1)) % 11 == 0
    return {8: "issn", 10: "isbn10"}.get(len(code)) if is_modulo_11 else None


def read_gtins(survey: Survey, offers: list[Thing]) -> list[Fields]:
    routes = ("gtin", "gtin13", "gtin12", "gtin14", "gtin8", "isbn", "ean")
    values = chain(
        _captioned_codes(survey, "gtin"),
        *(thing.texts(*routes) for thing in (survey.subject, *offers[:1])),
        survey.markup.meta("product:ean", "product:upc", "product:isbn", "book:isbn", "og:upc"),
    )
    codes = distinct(found.meaning(fold(found.value).upper()) for found in values)
    return [
        {"type": code.meaning(kind), "value": code}
        for code in codes
        if re.fullmatch(r"[0-9]{7,13}[0-9X]", code.value) and code.value.strip("0") and (kind := _gtin_type(code.value))
    ]
