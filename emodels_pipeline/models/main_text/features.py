"""The named features of each line. They read a text's shape and not its words, so they hold for any language."""

import re
from collections import Counter
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from emodels_pipeline.document.markdown import BLOCK_TAGS
from emodels_pipeline.models.main_text.outline import Indexes, Numbers, Outline

Features = dict[str, Numbers]

# Kinds of element, by the words of their tags and attributes.
_KINDS = {
    "paragraph": "<p>",
    "heading": "<h1> <h2> <h3> <h4> <h5> <h6>",
    "top heading": "<h1>",
    "item": "<li> <dd> <dt>",
    "table": "<table>",
    "code": "<pre> <code>",
    "quote": "<blockquote>",
    "article": "<article>",
    "main": "<main> main",
    "header": "<header> header masthead",
    "footer": "<footer> footer contentinfo copyright disclaimer legal",
    "menu": "<nav> nav navigation menu breadcrumb breadcrumbs pagination pager toolbar",
    "sidebar": "<aside> sidebar aside complementary rail",
    "form": "<form> <select> <button> <label> form search login filter filters button btn",
    "caption": "<figure> <figcaption> caption credit credits gallery photo image video player",
    "text": "body entry prose richtext rich wysiwyg markdown story paragraph",
    "content": "content text",
    "post": "article post blog",
    "lead": "lead intro standfirst excerpt summary subtitle subheadline dek abstract description",
    "comments": "comment comments respond reply replies disqus discussion",
    "reviews": "review reviews testimonial testimonials rating",
    "sharing": "share sharing social follow",
    "byline": "author byline bio meta date published timestamp",
    "tags": "tags tag category categories topics",
    "others": "related recommended recommendations more popular trending latest recent next prev previous teaser",
    "card": "card cards tile grid carousel slider swiper slide",
    "advert": "ad ads advert advertisement advertising sponsor sponsored promo banner",
    "appeal": "newsletter subscribe subscription signup cta donate paywall contact",
    "overlay": "<dialog> dialog modal popup cookie cookies consent overlay tooltip dropdown",
    "contents": "toc contents",
    "questions": "<details> faq faqs accordion tab tabs",
    "widget": "widget embed",
    "notes": "footnote footnotes references sources citation",
    "unseen": "sr screen visually skip print mobile",
    "product": "product products price",
}
_KIND_WORDS = [frozenset(words.split()) for words in _KINDS.values()]
_FULL_STOP = re.compile(r"[.!?。！？।؟][\"'”“’»«)\]]*$")
_PAUSES = ",.，。、।،"
_DIGIT = re.compile(r"\d")
_WORD = re.compile(r"\w{4,}")
_OPENING = 200
_LEVELS = 4


def as_matrix(features: Features) -> NDArray[np.float32]:
    return np.array(list(features.values()), np.float32).T


