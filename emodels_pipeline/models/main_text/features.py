"""The named features of each line. They read a text's shape and not its words, so they hold for any language."""

import numpy as np

from emodels_pipeline.document.markdown import BLOCK_TAGS
from emodels_pipeline.document.table import Floats, Indexes, Mask, Numbers, interned, ranks_within, running
from emodels_pipeline.document.vocabulary import KINDS, bits_of
from emodels_pipeline.fields.layout import Layout

Columns = dict[str, Numbers]

# A name on an element that holds much of the page says little of a line, so a kind counts once for each of these
# shares of the page's text that its element stays under.
_SHARES = (0.03, 0.2, 0.7, 2)
IN_A_SMALL_PART = 3
_INLINE = ("link", "control")
_CHARACTERS = {"pauses": ",.，。、।،", "signs": "©|@"}
_FULL_STOPS = ".!?。！？।؟\"'”“’»«)]"
_LEVELS = 4


class Lines:
    """A page's lines, and their `features`."""

    def __init__(self, layout: Layout) -> None:
        self.table = table = layout.table
        # The lines of each element are `firsts[row]:stops[row]`.
        self.firsts = np.append(table.node_lines, len(table.line_texts))[table.firsts]
        self.stops = np.where(table.sizes > 0, table.node_lines[table.stops - 1] + 1, self.firsts)
        self.holders = table.holders(table.nodes_at(table.line_starts), table.nodes_at(table.line_ends - 1))
        self.blocks = table.nearest(table.tagged(*BLOCK_TAGS))[self.holders]
        self.title = int(np.searchsorted(table.line_starts, layout.centre, "right")) - 1 if layout.heading else -1
        self.features = own = self._wording() | self._shares(layout)
        self.lengths = own["length"]
        self._held = self._totals(self.lengths)
        prose = self.lengths * (1 - own["link"]) * (1 - own["hidden"]) * np.minimum(self.lengths / 100, 1)
        self.features |= self._kinds() | self._places() | self._around(prose * (1 - 0.9 * own["aside"]))

    def matrix(self) -> Floats:
        return np.array(list(self.features.values()), np.float32).T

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

    def _wording(self) -> Columns:
        table, texts = self.table, self.table.line_texts
        codes = np.frombuffer(f"{table.text}\n".encode("utf-32-le", "replace"), np.uint32)

        def counts(marked: Mask) -> Numbers:
            return np.add.reduceat(marked, table.line_starts, dtype=float)

        ranks, copies = ranks_within(interned(texts)[1])
        columns = {
            # A character of a script that takes more bytes says more.
            "length": table.line_ends - table.line_starts + counts(codes > 0x7F) + counts(codes > 0x7FF),
            "copies": copies,
            "repeated": ranks > 0,
            "full stop": [text[-1] in _FULL_STOPS for text in texts],
        }
        for name, signs in _CHARACTERS.items():
            columns[name] = counts(np.isin(codes, list(map(ord, signs)), kind="table"))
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
        }

    def _around(self, prose: Numbers) -> Columns:
        """Say how the page's prose is spread over each line's elements and its like."""
        sums, indexes = running(prose), np.arange(len(prose))
        held, whole = self._totals(prose), sums[-1] + 1
        features = {
            "prose before": sums[:-1] / whole,
            "prose after": 1 - sums[1:] / whole,
            "prose since title": (sums[:-1] - sums[max(self.title, 0)]) / whole,
        }
        for level, rows in enumerate(self._enclosing()):
            features[f"prose share of level {level}"] = held[rows] / whole
            features[f"prose density of level {level}"] = held[rows] / self._held[rows]
        for kind, groups in self._alike().items():
            in_group = np.bincount(groups, prose)
            features[f"prose share of {kind}"] = in_group[groups] / whole
            features[f"prose density of {kind}"] = (in_group / np.bincount(groups, self.lengths))[groups]
        for least in (0.5, 0.8):
            core = np.flatnonzero(held >= least * held[0])[-1]
            outside = np.maximum(self.firsts[core] - indexes, indexes + 1 - self.stops[core])
            features[f"prose outside core {least}"] = outside.clip(0).astype(float)
        return features
