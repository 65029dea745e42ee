"""Why a page shows no item: it never did, it is gone, the visitor is refused, or the extractor has lost the item."""

import json
from enum import Enum, auto

from emodels_pipeline.crawling.changes import PageText, State, is_shown
from emodels_pipeline.crawling.notices import Notice, notice_of
from emodels_pipeline.crawling.reading import Fetched, SiteReader
from emodels_pipeline.document import Document
from emodels_pipeline.store.target_pages import PageStore


class Blank(Enum):
    ORDINARY = auto()
    GONE = auto()
    REFUSED = auto()
    UNREAD = auto()
    EMPTIED = auto()


def explain_blank(page: Fetched, store: PageStore, reader: SiteReader) -> Blank:
    if notice := notice_of(page.document):
        return Blank.GONE if notice is Notice.GONE else Blank.REFUSED
    old = page.old
    if old is None or not (old.is_useful or old.item_url) or page.is_unchanged:
        return Blank.ORDINARY
    before = Document(store.page(old))
    # Whatever its language, a page that stands in for the real one lacks the site's own links.
    if _has_links(before) and not _has_links(page.document):
        return Blank.REFUSED
    if not (old.item_url and old.result):
        return Blank.ORDINARY
    line = json.loads(old.result)
    values = line["item"] if reader.rows.field else reader.rows.values(line["item"])
    state = State(values, line["item"], line["evidence"], PageText.of(before))
    if old.final_url == page.visit.final_url and is_shown(state, PageText.of(page.document)):
        return Blank.UNREAD if old.reader == reader.version else Blank.ORDINARY
    return Blank.EMPTIED


def _has_links(document: Document) -> bool:
    return next(document.tree.iter("a"), None) is not None
