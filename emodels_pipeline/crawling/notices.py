"""Pages that answer with status 200, but only to say that the page is gone or that the visitor is refused."""

import re
from enum import Enum, auto
from itertools import islice

from emodels_pipeline.document import Document
from emodels_pipeline.document.error_page import is_error_page

_GONE = re.compile(
    r"not found|no longer (?:available|exists?)|\berror 4(?:04|10)\b|^\W*(?:404|410|gone)\b"
    r"|nicht gefunden|introuvable|не найдена|n(?:o|ão|on) (?:encontrada|trovata)",
    re.IGNORECASE,
)
_REFUSED = re.compile(
    r"captcha|not a (?:ro)?bot|(?:are you|you are|you're) (?:a )?(?:human|robot)|unusual traffic|checking your browser"
    r"|(?:been|are|request) blocked|rate limit|(?:under|for) maintenance",
    re.IGNORECASE,
)
_LONGEST_NOTICE = 400
_FEW_LINKS = 1


class Notice(Enum):
    GONE = auto()
    REFUSED = auto()


def notice_of(document: Document) -> Notice | None:
    """Ask this only of a page that shows no item."""
    if is_error_page(document):
        headings = (*islice(document.tree.iter("title"), 1), *islice(document.tree.iter("h1"), 1))
        return Notice.GONE if any(_GONE.search(heading.text_content()) for heading in headings) else Notice.REFUSED
    if len(list(islice(document.tree.iter("a"), _FEW_LINKS + 1))) > _FEW_LINKS or len(document.text) > _LONGEST_NOTICE:
        return None
    if _REFUSED.search(document.text):
        return Notice.REFUSED
    return Notice.GONE if _GONE.search(document.text) else None
