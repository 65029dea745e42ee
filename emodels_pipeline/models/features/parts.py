"""The parts of a text that may be values on their own."""

import re
from collections.abc import Iterator

from emodels_pipeline.document.dates import find_dates
from emodels_pipeline.document.values import NUMBER
from emodels_pipeline.fields import contact, money, plain

Part = tuple[str, int, int]

PATTERNS = {"price": money.PRICE, "phone": contact.PHONE, "email": contact.EMAIL, "website": plain.WEB_ADDRESS}
_HAS_PATTERN = re.compile(r"[\d@]|www\.|://")
_SEPARATOR = re.compile(r" [-–—/»›>] | ?[|·•｜] ?| :: |; ")
_AFTER_COLON = re.compile(r"(?:: |：)((?:[^.:：|;]|\.(?! |$)){1,80})(?=[.|;]|$)")
_FIRST_COLON = re.compile(r": |：")
_BRACKETS = re.compile(r" ?\(([^()]+)\)$")
_BYLINE = re.compile(r"(?:\w+ )?(?:by|von|par|por|door|av|от) ", re.IGNORECASE)
_NUMBERING = re.compile(r"(?:[^\W\d]{3,8} \d\d? ?[.:)]?|\d\d? ?[.:)])\s+(?=\D)")
_WORD = re.compile(r"[^\W\d_][\w'’.-]*|\S")
_JOINERS = frozenset({"and", "und", "et", "&", "de", "van", "der"})

_SHORT = 200


def parts(text: str) -> Iterator[Part]:
    """Yield each part's kind and place. Running text gives only what has a pattern or a caption."""
    if _HAS_PATTERN.search(text):
        for kind, pattern in PATTERNS.items():
            yield from ((kind, *match.span()) for match in pattern.finditer(text))
        if len(text) <= 40:
            yield from (("number", *match.span()) for match in NUMBER.finditer(text))
        if numbering := _NUMBERING.match(text):
            yield "unnumbered", numbering.end(), len(text)
    if colon := _FIRST_COLON.search(text, 0, 60):
        yield "captioned", colon.end(), len(text)
    if ":" in text or "：" in text:
        yield from (("captioned", *match.span(1)) for match in _AFTER_COLON.finditer(text))
    if len(text) <= _SHORT:
        yield from _segments(text)
        yield from _names(text)


def date_parts(text: str, language: str) -> Iterator[Part]:
    return (("date", found.start, found.end) for found in find_dates(text, language))


def _segments(text: str) -> Iterator[Part]:
    if cuts := [match.span() for match in _SEPARATOR.finditer(text)][:6]:
        yield "opening", 0, cuts[0][0]
        yield "opening", 0, cuts[-1][0]
        for (_, start), (end, _) in zip(cuts, [*cuts[1:], (len(text), 0)], strict=True):
            yield "segment", start, end
    if len(text) <= 80 and (byline := _BYLINE.match(text)):
        yield "captioned", byline.end(), len(text)
    if brackets := _BRACKETS.search(text):
        yield "opening", 0, brackets.start()
        yield "bracketed", *brackets.span(1)
    if len(text) <= 80 and (comma := text.find(", ")) > 0:
        yield "opening", 0, comma


def _names(text: str) -> Iterator[Part]:
    """Yield the runs of capitalised words, also without a short first word such as "By"."""
    if not 2 <= text.count(" ") <= 16 and not text[:1].islower():
        return
    run: list[re.Match[str]] = []
    for word in _WORD.finditer(f"{text} ."):
        if word[0][0].isupper() or (run and word[0] in _JOINERS):
            run.append(word)
            continue
        while run and not run[-1][0][0].isupper():
            run.pop()
        if 2 <= len(run) <= 7 or (run and run[0].start() and run[0].end() == len(text)):
            yield "name", run[0].start(), run[-1].end()
        if 3 <= len(run) <= 7 and len(run[0][0]) <= 3:
            yield "name", run[1].start(), run[-1].end()
        run = []
