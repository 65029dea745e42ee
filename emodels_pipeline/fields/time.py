"""The type `time`: a time of day, as `19:30`."""

import re

from emodels_pipeline.fields.type import FieldType

_OCLOCK = r"[ap]\.? ?m\b\.?|uhr\b|h(?:rs)?\b|u(?:ur)?\b|時"
_MINUTE = r"(?:[:h]|\.(?!\d\d[.\d]))(?P<minute>[0-5]\d)(?::\d\d)?(?!\d)"
PATTERN = re.compile(
    rf"(?<![\d.,:])(?P<hour>[01]?\d|2[0-4])(?:{_MINUTE}|(?= ?(?:{_OCLOCK})))(?: ?(?P<mark>{_OCLOCK}))?",
    re.IGNORECASE,
)
# In `7 - 9 pm`, the first takes its half of the day from the second.
_RANGE = re.compile(r"(\d\d?)(?::(\d\d))? ?(?:[-–—]|to) ?(\d\d?)(?::\d\d)? ?([ap])\.? ?m\b", re.IGNORECASE)


def _parse(text: str, url: str, locale: str) -> str | None:
    if both := _RANGE.match(text):
        end = _hours(both[3], both[4])
        return f"{(end - (end - int(both[1])) % 12) % 24:02}:{both[2] or '00'}"
    match = PATTERN.search(text.rpartition("T")[2] if re.match(r"\d{4}-\d\d-\d\dT", text) else text)
    return match and f"{_hours(match['hour'], match['mark'] or ''):02}:{match['minute'] or '00'}"


def _hours(hour: str, mark: str) -> int:
    half = mark[:1].lower()
    return int(hour) % 12 + 12 * (half == "p") if half in ("a", "p") and int(hour) <= 12 else int(hour) % 24


TYPE = FieldType(
    "time", _parse, PATTERN, names=r"(?:(?:start|end|door|show|opening|closing|event|departure|arrival) )?time"
)
