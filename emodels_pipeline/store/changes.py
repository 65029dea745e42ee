"""What a target's site has changed."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta

from emodels_pipeline.config.settings import Settings
from emodels_pipeline.errors import UsageError
from emodels_pipeline.store.extracted import Change, changes_of, extractions
from emodels_pipeline.store.targets import target_name
from emodels_pipeline.terminal import say

_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days", "w": "weeks"}


def target_changes(target: str, since: str | None, settings: Settings) -> Iterator[Change]:
    start = datetime.min.replace(tzinfo=UTC) if since is None else _moment(since)
    name = target_name(target, settings)
    crawls = [crawl for crawl in extractions(name) if crawl.is_crawl]
    if len(crawls) < 2:
        say(f"{name} has been crawled {'only once' if crawls else 'never'}. Changes show from its second crawl on.")
    elif crawls[-1].gaps:
        say(f"The last crawl did not see the whole site, so there may be more: {'; '.join(crawls[-1].gaps)}.")
    return (change for crawl in crawls if crawl.time >= start for change in changes_of(crawl))


def _moment(text: str) -> datetime:
    try:
        if age := re.fullmatch(r"(\d+) ?([smhdw])", text.strip().lower()):
            return datetime.now(UTC) - timedelta(**{_UNITS[age[2]]: int(age[1])})
        moment = datetime.fromisoformat(text.strip().upper())
    except (ValueError, OverflowError) as error:
        raise UsageError(f"{text!r} is not a time. Write it as 2026-03-01, 2026-03-01T08:00 or 7d.") from error
    return moment.replace(tzinfo=moment.tzinfo or UTC)