class Lines:
    """The features of a page's lines: their `own`, and those `given` a first guess at which are the main text."""

    def __init__(self, outline: Outline) -> None:
        self.outline = outline
        # A character of a script that takes more bytes says more.
        self.lengths = np.array([len(text.encode(errors="replace")) for text in outline.texts], float)
        self.blocks = outline.nearest(np.array([tag in BLOCK_TAGS for tag in outline.tags]))[outline.holders]
        self._levels = self._enclosing()
        self._groups = self._alike()
        self.own = self._wording() | self._kinds() | outline.shares
        prose = self.lengths * (1 - self.own["link"]) * (1 - self.own["hidden"]) * np.minimum(self.lengths / 100, 1)
        self.own |= self._places() | self._around("prose", prose * (1 - 0.9 * self.own["aside"]))
        for level, elements in enumerate(self._levels):
            self.own |= self._of_level(f"level {level}", elements)
        for name in ("length", "link", "full stop", "in heading", "in paragraph"):
            self.own |= {f"{name} {step:+}": _shifted(self.own[name], step) for step in (-1, 1)}

    def given(self, chances: Numbers) -> Features:
        features = self.own | self._around("guess", chances * self.lengths) | {"guess": chances}
        features |= {f"guess {step:+}": _shifted(chances, step) for step in (-2, -1, 1, 2)}
        return features | self._between(chances > 0.5)

    def _enclosing(self) -> list[Indexes]:
        """For each line, the smallest element that has other lines too, then the next that has more, and so on."""
        outline = self.outline
        sizes = outline.stops - outline.firsts
        larger = outline.parents[outline.nearest(sizes < sizes[outline.parents])]
        levels = [np.where(sizes[outline.holders] > 1, outline.holders, larger[outline.holders])]
        while len(levels) < _LEVELS:
            levels.append(larger[levels[-1]])
        return levels

    def _alike(self) -> dict[str, Indexes]:
        """Number the lines so that those which a template wrote in the same way have the same number."""
        outline = self.outline
        paths: dict[tuple[int, str], int] = {}
        path_of = [0]
        for parent, tag in zip(outline.parents[1:].tolist(), outline.tags[1:], strict=True):
            path_of.append(paths.setdefault((path_of[parent], tag), len(paths) + 1))
        styles = np.unique(outline.names, return_inverse=True)[1]
        style = styles[self.blocks] * len(styles) + styles[outline.parents[self.blocks]]
        return {
            "path": np.array(path_of)[self.blocks],
            "style": np.unique(style, return_inverse=True)[1],
            "siblings": outline.parents[self.blocks],
        }

    def _wording(self) -> Features:
        texts = self.outline.texts
        counts = Counter(texts)
        first_at = {text: index for index, text in reversed(list(enumerate(texts)))}
        described = set(_WORD.findall(self.outline.description))
        rows = []
        for index, text in enumerate(texts):
            opening = text[:_OPENING]
            words = _WORD.findall(opening) if described and len(text) > 40 else []
            rows.append((
                bool(_FULL_STOP.search(text[-4:])),
                text.endswith((":", "：")),
                text.endswith(("...", "…", "…]", "»", "→", ">")),
                sum(map(text.count, _PAUSES)),
                len(_DIGIT.findall(opening)) / len(opening),
                text.isupper(),
                text[0].isalpha(),
                "©" in text or "|" in text or "@" in text,
                counts[text],
                first_at[text] < index,
                sum(word in described for word in words) / (len(words) + 1),
            ))  # fmt: skip
        names = (
            *("full stop", "colon", "ellipsis", "pauses", "digits", "capitals", "opens with a letter", "signs"),
            *("copies", "repeated", "described"),
        )
        return dict(zip(names, np.array(rows, float).T, strict=True)) | {"length": self.lengths}

    def _kinds(self) -> Features:
        """Say how much of the page the nearest element of each kind holds: a name on all of it tells little."""
        outline = self.outline
        kinds = np.array(list(map(_kinds_of, outline.tags, outline.names)))
        shares = outline.totals(self.lengths) / self.lengths.sum()
        shares[0] = 2
        return {
            f"in {kind}": shares[outline.nearest(kinds >> bit & 1 > 0)[outline.holders]]
            for bit, kind in enumerate(_KINDS)
        }

    def _places(self) -> Features:
        outline, title = self.outline, self.outline.title_line
        indexes = np.arange(len(self.lengths), dtype=float)
        with_title = outline.nearest((outline.firsts <= title) & (title < outline.stops))[outline.holders]
        return {
            "after title": indexes - title if title >= 0 else np.full(len(indexes), np.nan),
            "share with title": outline.totals(self.lengths)[with_title] / self.lengths.sum(),
            "lines in block": (outline.stops - outline.firsts)[self.blocks].astype(float),
        }

    def _of_level(self, name: str, elements: Indexes) -> Features:
        outline = self.outline
        length, lines = outline.totals(self.lengths)[elements], (outline.stops - outline.firsts)[elements]
        return {
            f"{name} lines": lines.astype(float),
            f"{name} line length": length / lines,
            f"{name} link": outline.totals(self.lengths * self.own["link"])[elements] / length,
            f"{name} place": (np.arange(len(lines)) - outline.firsts[elements] + 0.5) / lines,
        }

    def _around(self, name: str, amounts: Numbers) -> Features:
        """Say how some of the page's text is spread over each line's elements, its like and its neighbours."""
        outline, whole = self.outline, amounts.sum() + 1
        held, lengths = outline.totals(amounts), outline.totals(self.lengths)
        before = np.cumsum(amounts) - amounts
        features = {
            f"{name} before": before / whole,
            f"{name} after": 1 - (before + amounts) / whole,
            f"{name} since title": (before - before[max(outline.title_line, 0)]) / whole,
        }
        for level, elements in enumerate(self._levels):
            features[f"{name} share of level {level}"] = held[elements] / whole
            features[f"{name} density of level {level}"] = held[elements] / lengths[elements]
        for kind, groups in self._groups.items():
            in_group = np.bincount(groups, amounts)[groups]
            features[f"{name} share of {kind}"] = in_group / whole
            features[f"{name} density of {kind}"] = in_group / np.bincount(groups, self.lengths)[groups]
        for reach in (-10, -3, 3, 10):
            features[f"{name} density {reach:+}"] = _window(amounts, reach) / (_window(self.lengths, reach) + 1)
        for least in (0.5, 0.8):
            core = np.flatnonzero(held >= least * held[0])[-1]
            indexes = np.arange(len(amounts))
            outside = np.maximum(outline.firsts[core] - indexes, indexes + 1 - outline.stops[core])
            features[f"{name} outside core {least}"] = outside.clip(0).astype(float)
        return features

    def _between(self, likely: NDArray[np.bool_]) -> Features:
        indexes = np.arange(len(likely), dtype=float)
        previous = np.fmax.accumulate(_shifted(np.where(likely, indexes, np.nan), -1))
        following = np.fmin.accumulate(_shifted(np.where(likely, indexes, np.nan), 1)[::-1])[::-1]
        return {"since likely": indexes - previous, "until likely": following - indexes, "gap": following - previous}


@lru_cache(maxsize=8192)
def _kinds_of(tag: str, names: str) -> int:
    """Return a bit for each kind. The classes of `<body>` describe the site."""
    words = [] if tag in ("html", "body") else [f"<{tag}>", *names.split()]
    return sum(1 << bit for bit, kind in enumerate(_KIND_WORDS) if not kind.isdisjoint(words))


def _shifted(values: Numbers, step: int) -> Numbers:
    """Give each line the value of the line `step` after it."""
    margin = np.full(abs(step), np.nan)
    return np.concatenate([margin, values, margin])[abs(step) + step :][: len(values)]


def _window(values: Numbers, reach: int) -> Numbers:
    """Add up the values of so many lines after each line, or before it if `reach` is negative."""
    running = np.concatenate([[0], np.cumsum(values)])
    near = np.arange(len(values)) + (reach > 0)
    sums: Numbers = np.abs(running.take(near + reach, mode="clip") - running[near])
    return sums
