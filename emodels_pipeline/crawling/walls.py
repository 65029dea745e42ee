"""Pages that answer with status 200 but are not the page that was asked for: a sign-in, a queue, a notice.

Nothing in such a page need say so. The site does: by its link to the page, its other pages, and the last crawl.
"""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from enum import Enum, auto
from itertools import islice
from urllib.parse import unquote

from emodels_pipeline.crawling.changes import PageText, State, is_shown
from emodels_pipeline.crawling.frontier import Frontier
from emodels_pipeline.crawling.kinds import Source, UrlKind
from emodels_pipeline.crawling.reading import SiteReader
from emodels_pipeline.crawling.rows import name_in
from emodels_pipeline.crawling.survey import Survey
from emodels_pipeline.crawling.templates import SitePage
from emodels_pipeline.crawling.urls import address_of, is_script
from emodels_pipeline.document import Document
from emodels_pipeline.document.error_page import is_error_page
from emodels_pipeline.document.subject import likeness
from emodels_pipeline.extraction.outline import is_alike, outline_of
from emodels_pipeline.store.target_pages import Generation, PageStore
from emodels_pipeline.store.visit import Visit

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


class Absence(Enum):
    """Why a page does not show what was expected of it."""

    GONE = auto()
    WALL = auto()
    # It leads to a list, as a shop's former products do.
    MOVED = auto()
    # It is the right page, but the extractor finds no item on it.
    UNREAD = auto()


def stated_absence(document: Document) -> Absence | None:
    """Read what a page that shows no item says of itself."""
    if is_error_page(document):
        headings = (*islice(document.tree.iter("title"), 1), *islice(document.tree.iter("h1"), 1))
        return Absence.GONE if any(_GONE.search(heading.text_content()) for heading in headings) else Absence.WALL
    if _has_links(document, 2) or len(document.text) > _LONGEST_NOTICE:
        return None
    return Absence.WALL if _REFUSED.search(document.text) else Absence.GONE if _GONE.search(document.text) else None


