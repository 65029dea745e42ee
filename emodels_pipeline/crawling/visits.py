"""Getting a page for a URL: from a killed crawl, from the last one if it has not changed, or from the site."""

from collections import defaultdict
from dataclasses import replace
from datetime import UTC, datetime
from time import monotonic
from typing import NamedTuple

from emodels_pipeline.config.targets import TargetSettings
from emodels_pipeline.crawling.freshness import Freshness, Validator, Validators
from emodels_pipeline.crawling.links import forbids_following, page_links
from emodels_pipeline.crawling.reading import Fetched
from emodels_pipeline.crawling.tokens import differs_only_in_tokens
from emodels_pipeline.crawling.urls import address_of, clean_url, session_parameters
from emodels_pipeline.document import Document, Page
from emodels_pipeline.errors import EmodelsError
from emodels_pipeline.sources.messages import header
from emodels_pipeline.sources.rendering import RenderChoice, url_template
from emodels_pipeline.spiders.logout import offers_logout
from emodels_pipeline.spiders.target import Fetcher, FetchResult
from emodels_pipeline.store.target_pages import Generation, PageStore
from emodels_pipeline.store.visit import Visit

NOT_HTML = "it is not an HTML page"
SAYS_GONE = "it says that it does not exist"
NOT_FOUND = frozenset((SAYS_GONE, "it answered with status 404", "it answered with status 410"))

_FLUSH_SECONDS = 0.25


class Order(NamedTuple):
    """A URL that is being fetched, with its `old` visit. With no `ticket`, the `known` one stands for it."""

    url: str
    lastmod: str | None
    old: Visit | None
    known: Visit | None = None
    ticket: int | None = None
    is_rendered: bool = False
    validator: Validator | None = None


