"""What a candidate's text says by itself, and against the page's title and address."""

import re
from math import log1p
from urllib.parse import unquote

from emodels_pipeline.document import Document
from emodels_pipeline.document.align import fold
from emodels_pipeline.models.format1.candidates import title_of
from emodels_pipeline.models.format1.dates import find_dates
from emodels_pipeline.models.format1.parts import PATTERNS
from emodels_pipeline.models.format1.tokens import text_hash
from emodels_pipeline.models.format1.values import NUMBER, parse_price

TYPES = ("date", *PATTERNS, "number")
FORM_FEATURES = (
    *("capitals", "capitalised_words", "marks", "commas", "opens_with_digit", "opens_with_capital", "closes_sentence"),
)
TITLE_FEATURES = (
    *("share_in_title", "share_of_title", "opens_title", "share_in_h1", "share_of_h1", "share_in_url", "is_site_name"),
)
TEXT_FEATURES = ("length", "words", "digit_count", "digits", *FORM_FEATURES, *TITLE_FEATURES, *TYPES)
KEYED = ("text", "date", "number")

_WORD = re.compile(r"\w+")
_DIGIT = re.compile(r"\d")
_BETWEEN_DIGITS = re.compile(r"(?<=\d)\W+(?=\d)")
_NO_TYPE = (0.0,) * len(TYPES)


class _Shapes(dict[int, str]):
    def __missing__(self, code: int) -> str:
        c = chr(code)
        self[code] = "9" if c.isdigit() else "A" if c.isupper() else "a" if fold(c) else " " if c.isspace() else c
        return self[code]


_SHAPES = _Shapes()
_RUN = re.compile(r"a{2,}|A{3,}")


def value_key(text: str) -> int:
    """Hash a text so that its spellings agree, though `1.5` and `15` do not. No key is 0."""
    return text_hash(fold(_BETWEEN_DIGITS.sub("x", text))) + 1


def number_key(text: str) -> int:
    amount = parse_price(text)
    return 0 if amount is None else text_hash(f"{amount.normalize():f}") + 1


def shape_symbols(text: str) -> str:
    """Describe a text by its first and last words' patterns, its whole pattern and its length."""
    words = _RUN.sub(lambda run: run[0][0] * (1 + run[0].isupper()), text[:48].translate(_SHAPES)).split() or [""]
    whole = re.sub("9+", "9", "_".join(words))
    ends = f"<{words[0]} {text[-1:].translate(_SHAPES)}> %{''.join(words).count('9')}"
    return " ".join([*dict.fromkeys(words[:6]), ends, f"={whole}", f"#{len(text).bit_length()}"])


class TextFeatures:
    """Measures the texts of one page."""

    def __init__(self, document: Document) -> None:
        self._language = document.tree.get("lang", "")
        title = title_of(document)
        heading = next((element for element in document.tree.iter("h1") if document.nodes_in(element)), None)
        nodes = [] if heading is None else document.nodes_in(heading)
        self._title = set(_WORD.findall(title.lower()))
        self._title_start = fold(title)
        self._heading = {word for node in nodes for word in _WORD.findall(document.nodes[node].text.lower())}
        self._url = set(_WORD.findall(unquote(document.url).lower().replace("_", " ").split("/", 3)[-1]))
        self._site = fold(document.page.site.partition(".")[0])

    def measure(self, text: str) -> tuple[tuple[float, ...], tuple[int, int, int]]:
        """Return a text's `TEXT_FEATURES`, and its key as each of `KEYED`, which is 0 where it is no such thing."""
        sample = text[:200]
        shapes, folded = sample.translate(_SHAPES), fold(sample)
        words, size = set(_WORD.findall(sample.lower())), len(sample)
        count, spaces = len(words) or 1, shapes.count(" ")
        in_title, in_heading = len(words & self._title), len(words & self._heading)
        types, date, number = self._types(text) if size <= 80 else (_NO_TYPE, 0, 0)
        features = (
            log1p(len(text)),
            log1p(text.count(" ")),
            log1p(shapes.count("9")),
            shapes.count("9") / size,
            shapes.count("A") / size,
            (shapes.count(" A") + (shapes[0] == "A")) / (spaces + 1),
            (size - len(folded) - spaces) / size,
            min(sample.count(","), 5),
            shapes[0] == "9",
            shapes[0] == "A",
            text[-1] in ".!。",
            in_title / count,
            in_title / (len(self._title) or 1),
            len(folded) > 2 and self._title_start.startswith(folded),
            in_heading / count,
            in_heading / (len(self._heading) or 1),
            len(words & self._url) / count,
            len(self._site) / len(folded) if self._site and self._site in folded else 0,
            *types,
        )
        return features, (value_key(text), date, number)

    def _types(self, text: str) -> tuple[tuple[float, ...], int, int]:
        """Return how much of a text each of `TYPES` covers, and its keys as a date and as a number."""
        if not (_DIGIT.search(text) or "." in text):
            return _NO_TYPE, 0, 0
        day = next(find_dates(text, self._language), None)
        matches = [pattern.search(text) for pattern in (*PATTERNS.values(), NUMBER)]
        shares = [len(match[0]) / len(text) if match else 0.0 for match in matches]
        date_share = (day.end - day.start) / len(text) if day else 0.0
        return (
            (date_share, *shares),
            value_key(day.value.isoformat()) if day and date_share > 0.9 else 0,
            number_key(text) if max(shares[0], shares[-1]) > 0.7 else 0,
        )
