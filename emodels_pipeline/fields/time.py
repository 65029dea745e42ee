"""The types `time`, a time of day as `19:30`, and `duration`, a length of time in ISO 8601 as `PT1H30M`."""

import re
from fractions import Fraction

from emodels_pipeline.fields.type import FieldType

_OCLOCK = r"[ap]\.? ?m\b\.?|uhr\b|h(?:rs)?\b|u(?:ur)?\b|時"
_MINUTE = r"(?:[:h]|\.(?!\d\d[.\d]))(?P<minute>[0-5]\d)(?::\d\d)?(?!\d)"
_TIME = re.compile(
    rf"(?<![\d.,:])(?P<hour>[01]?\d|2[0-4])(?:{_MINUTE}|(?= ?(?:{_OCLOCK})))(?: ?(?P<mark>{_OCLOCK}))?",
    re.IGNORECASE,
)
# In `7 - 9 pm`, the first takes its half of the day from the second.
_RANGE = re.compile(r"(\d\d?)(?::(\d\d))? ?(?:[-–—]|to) ?(\d\d?)(?::\d\d)? ?([ap])\.? ?m\b", re.IGNORECASE)

# How each unit's names start, in the commoner languages.
_UNITS = {
    "Y": "y(?:ea)?r|jahr|ans?\\b|años?|ann[oi]|год|лет|年",
    "months": "month|mos?\\b|monat|mois|mes(?:es?|i)?\\b|месяц|ヶ月|个月",
    "W": "w(?:ee)?k|woche|semaine|semana|settiman|недел|週|周",
    "D": "d(?:ays?)?\\b|tag|jour|d[ií]as?\\b|giorn|dag|дн|день|日|天",
    "H": "h(?:ou)?r|h(?![a-z])|std|stunde|heure|horas?|or[ae]\\b|uur|tim|godz|ч|時間|小时|시간",
    "M": "min|m(?![a-z²])|мин|分|분",
    "S": "se[ckg]|s(?![a-z])|сек|秒",
}
_SECONDS = {"D": 86400, "H": 3600, "M": 60, "S": 1}
_AMOUNT = r"\d+(?:[.,]\d+)?(?: ?½| 1/2)?"
_PART = re.compile(rf"(?i)({_AMOUNT}) ?-?(?:{'|'.join(f'(?P<{unit}>{names})' for unit, names in _UNITS.items())})")
_DURATION = re.compile(
    rf"(?i)(?<![\w.,])(?:{_AMOUNT} ?-?(?:{'|'.join(_UNITS.values())})[^\W\d]*(?:[ ,.]+(?:and )?(?=\d)|(?=\d))?)+"
)
_ISO = re.compile(r"P(?:(?P<D>\d+)D)?T?(?:(?P<H>\d+)H)?(?:(?P<M>\d+)M)?(?:(?P<S>\d+)S)?")
_CLOCK = re.compile(r"(?:(?P<H>\d\d?):)?(?P<M>\d{1,3}):(?P<S>[0-5]\d)")


def _time(text: str, url: str, locale: str) -> str | None:
    if both := _RANGE.match(text):
        end = _hours(both[3], both[4])
        return f"{(end - (end - int(both[1])) % 12) % 24:02}:{both[2] or '00'}"
    match = _TIME.search(text.rpartition("T")[2] if re.match(r"\d{4}-\d\d-\d\dT", text) else text)
    return match and f"{_hours(match['hour'], match['mark'] or ''):02}:{match['minute'] or '00'}"


def _hours(hour: str, mark: str) -> int:
    half = mark[:1].lower()
    return int(hour) % 12 + 12 * (half == "p") if half in ("a", "p") and int(hour) <= 12 else int(hour) % 24


def _duration(text: str, url: str, locale: str) -> str | None:
    if match := _CLOCK.fullmatch(text) or ("T" in text and _ISO.fullmatch(text)):
        amounts = {unit: Fraction(amount) for unit, amount in match.groupdict().items() if amount}
    else:
        amounts = {str(part.lastgroup): _amount(part[1]) for part in _PART.finditer(text[:80])}
    # Years, months and weeks have no fixed length, so they stay as they are.
    dated = "".join(f"{float(amounts[unit]):g}{unit[0].upper()}" for unit in ("Y", "months", "W") if unit in amounts)
    left, counts = round(sum(amounts.get(unit, 0) * seconds for unit, seconds in _SECONDS.items())), {}
    for unit, seconds in _SECONDS.items():
        counts[unit], left = divmod(left, seconds)
    days, *timed = (f"{count}{unit}" if count else "" for unit, count in counts.items())
    return f"P{dated}{days}{'T' * any(timed)}{''.join(timed)}" if dated or days or any(timed) else None


def _amount(text: str) -> Fraction:
    whole = re.sub(r" ?½| 1/2", "", text)
    return Fraction(whole.replace(",", ".")) + Fraction(whole != text, 2)


_TIMES = r"(?:(?:start|end|door|show|opening|closing|event|departure|arrival) )?time"
TIME = FieldType("time", _time, _TIME, names=_TIMES)
DURATION = FieldType("duration", _duration, _DURATION, names=r"duration|run(?:ning)? ?time|(?:prep|cook|total) time")