class Visitor:
    """`sessions` are the parameters to drop from the URLs that answer. `cut_short` counts lists that had no end."""

    def __init__(self, target: TargetSettings, fetcher: Fetcher, store: PageStore, trust: dict[str, bool]) -> None:
        self._target, self._fetcher, self._store = target, fetcher, store
        self.freshness = Freshness(trust, store.shared_etags(), datetime.now(UTC))
        self.rendering = RenderChoice(target.render)
        self.sessions: frozenset[str] = frozenset()
        self.cut_short = 0
        self._assumed: dict[Validator, list[str]] = defaultdict(list)
        self._flushed_at = monotonic()

    def first_page(self, start: str) -> tuple[Fetched, FetchResult]:
        """Fetch the page that a crawl starts at, and learn from its links how the site marks a session."""
        is_rendered = self._target.render == "always"
        answer = self._fetcher.answer(self._fetcher.ask(start, render=is_rendered, with_robots=True))
        url = clean_url(start) or start
        page = self.collect(Order(url, None, self._store.get(url), is_rendered=is_rendered), answer)
        if isinstance(page, str):
            raise EmodelsError(f"{start} cannot be read: {page}.")
        before = Document(self._store.page(page.old)) if page.old and self._fetcher.uses_cookies else None
        if before and offers_logout(before.tree) and not offers_logout(page.document.tree):
            raise EmodelsError(f"The cookies' session at {start} has ended. Renew them, or set `login`.")
        links = page_links(page.document, address_of(page.visit.final_url).origin)
        self.sessions = session_parameters(link.url for link in links)
        return page, answer

    def note_lastmod(self, url: str, lastmod: str) -> None:
        if lastmod and Validator.LASTMOD not in self.freshness.trust and (old := self._store.get(url)):
            self.freshness.see_lastmod(old.lastmod, lastmod)

    def order(self, url: str, lastmod: str | None = None) -> Order:
        old = self._store.get(url)
        if left := self._store.get(url, Generation.UNFINISHED):
            # What the killed crawl learned from its pages was lost with it, so they are read again.
            return Order(url, lastmod, old, replace(left, reader=""))
        was_rendered = self._target.render == "auto" and old is not None and old.is_rendered
        if was_rendered or self.rendering.renders_first(url_template(url)):
            return self.order_rendered(url)
        # A sitemap's date is about a page's own content, and not about what a list on it shows.
        claimed = lastmod if old and old.item_url else None
        validator = self.freshness.choose(_validators(old), claimed) if old and not old.is_rendered else None
        if not (old and validator):
            return Order(url, lastmod, old, ticket=self._fetcher.ask(url))
        if validator is Validator.LASTMOD:
            return Order(url, lastmod, old, old, validator=validator)
        is_etag = validator is Validator.ETAG
        condition = {"If-None-Match": str(old.etag)} if is_etag else {"If-Modified-Since": str(old.last_modified)}
        ticket = self._fetcher.ask(url, {old.final_url: condition})
        return Order(url, lastmod, old, old, ticket, validator=validator)

    def order_rendered(self, url: str) -> Order:
        return Order(url, None, self._store.get(url), ticket=self._fetcher.ask(url, render=True), is_rendered=True)

    def collect(self, order: Order, answer: FetchResult | None = None) -> Fetched | str:
        """Wait for a page, and return it or else what was wrong."""
        if order.ticket is not None:
            answer = self._fetcher.answer(order.ticket)
        reply = answer and answer.reply
        if order.known and (answer is None or (reply and reply.status == 304)):
            if order.validator and self.freshness.trust.get(order.validator) is False:
                return self.collect(self.order(order.url, order.lastmod))
            if order.validator:
                self._assumed[order.validator].append(order.url)
            visit = replace(order.known, lastmod=order.lastmod, item_url=None, is_useful=False)
            return Fetched(visit, Document(self._store.page(visit)), order.old)
        assert answer
        if reply is None or reply.status >= 300 or not answer.is_html:
            return fault_of(answer) or NOT_HTML
        self.cut_short += reply.has_more
        url = order.url if reply.url == order.url else clean_url(reply.url, self.sessions) or order.url
        page = Page(url, reply.body, header(reply.headers, "Content-Type"), site=self._target.site or "")
        visit = Visit.of(
            order.url,
            page,
            lastmod=order.lastmod,
            etag=header(reply.headers, "ETag") or None,
            last_modified=header(reply.headers, "Last-Modified") or None,
            is_rendered=order.is_rendered,
            may_follow=not forbids_following(header(reply.headers, "X-Robots-Tag")),
        )
        if (old := order.old) and old.final_url == visit.final_url and self._is_as_before(old, visit, page):
            visit.reader, visit.result = old.reader, old.result
            visit.read_by, visit.is_by_wrapper = old.read_by, old.is_by_wrapper
        fetched = Fetched(visit, Document(page), order.old)
        if not answer.doubt:
            self._keep_for_resuming(fetched)
        return fetched

    def caught_out(self, old: Visit, new: Visit) -> list[str]:
        """Note that an item has changed. Return the URLs that were taken as unchanged on a word that is now broken."""
        validators = self.freshness.see_change(_validators(old), _validators(new))
        return [url for validator in validators for url in self._assumed.pop(validator, ())]

    def _is_as_before(self, old: Visit, new: Visit, page: Page) -> bool:
        return old.digest == new.digest or differs_only_in_tokens(
            self._store.page(old).body, page.body, old.result or ""
        )

    def _keep_for_resuming(self, page: Fetched) -> None:
        self._store.put(page.visit, page.document.page, Generation.UNFINISHED)
        if monotonic() - self._flushed_at > _FLUSH_SECONDS:
            self._store.flush()
            self._flushed_at = monotonic()


def fault_of(answer: FetchResult) -> str | None:
    if answer.reply is None:
        return answer.fault
    return f"it answered with status {answer.reply.status}" if answer.reply.status >= 300 else None


def _validators(visit: Visit) -> Validators:
    return Validators(visit.fetched_at, visit.lastmod, visit.etag, visit.last_modified)
