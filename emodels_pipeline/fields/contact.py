"""The types of contact details: `phone`, `email`, and `address` with its parts, which keep the page's words."""

import re
from functools import cache, partial

from emodels_pipeline.document.dates import parse_date
from emodels_pipeline.fields.type import FieldType

PHONE = re.compile(
    r"(?<![\w.,/-])(?=(?:[^\w\n]{0,3}\d){8})(?:\+\d{1,3}[ .-]?)?\(?\d{1,5}\)?(?:[ ./-]{1,2}\d{2,8}){1,4}\b"
)
_WHOLE_PHONE = re.compile(r"(?:tel:)?(\+?)([0-9( ][0-9 ()./–·-]{5,24}[0-9])")
# E.164 allows 15 digits.
_DIGITS = range(7, 16)
EMAIL = re.compile(r"(?<![\w.+-])[\w.+-]{1,64}@[\w-]{1,64}(?:\.[\w-]{1,64}){1,4}")
# As in `logo@2x.png`.
_FILE = re.compile(r"(?i).*\.(?:png|jpe?g|gif|webp|svg)")
_POSTCODE = re.compile(
    r"(?<![\w-])(?:[A-Z]{1,2}\d[A-Z\d]? ?\d[A-Z]{2}|[A-Z]\d[A-Z] ?\d[A-Z]\d|\d{4,5}(?:-\d{3,4})?)(?![\w-])"
)
_NO_PLACE = re.compile(r"@|://|www\.|[$€£]")


def _phone(text: str, url: str, locale: str) -> str | None:
    """Return its digits, after a `+` if the page gives the country's code."""
    if (match := _WHOLE_PHONE.fullmatch(text)) is None or parse_date(text):
        return None
    # In `+44 (0)20`, the zero is dialled only without the country's code.
    digits = re.sub(r"\(0\)|\D" if match[1] else r"\D", "", match[2])
    return match[1] + digits if len(digits) in _DIGITS else None


def _email(text: str, url: str, locale: str) -> str | None:
    address = text.removeprefix("mailto:").partition("?")[0]
    if not EMAIL.fullmatch(address) or _FILE.fullmatch(address):
        return None
    name, _, domain = address.partition("@")
    return f"{name}@{domain.lower()}"


@cache
def _postcodes() -> re.Pattern[str]:
    """Return the pattern of every country's codes, since a page may give an address in any."""
    from i18naddress import load_validation_data

    countries = (rules for key, rules in load_validation_data("all").items() if len(key) == 2)
    return re.compile("|".join(dict.fromkeys(f"(?:{rules['zip']})" for rules in countries if "zip" in rules)))


def _postcode(text: str, url: str, locale: str) -> str | None:
    code = text.upper()
    return code if any(map(str.isdigit, code)) and len(code) <= 12 and _postcodes().fullmatch(code) else None


def _place(pattern: str, text: str, url: str, locale: str) -> str | None:
    is_place = sum(map(str.isalpha, text)) > 1 and re.fullmatch(pattern, text) and not _NO_PLACE.search(text)
    return text.strip(" ,|") if is_place else None


# One word alone is a caption or a town.
_address = partial(_place, r"(?=.*[\d,]|.* .* ).{,200}")
_street = partial(_place, r".{,100}")
_city = partial(_place, r"(?!.*(?:\d{3}|:)).{,50}")

TYPES = (
    FieldType("phone", _phone, PHONE, names=r"(?:.* )?(?:(?:tele)?phone|tel|fax|mobile)(?: number| no)?"),
    FieldType("email", _email, EMAIL, names=r"(?:.* )?e ?mail(?: address)?"),
    FieldType("address", _address, names=r"(?:(?:full|postal|business|venue|mailing|office) )?address"),
    FieldType("street", _street, names=r"street(?: address)?"),
    FieldType("city", _city, names=r"city|town|(?:address )?locality"),
    FieldType("postcode", _postcode, _POSTCODE, names=r"(?:.* )?(?:post(?:al)? ?code|zip(?: ?code)?)"),
)