class WallFinder:
    """Checks, once a crawl's templates are known, the pages that are not of the kind that their URLs promised."""

    def __init__(self, survey: Survey, frontier: Frontier, store: PageStore, reader: SiteReader) -> None:
        self._survey, self._frontier, self._store, self._reader = survey, frontier, store, reader
        self._link_texts: dict[str, set[str]] = defaultdict(set)
        for teaser in (teaser for page in survey.pages.values() for teaser in page.teasers or ()):
            self._link_texts[teaser.url].add(teaser.text)
        self._titles = Counter(page.title for page in survey.pages.values())
        self._items = survey.item_index()
        self._item_kinds, self._list_kinds = self._promising_kinds()

    def absences(self) -> Iterator[tuple[str, Absence]]:
        for page in list(self._survey.pages.values()):
            if not self._is_sound(page) and (absence := self._explain(page, self._store.get(page.url))):
                yield page.url, absence

    def _promising_kinds(self) -> tuple[set[UrlKind], set[UrlKind]]:
        """Return the kinds of URL that mostly give items, and lists. A wall counts once, however often it is met."""
        items, lists, others = Counter[UrlKind](), Counter[UrlKind](), defaultdict[UrlKind, set[int]](set)
        for page in self._survey.pages.values():
            queued = self._frontier[page.url]
            if page.is_item:
                items[queued.kind] += 1
            elif queued.is_productive or page.template.is_list:
                lists[queued.kind] += 1
            else:
                others[queued.kind].add(page.title)
        return (
            {kind for kind, count in items.items() if count >= len(others[kind]) and count > lists[kind]},
            {kind for kind, count in lists.items() if count >= len(others[kind])},
        )

    def _is_sound(self, page: SitePage) -> bool:
        template = page.template
        if self._reader.rows.field:
            return bool(page.score) and sum(bool(other.score) for other in template.pages[:20]) > 1
        return page.is_item and template.is_established and 2 * (page.score or 0) >= template.score

    def _explain(self, page: SitePage, old: Visit | None) -> Absence | None:
        queued, templates = self._frontier[page.url], self._survey.templates_at(page.url)
        if old and old.item_url and not self._reader.rows.field:
            return None if page.score is None else self._of_former_item(page, old)
        if page.template.is_list or (queued.is_productive and not (page.is_item or page.score)):
            return None
        if old and old.is_useful:
            return self._of_list(page, Document(self._store.page(old)))
        if queued.kind.traits.source is Source.PAGER and queued.parent and queued.parent.is_productive:
            # A menu's "Page 2" only looks like a list's.
            is_named = page.url in templates.menu and _shows_name(self._document(page.url), [templates.menu[page.url]])
            return None if is_named else self._of_list(page, self._document(queued.parent.url))
        if queued.kind.traits.source is Source.START or (not page.is_item and self._items.copies(page.url)):
            return None
        is_promised = queued.kind in self._item_kinds or (page.is_item and self._titles[page.title] > 1)
        if is_promised and page.score is not None and page.url not in templates.menu:
            return self._of_new_item(page)
        if queued.kind in self._list_kinds and self._lacks_frame(page):
            document = self._document(page.url)
            return (
                None if _has_links(document, _FEW_LINKS) or _shows_name(document, self._names(page)) else Absence.WALL
            )
        return None

    def _of_former_item(self, page: SitePage, old: Visit) -> Absence | None:
        if page.final_url != old.final_url and (page.template.is_list or not any(address_of(page.final_url)[1:])):
            return Absence.MOVED
        document, line = self._document(page.url), json.loads(old.result or "")
        values, before = self._reader.rows.values(line["item"]), Document(self._store.page(old))
        state = State(values, line["item"], line["evidence"], PageText.of(before))
        if _shows_name(document, [name_in(values) or ""]) or is_shown(state, PageText.of(document)):
            is_lost = old.reader == self._reader.version and not (page.is_item or page.template.is_list)
            return Absence.UNREAD if is_lost else None
        is_renamed = page.is_item and self._is_built_alike(page, document, before)
        return None if is_renamed else self._gone_or_wall(page, document)

    def _of_new_item(self, page: SitePage) -> Absence | None:
        document = self._document(page.url)
        if _shows_name(document, self._names(page)) or (page.template.is_established and self._titles[page.title] == 1):
            return None if page.is_item else Absence.UNREAD
        if page.is_item and self._titles[page.title] == 1 and not self._has_established_rival(page):
            return None
        if page.final_url != page.url and not any(address_of(page.final_url)[1:]):
            return Absence.MOVED
        # A page that only a sitemap lists, by a number, may be anything. It takes some other sign to call it a wall.
        is_odd = page.final_url != page.url or self._titles[page.title] > 1 or self._lacks_frame(page)
        if is_odd or any(_WORD.search(name) for name in self._names(page)):
            return self._gone_or_wall(page, document)
        return None if page.is_item else Absence.UNREAD

    def _of_list(self, page: SitePage, like: Document) -> Absence | None:
        """`like` is the list's last version or its page before. A list that has run empty keeps its heading."""
        document, templates = self._document(page.url), self._survey.templates_at(page.url)
        heading = outline_of(like).heading(templates.own_texts(like))
        if self._is_built_alike(page, document, like) or (heading and _shows_name(document, [heading.text])):
            return None
        return self._gone_or_wall(page, document)

    def _gone_or_wall(self, page: SitePage, document: Document) -> Absence:
        own = " ".join(text.text for text in self._survey.templates_at(page.url).own_texts(document))
        return Absence.GONE if len(own) <= _LONGEST_NOTICE and _GONE.search(own) else Absence.WALL

    def _has_established_rival(self, page: SitePage) -> bool:
        others = self._survey.templates_at(page.url).templates
        return any(other.is_item and other.is_established and other is not page.template for other in others)

    def _is_built_alike(self, page: SitePage, document: Document, other: Document) -> bool:
        frame = self._survey.templates_at(page.url).frame
        return is_alike(outline_of(document).parts - frame, outline_of(other).parts - frame)

    def _lacks_frame(self, page: SitePage) -> bool:
        frame = self._survey.templates_at(page.url).frame
        return 2 * len(frame & page.template.parts) < len(frame)

    def _names(self, page: SitePage) -> list[str]:
        """Return what the links to a page, and its URL, call it."""
        steps = [step for step in address_of(page.url).steps if not is_script(step)]
        slugs = [re.sub(r"\.\w+$", "", unquote(step)) for step in steps if step == steps[-1] or "-" in step]
        in_menu = self._survey.templates_at(page.url).menu.get(page.url, "")
        return [*self._link_texts[page.url], in_menu, *slugs]

    def _document(self, url: str) -> Document:
        visit = self._store.get(url, Generation.NEW)
        assert visit
        return Document(self._store.page(visit))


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


def _has_links(document: Document, count: int) -> bool:
    return len(list(islice(document.tree.iter("a"), count))) == count
