"""Telling a page that only says it could not be served, though it may have come with status 200."""

import re

from emodels_pipeline.document.document import Document

_STATUS = r"(?:(?:http )?(?:status |error |fehler |erreur |ошибка )?[45]\d\d(?: error)?)"
_PHRASE = (
    r"(?:page|file|product|article) not found|access denied|bad (?:request|gateway)|(?:internal )?server error"
    r"|service (?:temporarily )?unavailable|gateway time-?out|too many requests|just a moment|attention required"
    r"|are you a (?:human|robot)|something went wrong|seite nicht gefunden|page introuvable"
    r"|p[aá]gina n(?:o|ão|on) (?:encontrada|trovata)|страница не найдена"
)
# These could be the names of things, so they count only beside a status, or on a page that says little else.
_WORD = r"not found|forbidden|unauthorized|gone|error"
_SITE_NAME = r"(?: [-–—|] .*)?"
_PLAIN = re.compile(
    rf"(?:(?:oops|sorry)\W+)?(?:(?:{_STATUS}\W+)?(?:{_PHRASE})(?:\W+{_STATUS})?|{_STATUS}\W+(?:{_WORD})|error [45]\d\d)"
    rf"\W*?{_SITE_NAME}",
    re.IGNORECASE,
)
_BARE = re.compile(rf"(?:{_WORD}|40[34])\W*", re.IGNORECASE)
# A longer page that is headed like an error is about one.
_PLAIN_LENGTH, _BARE_LENGTH = 4000, 200


def is_error_page(document: Document) -> bool:
    if document.page.status >= 400:
        return True
    # The headings are tested first, so that an ordinary page is not rendered for this.
    elements = document.metadata["title"][:1] + document.metadata["h1"][:1]
    headings = [" ".join(element.text_content().split())[:200] for element in elements]
    return any(
        any(map(pattern.fullmatch, headings)) and len(document.text) <= length
        for pattern, length in ((_PLAIN, _PLAIN_LENGTH), (_BARE, _BARE_LENGTH))
    )
