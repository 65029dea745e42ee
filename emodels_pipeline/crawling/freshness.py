"""When a page that was fetched before need not be fetched again."""

from collections import Counter
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from email.utils import parsedate_to_datetime
from enum import StrEnum
from typing import NamedTuple

# Whatever a site says, a page is fetched again once it is this old.
LONGEST_UNCHECKED = timedelta(days=7)
_CHECK_EVERY = 20
_DATE_LENGTH = len("2000-01-01")


class Validator(StrEnum):
    LASTMOD = "lastmod"
    ETAG = "ETag"
    LAST_MODIFIED = "Last-Modified"


class Validators(NamedTuple):
    """What a site said of a page's version when it was fetched."""

    fetched_at: datetime
    lastmod: str | None = None
    etag: str | None = None
    last_modified: str | None = None


class Freshness:
    """Decides which validator to rely on for a page. `trust` has what the site's validators have shown so far.

    A sitemap's `lastmod` counts only once it has been seen to move, since many are written once. A sample of the pages
    is fetched regardless, and a validator that stood still while an item changed is never relied on again.
    """

    def __init__(self, trust: dict[str, bool], shared_etags: Iterable[str], now: datetime) -> None:
        self.trust = dict(trust)
        self._shared_etags = frozenset(shared_etags)
        self._now = now
        self._claims: Counter[Validator] = Counter()

    def see_lastmod(self, before: str | None, now: str | None) -> None:
        if before and now and before != now:
            self.trust.setdefault(Validator.LASTMOD, True)

    def choose(self, old: Validators, lastmod: str | None) -> Validator | None:
        """Return what to rely on, or None if the page is to be fetched in full. `lastmod` is the sitemap's today."""
        if self._now - old.fetched_at > LONGEST_UNCHECKED:
            return None
        usable = {
            Validator.LASTMOD: lastmod == old.lastmod and _is_before(_lastmod_end(lastmod), old.fetched_at),
            Validator.ETAG: old.etag and old.etag not in self._shared_etags,
            Validator.LAST_MODIFIED: _is_before(_header_end(old.last_modified), old.fetched_at),
        }
        for validator, is_usable in usable.items():
            if is_usable and self.trust.get(validator, validator is not Validator.LASTMOD):
                self._claims[validator] += 1
                return validator if self._claims[validator] % _CHECK_EVERY != 1 else None
        return None

    def see_change(self, old: Validators, new: Validators) -> list[Validator]:
        """Note that a page's item has changed, and return the validators that are caught out by it."""
        stood_still = {
            Validator.LASTMOD: old.lastmod == new.lastmod and _is_before(_lastmod_end(old.lastmod), old.fetched_at),
            Validator.ETAG: old.etag and old.etag == new.etag,
            Validator.LAST_MODIFIED: old.last_modified == new.last_modified
            and _is_before(_header_end(old.last_modified), old.fetched_at),
        }
        caught = [validator for validator, still in stood_still.items() if still and self.trust.get(validator, True)]
        self.trust.update(dict.fromkeys(caught, False))
        return caught


def _is_before(end: datetime | None, fetched_at: datetime) -> bool:
    """A page may change again within the day, or the second, that its validator names."""
    return end is not None and end.replace(tzinfo=end.tzinfo or UTC) <= fetched_at


def _lastmod_end(lastmod: str | None) -> datetime | None:
    try:
        # A bare date has no time zone, and ends somewhere up to 36 hours after it starts in UTC.
        span = timedelta(hours=36) if len(lastmod or "") <= _DATE_LENGTH else timedelta(seconds=1)
        return datetime.fromisoformat(lastmod or "") + span
    except (ValueError, OverflowError):
        return None


def _header_end(header: str | None) -> datetime | None:
    try:
        return parsedate_to_datetime(header or "") + timedelta(seconds=1)
    except (ValueError, OverflowError):
        return None
