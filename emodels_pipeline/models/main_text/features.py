"""The named features of each line. They read a text's shape and not its words, so they hold for any language."""

import re

import numpy as np
from numpy.typing import NDArray

from emodels_pipeline.document.markdown import BLOCK_TAGS
from emodels_pipeline.document.table import Indexes, Mask, Numbers, interned, ranks_within, running
from emodels_pipeline.document.vocabulary import KINDS, bits_of
from emodels_pipeline.fields.layout import ARTICLE, Layout

Columns = dict[str, Numbers]

# A name on an element that holds much of the page says little of a line, so a kind counts once for each of these
# shares of the page's text that its element stays under.
_SHARES = (0.03, 0.2, 0.7, 2)
IN_A_SMALL_PART = 3
_INLINE = ("link", "bold", "italic", "control", "time")
_CHARACTERS = {"pause": ",.，。、।،", "sign": "©|@", "digit": "0123456789"}
_ENDINGS = {"full stop": ".!?。！？।؟\"'”“’»«)]", "colon": ":：", "ellipsis": "…»→>"}
_WORD = re.compile(r"\w{4,}")
_OPENING = 200
_LEVELS = 4


def as_matrix(features: Columns) -> NDArray[np.float32]:
    return np.array(list(features.values()), np.float32).T


