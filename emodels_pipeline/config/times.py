"""Times as people type them."""

import re
from datetime import UTC, datetime, timedelta, tzinfo

from emodels_pipeline.errors import UsageError

_UNITS = {"S": "seconds", "M": "minutes", "H": "hours", "D": "days", "W": "weeks"}


def parse_time(text: str, zone: tzinfo | None = None) -> datetime:
    """Read an age, or a time with the year first, which is never ambiguous. The `zone` defaults to the local one."""
    typed = re.sub(r"\s*UTC$", "Z", text.strip().upper())
    padded = re.sub(r"^(\d{4})[-/.](\d\d?)[-/.](\d\d?)", lambda day: f"{day[1]}-{day[2]:0>2}-{day[3]:0>2}", typed)
    try:
        if age := re.fullmatch(r"(\d+) ?([SMHDW])", typed):
            return datetime.now(UTC) - timedelta(**{_UNITS[age[2]]: int(age[1])})
        moment = datetime.fromisoformat(padded)
        return moment.replace(tzinfo=moment.tzinfo or zone).astimezone()
    except (ValueError, OverflowError) as error:
        advice = "Write it year first, as 2026-03-01 or 2026-03-01T14:30Z, or as an age, such as 7d."
        raise UsageError(f"{text!r} is not a time. {advice}") from error
