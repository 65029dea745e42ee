"""The amounts of money that a page shows, also those that its tags cut into pieces, and their currencies."""

import re
from bisect import bisect_left
from collections.abc import Iterator
from decimal import Decimal
from operator import attrgetter
from typing import NamedTuple

from price_parser._currencies import CURRENCIES, REPLACED_BY_EURO

from emodels_pipeline.document import Document, TextNode
from emodels_pipeline.document.align import Slice
from emodels_pipeline.document.values import NUMBER, parse_price

# The signs and ISO 4217 codes are price-parser's.
_SIGNS_OF = {
    code: {sign.rstrip(".\u200f").lower() for sign in (code, known["s"], known["sn"], *known.get("sn2", ()))}
    for code, known in CURRENCIES.items()
    if code not in REPLACED_BY_EURO
}
# The table lacks these signs, or also gives them to a currency that few shops use.
_USUAL = (
    {"£": "GBP", "p": "GBP", "euro": "EUR", "euros": "EUR", "fr": "CHF", "лв": "BGN", "₺": "TRY", "nis": "ILS"}
    | {"₽": "RUB", "руб": "RUB", "грн": "UAH", "₸": "KZT", "us$": "USD", "c$": "CAD", "a$": "AUD"}
    | {"₩": "KRW", "원": "KRW", "元": "CNY", "rmb": "CNY", "nt$": "TWD", "₱": "PHP", "บาท": "THB"}
)
_CODE_OF = {sign: code for code, signs in _SIGNS_OF.items() for sign in signs} | _USUAL
_SHARED_SIGNS = ("$", "¥", "kr", "rs")
_COUNTRY_OF = {"sv": "se", "no": "no", "nb": "no", "da": "dk", "is": "is", "ja": "jp", "zh": "cn"}
# Beside a number, these are more often words, makes or units.
_ALSO_WORDS = "ALL AMD ANG BAM BOB BSD BTN CHE CUP CVE GEL IMP KGS MGA MOP SCR SOS SRD SSP STD TMT TOP USN XXX"

CODES = f"(?=[A-Z]{{3}})(?:{'|'.join(sorted(_SIGNS_OF.keys() - _ALSO_WORDS.split()))}|NIS)"
_SIGNS = r"[£¥￥฿৳₠-₿]"
_PREFIXES = r"(?:US|CA|AU|NZ|HK|NT|MX|[ACRS]) ?\$|Rs\.?|Rp\.?|RM|R|S/\.?|[Kk]r\.?|Fr\.|KSh|лв\.?"
_BEFORE = re.compile(rf"((?<![^\W\d])(?:{CODES}|{_PREFIXES})|\$|{_SIGNS})\s?$")
_AFTER = re.compile(
    rf"(?:[.,][-–—]{{1,2}})?\s?((?:\$|{_SIGNS})(?!\d)|[万萬만]?[円元원]|¢|:-|(?:{CODES}|[Ee]uros?|zł|Kč|Ft|[Ll]ei|kr|kn|TL|din|дин|đ"
    r"|руб|р(?=\.)|грн|лв|тг|ש\"ח|ر\.س|د\.إ|ريال|درهم|جنيه|تومان|บาท)(?![^\W\d]))"
)
PRICE = re.compile(
    rf"(?:(?<![^\W\d])(?:{CODES}|{_PREFIXES})|\$|{_SIGNS}) ?{NUMBER.pattern}|{NUMBER.pattern}{_AFTER.pattern}"
)
_CENTS = re.compile(rf"\s?[.,]?\s?(?P<sign>\$|{_SIGNS})?\s?(?P<cents>\d\d)(?![\d%]|[.,]\d)")
_IN_A_WORD = re.compile(r"(?<=[a-zA-Z]{2})")
_DIGIT = re.compile(r"\d")
_MOST_DIGITS = 16
_WIDE = str.maketrans("０１２３４５６７８９，．٬٫", "0123456789,.,.")
_UNDER_ONE = re.compile(r"(?:(?<![^\s$£€(])[-–—]|(?<![^\s$£(])|(?<=^€)|(?<=\s€)(?<!\d\s€))[.,]\Z")
# These have thousandths, or are never written with a dot between thousands.
_WITH_DECIMAL_POINT = ("£", "GBP", "KWD", "BHD", "OMR", "JOD", "د.ك")
_DECIMAL_POINT_LANGUAGES = ("en", "zh", "ja", "ko", "he", "th")
_POINT_LOCALES = ("en", "en-us", "en-ca", "en-au", "en-nz")
_COMMA_LANGUAGES = ("de", "fr", "nl", "it", "es", "pt", "fi")
_PENCE = re.compile(r"p(?![\w./])")
_ANY_SIGN = r"(?:[A-Z]{0,2}[$£€¥₹]|\b[A-Z]{3}\b|\bkr\b|zł|Kč)"
_FIGURE = rf"({NUMBER.pattern})( ?[kK]\b)?"
_RANGE = re.compile(rf"{_FIGURE}(?: ?{_ANY_SIGN})?(?: ?(?:[-–—~]|to|bis|à|and) ?(?:{_ANY_SIGN} ?)?{_FIGURE})?")
PRICED_RANGE = re.compile(rf"{_ANY_SIGN} ?{_RANGE.pattern}\+?|{_RANGE.pattern} ?{_ANY_SIGN}")
_SCALES = {"¢": -2, "p": -2, "万": 4, "萬": 4, "만": 4}


