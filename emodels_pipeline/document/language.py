"""The language that a page is written in."""

import re
from functools import cache
from typing import TYPE_CHECKING

from emodels_pipeline.document.document import Document

if TYPE_CHECKING:
    from py3langid.langid import LanguageIdentifier

# On less running text than this, the declared language is likelier than the detected one.
_ENOUGH_TEXT = 200
# So many of these words for each character confirm English without the identifier, which is slow to load.
_ENGLISH, _ENGLISH_RATE = re.compile(r" (?:the|and|that|with|you|this)(?= )"), 0.005


@cache
def language_identifier() -> "LanguageIdentifier":
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)


def page_language(document: Document) -> str | None:
    """Return the ISO 639-1 code of the page's text. Templates often declare English whatever they hold."""
    declared = re.match(r"\s*([a-z]{2})(?![a-z])", document.tree.get("lang", "").lower())
    sample = " ".join(sorted(document.text.split("\n"), key=len, reverse=True)[:10])[:2000]
    if len(sample.encode()) < (_ENOUGH_TEXT if declared else 20):
        return declared[1] if declared else None
    if len(_ENGLISH.findall(sample)) > len(sample) * _ENGLISH_RATE:
        return "en"
    if declared and declared[1] != "en":
        return declared[1]
    return next(str(code) for code, _ in language_identifier().rank(sample) if len(code) == 2)
