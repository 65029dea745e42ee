"""Getting a page for a URL: from a killed crawl, from the last one if it has not changed, or from the site."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Container
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from email.utils import parsedate_to_datetime
from functools import partial
from time import monotonic
from typing import TypeAlias

from emodels_pipeline.config.settings import TargetSettings
from emodels_pipeline.crawling.links import forbids_following, linked_urls
from emodels_pipeline.crawling.reading import Fetched, SiteReader
from emodels_pipeline.crawling.urls import clean_url, session_parameters
from emodels_pipeline.document import Document, Page
from emodels_pipeline.errors import EmodelsError
from emodels_pipeline.sources.messages import header
from emodels_pipeline.sources.rendering import RenderChoice, is_empty_shell, url_template
from emodels_pipeline.spiders.channel import FetchResult
from emodels_pipeline.spiders.logout import offers_logout
from emodels_pipeline.spiders.target import Fetcher
from emodels_pipeline.store.target_pages import Generation, PageStore, Visit

Arrival: TypeAlias = Callable[[], Fetched | str]
"""Waits for a page, and returns it or else what was wrong."""

NOT_HTML = "it is not an HTML page"
SAYS_GONE = "it says that it does not exist"
NOT_FOUND = frozenset((SAYS_GONE, "it answered with status 404", "it answered with status 410"))

_FLUSH_SECONDS = 0.25
# The validators: what a site says of a page's version.
LASTMOD, ETAG, LAST_MODIFIED = "lastmod", "ETag", "Last-Modified"

# Whatever a site says, a page is fetched again once it is this old.
_LONGEST_UNCHECKED = timedelta(days=7)
_CHECK_EVERY = 20
_TOKEN = re.compile(rb"(?<![\w+/-])(?=(?:[a-zA-Z_+/-]*\d){3})[\w+/-]{10,}")
# A token of another length would move the evidence of later values, unless it is in one of these.
_UNSHOWN = (b"script", b"input", b"meta", b"link", b"form")
_MOST_DIFFERENCES = 500


class Visitor:
    """`sessions` are the parameters to drop from the URLs that answer. `cut_short` counts lists that had no end."""

    def __init__(self, target: TargetSettings, fetcher: Fetcher, store: PageStore, trust: dict[str, bool]) -> None:
        self.target, self.fetcher, self.store = target, fetcher, store
        self.freshness = Freshness(trust, set(store.shared_etags()))
        self.sessions: frozenset[str] = frozenset()
        self.cut_short = 0
        self._rendering = RenderChoice(target.render)
        self._flushed_at = monotonic()

    def first_page(self, start: str) -> tuple[Fetched, FetchResult]:
        """Fetch the page that a crawl starts at, and learn from its links how the site marks a session."""
        is_rendered = self.target.render == "always"
        answer = self.fetcher.answer(self.fetcher.ask(start, render=is_rendered, is_start=True))
        page = self._page_of(answer, clean_url(start) or start, None, is_rendered)
        if isinstance(page, str):
            raise EmodelsError(f"{start} cannot be read: {page}.")
        before = Document(self.store.page(page.old)) if page.old and self.fetcher.uses_cookies else None
        if before and offers_logout(before.tree) and not offers_logout(page.document.tree):
            raise EmodelsError(f"The cookies' session at {start} has ended. Renew them, or set `login`.")
        self.sessions = session_parameters(linked_urls(page.document))
        return page, answer

    def note_lastmod(self, url: str, lastmod: str) -> None:
        old = lastmod and LASTMOD not in self.freshness.trust and self.store.get(url)
        if old and old.lastmod not in (None, lastmod):
            self.freshness.trust[LASTMOD] = True

    def order(self, url: str, lastmod: str | None = None) -> Arrival:
        old = self.store.get(url)
        if left := self.store.get(url, Generation.UNFINISHED):
            # What the killed crawl learned from its pages was lost with it, so they are read again.
            return partial(self._as_before, replace(left, reader="", lastmod=lastmod), old)
        was_rendered = self.target.render == "auto" and old is not None and old.is_rendered
        is_rendered = was_rendered or self._rendering.renders_first(url_template(url))
        if old and not is_rendered and (validator := self.freshness.choose(old, lastmod)):
            condition = {"If-None-Match": old.etag} if validator == ETAG else {"If-Modified-Since": old.last_modified}
            ticket = None if validator == LASTMOD else self.fetcher.ask(url, headers_by_url={old.final_url: condition})
            return partial(self._validated, old, lastmod, validator, ticket)
        return self._download(url, lastmod, is_rendered)

    def rendered_where_better(self, pages: list[Fetched], reader: SiteReader) -> list[Fetched]:
        """Replace each page that shows no item with its rendering, if that shows one, or links to more pages."""
        plain = {page.visit.url: page for page in pages}
        arrivals = {
            url: self._download(url, None, is_rendered=True)
            for url, page in plain.items()
            if not (page.error or page.visit.is_rendered)
            and (page.seems_item or page.document.tree.find(".//script") is not None)
            and self._rendering.worth_rendering(url_template(url), page.document.page, page.seems_item)
        }
        for url, arrival in arrivals.items():
            if not isinstance(page := arrival(), str):
                reader.read([page])
                shows_more = page.seems_item or linked_urls(page.document) - linked_urls(plain[url].document)
                self._rendering.record(url_template(url), is_better := not page.error and bool(shows_more))
                plain[url] = page if is_better else plain[url]
            elif is_empty_shell(plain[url].document):
                plain[url].error = f"it cannot be rendered: {page}"
        return list(plain.values())

    def _download(self, url: str, lastmod: str | None, is_rendered: bool) -> Arrival:
        ticket = self.fetcher.ask(url, render=is_rendered)
        return lambda: self._page_of(self.fetcher.answer(ticket), url, lastmod, is_rendered)

    def _validated(self, old: Visit, lastmod: str | None, validator: str, ticket: int | None) -> Fetched | str:
        answer = None if ticket is None else self.fetcher.answer(ticket)
        if answer and not (answer.reply and answer.reply.status == 304):
            return self._page_of(answer, old.url, lastmod, is_rendered=False)
        if self.freshness.trust.get(validator) is False:
            return self.order(old.url, lastmod)()
        self.freshness.assumed[validator].append(old.url)
        return self._as_before(replace(old, lastmod=lastmod), old)

    def _as_before(self, visit: Visit, old: Visit | None) -> Fetched:
        return Fetched(replace(visit, item_url=None, is_useful=False), Document(self.store.page(visit)), old)

    def _page_of(self, answer: FetchResult, url: str, lastmod: str | None, is_rendered: bool) -> Fetched | str:
        reply, old = answer.reply, self.store.get(url)
        if reply is None or reply.status >= 300 or not answer.is_html:
            return fault_of(answer) or NOT_HTML
        self.cut_short += reply.has_more
        final_url = url if reply.url == url else clean_url(reply.url, self.sessions) or url
        page = Page(final_url, reply.body, header(reply.headers, "Content-Type"), site=self.target.site or "")
        visit = Visit.of(
            url,
            page,
            lastmod=lastmod,
            etag=header(reply.headers, "ETag") or None,
            last_modified=header(reply.headers, "Last-Modified") or None,
            is_rendered=is_rendered,
            may_follow=not forbids_following(header(reply.headers, "X-Robots-Tag")),
        )
        if old and old.final_url == final_url:
            is_same = old.digest == visit.digest
            if is_same or differs_only_in_tokens(self.store.page(old).body, page.body, old.result or ""):
                visit.reader, visit.result = old.reader, old.result
                visit.read_by, visit.is_by_wrapper = old.read_by, old.is_by_wrapper
        if not answer.doubt:
            self.store.put(visit, page, Generation.UNFINISHED)
        if monotonic() - self._flushed_at > _FLUSH_SECONDS:
            self.store.flush()
            self._flushed_at = monotonic()
        return Fetched(visit, Document(page), old)


def fault_of(answer: FetchResult) -> str | None:
    if answer.reply is None:
        return answer.fault
    return f"it answered with status {answer.reply.status}" if answer.reply.status >= 300 else None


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