def iso_currency(sign: str, locale: str = "") -> str | None:
    """Return the code of a currency's sign, or None if the locale does not tell which one is meant."""
    name = sign.replace(" ", "").lstrip("万萬만").rstrip(".").replace("￥", "¥").lower()
    if name not in _SHARED_SIGNS:
        return _CODE_OF.get(name) or (sign if len(sign) == 3 and sign.isupper() else None)
    # A code begins with that of its country.
    country = locale.rpartition("-")[2] if "-" in locale else _COUNTRY_OF.get(locale)
    local = (code for code in _SIGNS_OF if code[:2].lower() == country)
    return next((code for code in local if any(own.endswith(name) for own in _SIGNS_OF[code])), None)


class Amount(NamedTuple):
    """A number at `start:end` of the document's text, and the place of the currency beside it, if any."""

    value: Decimal
    start: int
    end: int
    currency: Slice | None

    @property
    def place(self) -> Slice:
        """Where the number stands, together with its currency."""
        start, end = self.currency or (self.start, self.end)
        return min(start, self.start), max(end, self.end)


def amounts(document: Document) -> list[Amount]:
    """Return every number on a page as an amount, with or without a currency."""
    return document.derived(_read_amounts)


def amounts_in(document: Document, start: int, end: int) -> list[Amount]:
    """Return the amounts with a currency in a slice of the text."""
    found = amounts(document)
    first, last = (bisect_left(found, offset, key=attrgetter("start")) for offset in (start, end))
    return [amount for amount in found[first:last] if amount.currency]


def _read_amounts(document: Document) -> list[Amount]:
    found, text = list(_amounts(document)), document.text
    marks = {text[amount.end - 3] for amount in found if amount.currency and amount.end - amount.start > 3}
    uses_point = "." in marks and "," not in marks and document.locale.startswith(_DECIMAL_POINT_LANGUAGES)
    return [_scaled(_with_thousandths(amount, document, uses_point), document) for amount in found]


def _with_thousandths(amount: Amount, document: Document, uses_point: bool) -> Amount:
    """Read `1.245` or `1,659` as little more than one, where that is the currency's or the page's decimal mark."""
    written = document.text[amount.start : amount.end]
    if not (amount.currency and re.fullmatch(r"[0-9]{1,3}[.,][0-9]{3}", written)):
        return amount
    sign = document.text[slice(*amount.currency)]
    # A template may declare the wrong language, and a price in thousands tends to end in 0.
    is_odd = not written.endswith("0")
    if "." in written:
        is_dollars = is_odd and sign == "$" and document.locale in _POINT_LOCALES
        is_decimal = sign in _WITH_DECIMAL_POINT or uses_point or is_dollars
    else:
        ends_in_euros = sign == "€" and amount.currency[0] > amount.start
        is_decimal = is_odd and ends_in_euros and document.locale.startswith(_COMMA_LANGUAGES)
    return amount._replace(value=Decimal(written.replace(",", "."))) if is_decimal else amount


