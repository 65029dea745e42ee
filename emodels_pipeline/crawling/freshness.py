"""When a page that was fetched before need not be fetched again, or read again."""

import re
from collections import Counter, defaultdict
from collections.abc import Container
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from email.utils import parsedate_to_datetime

from emodels_pipeline.store.target_pages import Visit

# The validators: what a site says of a page's version.
LASTMOD, ETAG, LAST_MODIFIED = "lastmod", "ETag", "Last-Modified"

# Whatever a site says, a page is fetched again once it is this old.
_LONGEST_UNCHECKED = timedelta(days=7)
_CHECK_EVERY = 20
_TOKEN = re.compile(rb"(?<![\w+/-])(?=(?:[a-zA-Z_+/-]*\d){3})[\w+/-]{10,}")
# A token of another length would move the evidence of later values, unless it is in one of these.
_UNSHOWN = (b"script", b"input", b"meta", b"link", b"form")
_MOST_DIFFERENCES = 500


class Freshness:
    """Decides which validator to rely on for a page. `trust` has what the site's validators have shown so far.

    A sitemap's `lastmod` counts only once it has been seen to move, since many are written once. A sample of the pages
    is fetched regardless, and a validator that stood still while an item changed is never relied on again.
    `assumed` has the URLs that were taken as unchanged on each one's word.
    """

    def __init__(self, trust: dict[str, bool], shared_etags: Container[str]) -> None:
        self.trust = dict(trust)
        self.assumed: dict[str, list[str]] = defaultdict(list)
        self._shared_etags = shared_etags
        self._uses: Counter[str] = Counter()

    def choose(self, old: Visit, lastmod: str | None) -> str | None:
        """Return what to rely on, or None if the page is to be fetched in full. `lastmod` is the sitemap's today."""
        if old.is_rendered or datetime.now(UTC) - old.fetched_at > _LONGEST_UNCHECKED:
            return None
        for validator, version in _versions(old).items():
            # A sitemap's date is about a page's own content, and not about what a list on it shows.
            is_usable = (
                old.item_url and version == lastmod if validator == LASTMOD else version not in self._shared_etags
            )
            if is_usable and self.trust.get(validator, validator != LASTMOD):
                self._uses[validator] += 1
                return validator if self._uses[validator] % _CHECK_EVERY != 1 else None
        return None

    def see_change(self, old: Visit, new: Visit) -> list[str]:
        """Note that an item has changed. Return the URLs that were taken as unchanged on a word that is now broken."""
        caught = [validator for validator, _ in _versions(old).items() & _versions(new).items()]
        self.trust.update(dict.fromkeys(caught, False))
        return [url for validator in caught for url in self.assumed.pop(validator, ())]


def _versions(visit: Visit) -> dict[str, str]:
    """A page may change again within the day, or the second, that a date names, so only past ones count."""
    stated = {LASTMOD: visit.lastmod, ETAG: visit.etag, LAST_MODIFIED: visit.last_modified}
    return {name: text for name, text in stated.items() if text and (name == ETAG or _is_past(text, visit.fetched_at))}


def _is_past(date: str, now: datetime) -> bool:
    with suppress(ValueError, OverflowError):
        start = parsedate_to_datetime(date) if " " in date[:5] else datetime.fromisoformat(date)
        # A bare date has no time zone, and ends somewhere up to 36 hours after it starts in UTC.
        span = timedelta(seconds=1) if ":" in date else timedelta(hours=36)
        return start.replace(tzinfo=start.tzinfo or UTC) + span <= now
    return False


def differs_only_in_tokens(old: bytes, new: bytes, result: str) -> bool:
    """`result` is what was read from the old page, as JSON. A token in it is a value, such as a code or a picture."""
    before, after = old.split(b"<"), new.split(b"<")
    if len(before) != len(after):
        return False
    pairs = [pair for pair in zip(before, after, strict=True) if pair[0] != pair[1]]
    return len(pairs) <= _MOST_DIFFERENCES and all(_is_same_tag(*pair, result) for pair in pairs)


def _is_same_tag(old: bytes, new: bytes, result: str) -> bool:
    """Compare a tag or a comment, with the text that follows it."""
    if old.startswith(b"!--") and new.startswith(b"!--") and b"-->" in old:
        return old.partition(b"-->")[1:] == new.partition(b"-->")[1:]
    lost = set(_TOKEN.findall(old)).difference(_TOKEN.findall(new))
    is_in_place = len(old) == len(new) or old.startswith(_UNSHOWN)
    is_value = any(token.decode() in result for token in lost)
    return is_in_place and not is_value and _TOKEN.sub(b"", old) == _TOKEN.sub(b"", new)
