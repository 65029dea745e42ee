"""Pages that answer with status 200 but are not the page that was asked for: a sign-in, a queue, a notice.

Nothing in such a page need say so. The site does: by its link to the page, its other pages, and the last crawl.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from urllib.parse import unquote

from emodels_pipeline.crawling.changes import is_shown, stored_state
from emodels_pipeline.crawling.frontier import Frontier, UrlKind, Via
from emodels_pipeline.crawling.survey import Survey
from emodels_pipeline.crawling.templates import SitePage
from emodels_pipeline.crawling.urls import address_of, is_script
from emodels_pipeline.crawling.visits import SAYS_GONE
from emodels_pipeline.document import Document
from emodels_pipeline.document.error_page import is_error_page
from emodels_pipeline.document.result import name_in
from emodels_pipeline.document.subject import likeness
from emodels_pipeline.extraction.outline import outline_of
from emodels_pipeline.store.target_pages import Generation, PageStore, Visit

# Why a page does not show what was expected of it, unless it `SAYS_GONE`.
WALL = "it shows a refusal or an error in place of its content"
MOVED = "it leads to a list, as a shop's former products do"
UNREAD = "it is the right page, but the extractor finds no item on it"

_GONE = re.compile(
    r"not (?:be )?found|no longer (?:available|exists?)|\berror 4(?:04|10)\b|^\W*(?:404|410|gone)\b"
    r"|nicht gefunden|introuvable|не найдена|n(?:o|ão|on) (?:encontrada|trovata)",
    re.IGNORECASE,
)
_REFUSED = re.compile(
    r"captcha|not a (?:ro)?bot|(?:are you|you are|you're) (?:a )?(?:human|robot)|unusual traffic|checking your browser"
    r"|(?:been|are|request) blocked|rate limit|(?:under|for) maintenance",
    re.IGNORECASE,
)
_TITLE_BREAK = re.compile(r" [-–—|:·»]+ ")
_WORD = re.compile(r"[^\W\d]{3}")
_LONGEST_NOTICE = 400
_FEW_LINKS = 5
_SAME_NAME = 0.65


def stated_absence(document: Document) -> str | None:
    """Read what a page that shows no item says of itself."""
    if is_error_page(document):
        headings = document.tree.xpath("(//title)[1] | (//h1)[1]")
        return SAYS_GONE if any(_GONE.search(heading.text_content()) for heading in headings) else WALL
    if len(document.tree.findall(".//a")) > 1 or len(document.text) > _LONGEST_NOTICE:
        return None
    return WALL if _REFUSED.search(document.text) else SAYS_GONE if _GONE.search(document.text) else None


class WallFinder:
    """Checks, once a crawl's templates are known, the pages that are not of the kind that their URLs promised."""

    def __init__(self, survey: Survey, frontier: Frontier, store: PageStore) -> None:
        self._survey, self._reader, self._urls, self._store = survey, survey.reader, frontier.urls, store
        self._link_texts: dict[str, set[str]] = defaultdict(set)
        self._titles = Counter(page.title for page in survey.pages.values())
        self._items = survey.item_index()
        items, others = Counter[UrlKind](), defaultdict[UrlKind, set[int]](set)
        for page in survey.pages.values():
            for teaser in page.teasers or ():
                self._link_texts[teaser.url].add(teaser.text)
            if page.is_item:
                items[self._urls[page.url].kind] += 1
            else:
                # A wall counts once, however often it is met.
                others[self._urls[page.url].kind].add(page.title)
        self._item_kinds = {kind for kind, count in items.items() if count >= len(others[kind])}

    def absences(self) -> Iterator[tuple[str, str]]:
        for page in list(self._survey.pages.values()):
            if not self._is_sound(page) and (absence := self._explain(page, self._document(page.url))):
                yield page.url, absence

    def _is_sound(self, page: SitePage) -> bool:
        template = page.template
        if self._reader.rows.field:
            return bool(page.score) and sum(bool(other.score) for other in template.pages[:20]) > 1
        return page.is_item and template.is_established and 2 * (page.score or 0) >= template.score

    def _explain(self, page: SitePage, document: Document) -> str | None:
        queued, old, menu = self._urls[page.url], self._store.get(page.url), page.template.site.menu
        if old and old.item_url and not self._reader.rows.field:
            return None if page.score is None else self._of_former_item(page, document, old)
        if page.template.is_list or (queued.is_productive and not (page.is_item or page.score)):
            return None
        if old and old.is_useful:
            return _of_list(page, document, Document(self._store.page(old)))
        if queued.kind.via is Via.PAGER and queued.parent and queued.parent.is_productive:
            # A menu's "Page 2" only looks like a list's.
            is_named = _shows_name(document, [menu.get(page.url, "")])
            return None if is_named else _of_list(page, document, self._document(queued.parent.url))
        if queued.kind.via is Via.START or (not page.is_item and self._items.copies(page.url)):
            return None
        names = [*self._link_texts[page.url], menu.get(page.url, ""), *_slugs(page.url)]
        is_promised = queued.kind in self._item_kinds or (page.is_item and self._titles[page.title] > 1)
        if is_promised and page.score is not None and page.url not in menu:
            return self._of_new_item(page, document, names)
        is_bare = page.template.lacks_frame and len(document.tree.findall(".//a")) < _FEW_LINKS
        return WALL if is_bare and queued.kind.tally.wins and not _shows_name(document, names) else None

    def _of_former_item(self, page: SitePage, document: Document, old: Visit) -> str | None:
        if page.final_url != old.final_url and (page.template.is_list or address_of(page.final_url).is_home):
            return MOVED
        state = stored_state(self._store, old, self._reader.rows)
        if _shows_name(document, [name_in(state.values) or ""]) or is_shown(state, document):
            is_lost = old.reader == self._reader.version and not (page.is_item or page.template.is_list)
            return UNREAD if is_lost else None
        is_renamed = page.is_item and state.page and page.template.site.are_alike(document, state.page)
        return None if is_renamed else _gone_or_wall(page, document)

    def _of_new_item(self, page: SitePage, document: Document, names: list[str]) -> str | None:
        template, is_unique, is_redirected = page.template, self._titles[page.title] == 1, page.final_url != page.url
        has_rival = any(other.is_item and other.is_established for other in template.site.templates)
        is_usual = is_unique and (template.is_established or (page.is_item and not has_rival))
        # A page that only a sitemap lists, by a number, may be anything. It takes some other sign to call it a wall.
        is_odd = is_redirected or not is_unique or template.lacks_frame or any(map(_WORD.search, names))
        if is_usual or not is_odd or _shows_name(document, names):
            return None if page.is_item else UNREAD
        return MOVED if is_redirected and address_of(page.final_url).is_home else _gone_or_wall(page, document)

    def _document(self, url: str) -> Document:
        visit = self._store.get(url, Generation.NEW)
        assert visit
        return Document(self._store.page(visit))