def _scaled(amount: Amount, document: Document) -> Amount:
    """Read `79p`, `99¢` and `1.2万元` in whole units."""
    is_pence = not amount.currency and amount.end - amount.start <= 2 and _PENCE.match(document.text, amount.end)
    if is_pence and document.locale.endswith("-gb"):
        amount = amount._replace(currency=(amount.end, amount.end + 1))
    scale = amount.currency and amount.currency[0] >= amount.end and _SCALES.get(document.text[amount.currency[0]])
    return amount._replace(value=Decimal(f"{amount.value.scaleb(scale):f}")) if scale else amount


def _amounts(document: Document) -> Iterator[Amount]:
    text, done = document.text, 0
    nodes = {node.offset: node for node in document.nodes}
    for node in (node for node in document.nodes if _DIGIT.search(node.text)):
        for match in NUMBER.finditer(node.text if node.text.isascii() else node.text.translate(_WIDE)):
            start, end = node.offset + match.start(), node.offset + match.end()
            if start < done or end - start > _MOST_DIGITS or (value := parse_price(match[0])) is None:
                continue
            if len(match[0]) == 2 and (zero := _UNDER_ONE.search(text, max(start - 2, done + bool(done)), start)):
                value, start = Decimal(f"0.{int(value):02}"), zero.start()
            # A number that ends a word, as in `GTX5 $`, is no amount.
            after = None if _IN_A_WORD.match(node.text, match.start()) else _sign_after(text, end)
            cents = _CENTS.match(text, end)
            if cents and not re.search(r"[.,]\d\d?$", match[0]) and _are_cents(cents, nodes):
                value, end = Decimal(f"{int(value)}.{cents['cents']}"), cents.end()
                after = cents.span("sign") if cents["sign"] else _sign_after(text, end)
            # In `10 € 12 €`, the first sign is not the second number's.
            sign = _sign_before(text, max(start - 6, done), start) or after
            done = max(end, sign[1]) if sign else end
            yield Amount(value, start, end, sign)


def _sign_before(text: str, earliest: int, start: int) -> Slice | None:
    """Find the currency before a number. On another line, it must stand alone."""
    match = _BEFORE.search(text, earliest, start)
    is_joined = match and ("\n" not in match[0] or text[max(match.start() - 1, 0)] == "\n")
    return match.span(1) if match and is_joined else None


def _sign_after(text: str, end: int) -> Slice | None:
    match = _AFTER.match(text, end)
    is_joined = match and ("\n" not in match[0] or text[match.end() : match.end() + 1] in ("\n", ""))
    return match.span(1) if match and is_joined else None


def _are_cents(match: re.Match[str], nodes: dict[int, TextNode]) -> bool:
    """Tell whether two digits after a whole number are its cents: `19€99`, or in a tag of their own."""
    if re.fullmatch(r"€\d\d", match[0]):
        return True
    node = next((nodes[i] for i in range(match.start("cents"), match.start() - 1, -1) if i in nodes), None)
    if node is None or not re.fullmatch(r"\W*\d\d(?:\W*| ?\w{1,3})", node.text):
        return False
    is_named = re.search(r"cent|decimal|fraction|sup", f"{node.element.tag!s} {node.element.get('class')}".lower())
    return bool(is_named or re.fullmatch(r"\d\d|\s?[.,]\s?\d\d", match[0]))


def parse_range(text: str, url: str, locale: str) -> str | None:
    """Read an amount or two, such as a salary, as `80000-100000`."""
    if not (match := _RANGE.search(text)) or not (low := parse_price(match[1])):
        return None
    high = parse_price(match[3] or "") or Decimal(0)
    # In `$80-100k`, the k counts for both.
    low, high = low * (1000 if match[2] or (match[4] and low <= high) else 1), high * (1000 if match[4] else 1)
    return f"{low:f}-{high:f}" if high > low else f"{low:f}"
