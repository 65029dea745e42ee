"""Finding calendar dates in text, in many languages and quickly enough to try every line of a page."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import date
from functools import cache
from importlib import import_module
from typing import NamedTuple

# Where two languages give one word to different months, the earlier wins, unless the page declares the later.
_LANGUAGES = "en de fr es it pt nl sv da nb fi pl cs sk hu ro tr ru uk bg el ar he hi bn ta kn id ca hr sl lt lv et th"
_MONTHS = "january february march april may june july august september october november december"

_YEAR = r"(?:19|20|25)\d\d"
# Thai months are cut short with a dot inside.
_WORD = r"[^\W\d_][^\s\d.,/()|:-]{1,14}|[\u0e00-\u0e7f]{1,3}\.[\u0e00-\u0e7f]"
_ORDINAL = r"(?:st|nd|rd|th|er|º|°)?"
_MONTH_FIRST = ("", "en", "en-us", "en-ph")
_THAI = re.compile("[\u0e00-\u0e7f]")
# Thai years count from 543 BC.
_BUDDHIST_YEARS, _BUDDHIST_ERA = range(2443, 2643), 543
# The year before each era's first.
_ERAS = {"令和": 2018, "平成": 1988, "民國": 1911, "民国": 1911}
MAY_BE_DATED = re.compile(r"\d{4}|\d[./-]\d\d?[./-]\d\d|\d ?年|[\u0e00-\u0e7f]\. ?\d\d")
_TIME = re.compile(r"(?:[T ,]{1,2}\d\d?:\d\d.{0,20})?")
CLOCK = re.compile(r"\D{1,8}?([01]?\d|2[0-3]):([0-5]\d)(?::([0-5]\d))? ?(?:([ap])\.?m\b)?", re.IGNORECASE)
_FORMS = [
    re.compile(form, re.IGNORECASE)
    for form in (
        rf"(?<!\d)(?P<year>{_YEAR}) ?[-/.年년] ?(?P<month>\d\d?) ?[-/.月월] ?(?P<day>\d\d?)(?!\d)[日일]?",
        rf"(?<![\d./-])(?P<day>\d\d?)(?P<mark>[./-]) ?(?P<month>\d\d?)(?P=mark) ?(?P<year>{_YEAR}|\d\d(?!\.\d))(?!\d)",
        rf"(?<![\d:])(?P<day>\d\d?){_ORDINAL}[. /-]{{0,2}}(?:de |of )?(?P<month>{_WORD})[., /-]{{0,3}}"
        r"(?:del? |พ\.ศ\. ?)?(?P<year>\d{4})(?!\d)",
        rf"(?<!\w)(?P<month>{_WORD})[., /-]{{1,2}}(?P<day>\d\d?) ?{_ORDINAL}[., /-]{{1,3}}(?P<year>\d{{4}})(?!\d)",
        rf"(?<!\d)(?P<year>{_YEAR})(?: m)?[. -]{{1,2}}(?P<month>{_WORD})[. -]{{1,2}}(?P<day>\d\d?)(?![\d:])",
        rf"(?P<era>{'|'.join(_ERAS)}) ?(?P<year>\d{{1,3}}) ?年 ?(?P<month>\d\d?) ?月 ?(?P<day>\d\d?) ?日",
        r"(?<!\d)(?P<day>\d\d?) tháng (?P<month>\d\d?),? (?:năm )?(?P<year>\d{4})(?!\d)",
        r"(?<!\d)(?P<day>\d\d?) ?(?P<month>[\u0e00-\u0e7f]{1,3}\.[\u0e00-\u0e7f])\. ?(?P<year>\d\d)(?![\d:])",
    )
]


class FoundDate(NamedTuple):
    start: int
    end: int
    value: date


@cache
def _month_numbers(language: str) -> dict[str, int]:
    """Map month names to numbers. The names are dateparser's, whose own parsing takes milliseconds a call."""
    codes = _LANGUAGES.split()
    numbers: dict[str, int] = {}
    for code in sorted(codes, key=lambda code: code != language):
        names = import_module(f"dateparser.data.date_translation_data.{code}").info
        for number, month in enumerate(_MONTHS.split(), 1):
            for name in names[month]:
                numbers.setdefault(name.casefold().replace(".", ""), number)
    return numbers


def _date(match: re.Match[str], language: str) -> date | None:
    year, day, name = int(match["year"]), int(match["day"]), match["month"]
    month = (
        int(name)
        if name.isdecimal()
        else _month_numbers(language.partition("-")[0]).get(name.casefold().replace(".", ""), 0)
    )
    if mark := match.groupdict().get("mark"):
        month_first = mark != "." and language in _MONTH_FIRST
        if month > 12 or (month_first and day <= 12):
            day, month = month, day
    if era := match.groupdict().get("era"):
        year += _ERAS[era]
    elif year < 100 and _THAI.search(name):
        year += 2500 - _BUDDHIST_ERA
    elif year < 100:
        year += 2000 if year < 70 else 1900
    elif year in _BUDDHIST_YEARS:
        if not (language.startswith("th") or language.endswith("-th") or _THAI.search(name)):
            return None
        year -= _BUDDHIST_ERA
    with suppress(ValueError):
        return date(year, month, day)
    return None


def find_dates(text: str, language: str = "") -> Iterator[FoundDate]:
    """Yield the whole dates in a text, in order. `03/04/2025` is in March only in American or unspecified English."""
    if not MAY_BE_DATED.search(text):
        return
    language = language.lower().replace("_", "-")
    found = (
        FoundDate(*match.span(), value)
        for form in _FORMS
        for match in form.finditer(text)
        if (value := _date(match, language))
    )
    end = 0
    for candidate in sorted(found):
        if candidate.start >= end:
            end = candidate.end
            yield candidate


def parse_date(text: str, language: str = "") -> date | None:
    """Return the first date in a text."""
    return next((found.value for found in find_dates(text, language)), None)


def date_readings(text: str) -> list[date]:
    """Return the days that a text which is all date may mean: two for `03/04/2025`, and none for other texts."""
    found = (found for language in ("en-us", "en-gb") for found in find_dates(text, language))
    return list(dict.fromkeys(day for start, end, day in found if start == 0 and _TIME.fullmatch(text[end:])))