class Lines:
    """The features of a page's lines: their `own`, and those `given` a first guess at which are the main text."""

    def __init__(self, layout: Layout) -> None:
        self.table = table = layout.table
        # The lines of each element are `firsts[row]:stops[row]`.
        self.firsts = np.append(table.node_lines, len(table.line_texts))[table.firsts]
        self.stops = np.where(table.sizes > 0, table.node_lines[table.stops - 1] + 1, self.firsts)
        self.holders = table.holders(table.nodes_at(table.line_starts), table.nodes_at(table.line_ends - 1))
        self.blocks = table.nearest(table.tagged(*BLOCK_TAGS))[self.holders]
        self.title = int(np.searchsorted(table.line_starts, layout.centre, "right")) - 1 if layout.heading else -1
        self.own = self._wording(layout) | self._shares(layout)
        self.lengths = self.own["length"]
        self._held = self._totals(self.lengths)
        self._levels, self._groups = self._enclosing(), self._alike()
        prose = self.lengths * (1 - self.own["link"]) * (1 - self.own["hidden"]) * np.minimum(self.lengths / 100, 1)
        self.own |= self._kinds() | self._places() | self._around("prose", prose * (1 - 0.9 * self.own["aside"]))
        self.own |= self._of_levels()
        for name in ("length", "link", "full stop", "in heading", "in paragraph"):
            self.own |= {f"{name} {step:+}": _shifted(self.own[name], step) for step in (-1, 1)}

    def given(self, guesses: Numbers) -> Columns:
        features = self.own | self._around("guess", guesses * self.lengths) | {"guess": guesses}
        features |= {f"guess {step:+}": _shifted(guesses, step) for step in (-2, -1, 1, 2)}
        return features | _between(guesses > 0.5)

    def _totals(self, values: Numbers) -> Numbers:
        """Add up a value of the lines for each element."""
        sums = running(values)
        return np.asarray(sums[self.stops] - sums[self.firsts])

    def _enclosing(self) -> list[Indexes]:
        """For each line, the smallest element that has other lines too, then the next that has more, and so on."""
        sizes, parents = self.stops - self.firsts, self.table.parents
        larger = parents[self.table.nearest(sizes < sizes[parents])]
        levels = [np.where(sizes[self.holders] > 1, self.holders, larger[self.holders])]
        while len(levels) < _LEVELS:
            levels.append(larger[levels[-1]])
        return levels

    def _alike(self) -> dict[str, Indexes]:
        """Number the lines so that those which a template wrote in the same way have the same number."""
        table, (names, styles) = self.table, self.table.name_ids
        parents = table.parents[self.blocks]
        keys = {
            "path": table.paths(table.tag_ids)[self.blocks],
            "style": styles[self.blocks] * len(names) + styles[parents],
            "siblings": parents,
        }
        return {name: np.unique(key, return_inverse=True)[1] for name, key in keys.items()}

    def _wording(self, layout: Layout) -> Columns:
        table, texts = self.table, self.table.line_texts
        codes = np.frombuffer(f"{table.text}\n".encode("utf-32-le", "replace"), np.uint32)

        def counts(marked: Mask) -> Numbers:
            return np.add.reduceat(marked, table.line_starts, dtype=float)

        found = {
            name: counts(np.isin(codes, list(map(ord, signs)), kind="table")) for name, signs in _CHARACTERS.items()
        }
        ranks, copies = ranks_within(interned(texts)[1])
        stated = (*layout.markup.meta("og:description", "description"), *layout.subject(ARTICLE).texts("description"))
        described = set(_WORD.findall(" ".join(mention.value[:1000] for mention in stated[:3])))
        openings = (set(_WORD.findall(text, 0, _OPENING)) if described and len(text) > 40 else set() for text in texts)
        columns = {
            # A character of a script that takes more bytes says more.
            "length": table.line_ends - table.line_starts + counts(codes > 0x7F) + counts(codes > 0x7FF),
            "pauses": found["pause"],
            "signs": found["sign"],
            "digits": found["digit"] / (table.line_ends - table.line_starts),
            "capitals": list(map(str.isupper, texts)),
            "opens with a letter": [text[0].isalpha() for text in texts],
            "copies": copies,
            "repeated": ranks > 0,
            "described": [len(words & described) / (len(words) + 1) for words in openings],
            **{name: [text[-1] in signs for text in texts] for name, signs in _ENDINGS.items()},
        }
        return {name: np.asarray(column, float) for name, column in columns.items()}

    def _shares(self, layout: Layout) -> Columns:
        """Say how much of each line is a link, hidden and so on."""
        table = self.table
        marked = {name: table.within(table.marked(name)) for name in _INLINE}
        marked |= {"aside": layout.is_aside, "hidden": layout.is_hidden}
        whole = np.bincount(table.node_lines, table.lengths)
        return {
            name: np.bincount(table.node_lines, table.lengths * rows[table.owners]) / whole
            for name, rows in marked.items()
        }

    def _kinds(self) -> Columns:
        table = self.table
        # The classes of `<body>` describe the site.
        kinds, shares = table.kinds * ~table.tagged("html", "body"), self._held / self.lengths.sum()
        bits = np.array([table.inherited(kinds * (shares < most))[self.holders] for most in _SHARES])
        wanted = {kind: bit for kind, bit in KINDS.items() if not bit & bits_of(*_INLINE)}
        counts = (bits & np.array(list(wanted.values()))[:, None, None] > 0).sum(1, dtype=float)
        return {f"in {kind}": column for kind, column in zip(wanted, counts, strict=True)}

    def _places(self) -> Columns:
        indexes = np.arange(len(self.lengths), dtype=float)
        with_title = self.table.nearest((self.firsts <= self.title) & (self.title < self.stops))[self.holders]
        return {
            "after title": indexes - self.title if self.title >= 0 else np.full(len(indexes), np.nan),
            "share with title": self._held[with_title] / self.lengths.sum(),
            "lines in block": (self.stops - self.firsts)[self.blocks].astype(float),
        }

    def _of_levels(self) -> Columns:
        linked, features = self._totals(self.lengths * self.own["link"]), {}
        for level, rows in enumerate(self._levels):
            lines = (self.stops - self.firsts)[rows]
            features[f"level {level} lines"] = lines.astype(float)
            features[f"level {level} line length"] = self._held[rows] / lines
            features[f"level {level} link"] = linked[rows] / self._held[rows]
            features[f"level {level} place"] = (np.arange(len(lines)) - self.firsts[rows] + 0.5) / lines
        return features

    def _around(self, name: str, amounts: Numbers) -> Columns:
        """Say how some of the page's text is spread over each line's elements, its like and its neighbours."""
        sums, lengths, indexes = running(amounts), running(self.lengths), np.arange(len(amounts))
        held, whole = self._totals(amounts), sums[-1] + 1
        features = {
            f"{name} before": sums[:-1] / whole,
            f"{name} after": 1 - sums[1:] / whole,
            f"{name} since title": (sums[:-1] - sums[max(self.title, 0)]) / whole,
        }
        for level, rows in enumerate(self._levels):
            features[f"{name} share of level {level}"] = held[rows] / whole
            features[f"{name} density of level {level}"] = held[rows] / self._held[rows]
        for kind, groups in self._groups.items():
            in_group = np.bincount(groups, amounts)
            features[f"{name} share of {kind}"] = in_group[groups] / whole
            features[f"{name} density of {kind}"] = (in_group / np.bincount(groups, self.lengths))[groups]
        for reach in (-10, -3, 3, 10):
            near = indexes + (reach > 0)
            far = (near + reach).clip(0, len(amounts))
            features[f"{name} density {reach:+}"] = abs(sums[far] - sums[near]) / (
                abs(lengths[far] - lengths[near]) + 1
            )
        for least in (0.5, 0.8):
            core = np.flatnonzero(held >= least * held[0])[-1]
            outside = np.maximum(self.firsts[core] - indexes, indexes + 1 - self.stops[core])
            features[f"{name} outside core {least}"] = outside.clip(0).astype(float)
        return features


def _between(likely: Mask) -> Columns:
    indexes = np.arange(len(likely), dtype=float)
    previous = np.fmax.accumulate(_shifted(np.where(likely, indexes, np.nan), -1))
    following = np.fmin.accumulate(_shifted(np.where(likely, indexes, np.nan), 1)[::-1])[::-1]
    return {"since likely": indexes - previous, "until likely": following - indexes, "gap": following - previous}


def _shifted(values: Numbers, step: int) -> Numbers:
    """Give each line the value of the line `step` after it."""
    margin = np.full(abs(step), np.nan)
    return np.concatenate([margin, values, margin])[abs(step) + step :][: len(values)]
