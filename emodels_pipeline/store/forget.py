"""Leaving a source's records out of later datasets. Nothing is deleted, so it can be undone."""

import re
from datetime import datetime

from emodels_pipeline.config.settings import Settings
from emodels_pipeline.errors import UsageError, unknown
from emodels_pipeline.store.batches import forgotten, set_forgotten, source_folder, stored_batches
from emodels_pipeline.store.catalog import source_names
from emodels_pipeline.store.locks import write_lock


def parse_time(text: str) -> datetime:
    """Read a date or a time with the year first, which is never ambiguous. With no zone it is local."""
    padded = re.sub(
        r"^(\d{4})[-/.](\d\d?)[-/.](\d\d?)", lambda day: f"{day[1]}-{day[2]:0>2}-{day[3]:0>2}", text.strip().upper()
    )
    try:
        return datetime.fromisoformat(re.sub(r"\s*UTC$", "Z", padded)).astimezone()
    except ValueError as error:
        raise UsageError(f"{text!r} is not a time. Write it year first: 2026-03-01 or 2026-03-01T14:30Z.") from error


def forget(source: str, settings: Settings, since: datetime | None = None, *, undo: bool = False) -> int:
    """Leave out, or take back, the crawls and imports that ended since a time. Return how many records that moved.

    Where a page was also crawled earlier, that record counts again. So do the source's later crawls.
    """
    if source not in (known := source_names(settings)):
        raise unknown("source", source, known)
    with write_lock(source_folder(source)):
        before = forgotten(source)
        batches = stored_batches(source)
        chosen = {batch.name for batch in batches if since is None or batch.time >= since}
        after = before - chosen if undo else before | chosen
        set_forgotten(source, after)
    return sum(batch.records for batch in batches if batch.name in before ^ after)
