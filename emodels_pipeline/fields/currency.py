"""Currencies' signs and ISO 4217 codes, from price-parser's table."""

from price_parser._currencies import CURRENCIES, REPLACED_BY_EURO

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


def iso_currency(sign: str, locale: str = "") -> str | None:
    """Return the code of a currency's sign, or None if the locale does not tell which one is meant."""
    name = sign.replace(" ", "").lstrip("万萬만").rstrip(".").replace("￥", "¥").lower()
    if name not in _SHARED_SIGNS:
        return _CODE_OF.get(name) or (sign if len(sign) == 3 and sign.isupper() else None)
    # A code begins with that of its country.
    country = locale.rpartition("-")[2] if "-" in locale else _COUNTRY_OF.get(locale)
    local = (code for code in _SIGNS_OF if code[:2].lower() == country)
    return next((code for code in local if any(own.endswith(name) for own in _SIGNS_OF[code])), None)