def _of_list(page: SitePage, document: Document, like: Document) -> str | None:
    """`like` is the list's last version or its page before. A list that has run empty keeps its heading."""
    site = page.template.site
    heading = outline_of(like).heading(site.own_texts(like))
    is_same = site.are_alike(document, like) or (heading and _shows_name(document, [heading.text]))
    return None if is_same else _gone_or_wall(page, document)


def _gone_or_wall(page: SitePage, document: Document) -> str:
    own = " ".join(text.text for text in page.template.site.own_texts(document))
    return SAYS_GONE if len(own) <= _LONGEST_NOTICE and _GONE.search(own) else WALL


def _slugs(url: str) -> list[str]:
    steps = [step for step in address_of(url).steps if not is_script(step)]
    return [re.sub(r"\.\w+$", "", unquote(step)) for step in steps if step == steps[-1] or "-" in step]


def _shows_name(document: Document, names: Iterable[str]) -> bool:
    """A link does not count, since a menu or a box of bestsellers may have the name on any page."""
    outline = outline_of(document)
    texts = [text.text for text in outline.texts if text.link is None]
    headings = [text.text for text in outline.texts if text.element.tag in ("h1", "h2") and text.link is None]
    texts += [] if headings else _TITLE_BREAK.split(outline.title)
    # A card may be one link, with more in it than the name.
    return any(
        any(likeness(name, text) >= _SAME_NAME for text in texts) or any(map(name.__contains__, headings))
        for name in filter(None, names)
    )
