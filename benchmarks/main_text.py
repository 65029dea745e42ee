"""Score the main text on unseen sites beside trafilatura. With --train, rebuild the shipped trees first."""

import argparse
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from statistics import mean
from typing import Any, NamedTuple

import lightgbm
import numpy as np
import pyarrow.parquet as pq
import trafilatura

from benchmarks.harness import corpus_path, is_test_site, print_table, score_module
from benchmarks.pretraining_data import brand, scored_brands
from emodels_pipeline.document import Document, Page
from emodels_pipeline.document.table import Numbers
from emodels_pipeline.fields.layout import Layout, layout_of
from emodels_pipeline.models.main_text.features import Lines
from emodels_pipeline.models.page_types.body import main_text
from emodels_pipeline.models.ranking.ranker import write_trees
from emodels_pipeline.models.ranking.trees import Trees
from emodels_pipeline.models.storage import pretrained_folder

Row = dict[str, Any]

_PARAMETERS = {
    "objective": "cross_entropy",
    "learning_rate": 0.1,
    "num_leaves": 31,
    "min_data_in_leaf": 80,
    "lambda_l2": 30,
    "feature_fraction": 0.3,
    "max_bin": 63,
    "num_threads": 1,
    "deterministic": True,
    "verbose": -1,
}
_CORPORA = ("articles", "stories", "news")
_ROUNDS = 150
_LINES_A_PAGE = 100
_RUN = 4
# A stray "Advertisement" bothers a reader more than its one word costs in F1.
_WEIGHT_OF_A_LINE = 30


class Lesson(NamedTuple):
    """A page's lines, how much of each is in its label, and how much each counts."""

    site: str
    lines: Lines
    targets: Numbers
    weights: Numbers


def labelled_rows(corpus: str, is_wanted: Callable[[str], bool]) -> Iterator[Row]:
    for batch in pq.ParquetFile(corpus_path(corpus)).iter_batches(32):
        yield from (row for row in batch.to_pylist() if row["main_text"] and is_wanted(row["site"]))


def shares_in_label(texts: Sequence[str], label: str) -> Numbers:
    """Find the share of each line's words that are in a run which the label has too."""
    words = score_module().words
    lines, wanted = [tuple(words(text)) for text in texts], words(label)
    page = [word for line in lines for word in line]
    runs = {tuple(wanted[start : start + _RUN]) for start in range(len(wanted))}
    covered = np.zeros(len(page))
    for start in range(len(page)):
        if tuple(page[start : start + _RUN]) in runs:
            covered[start : start + _RUN] = 1
    sizes = np.array(list(map(len, lines)))
    shares = np.bincount(np.repeat(np.arange(len(lines)), sizes), covered, len(lines)) / sizes.clip(1)

    # Of a line that the page has more often than the label, the right copies are those among other right lines.
    company = np.convolve(shares, np.ones(7))[3:-3]
    copies = defaultdict(list)
    for index in np.argsort(-company, kind="stable"):
        copies[lines[index]].append(index)
    whole_lines, joined = Counter(tuple(words(text)) for text in label.splitlines()), f" {' '.join(wanted)} "
    for line, indexes in copies.items():
        if line:
            shares[indexes[: whole_lines[line]]] = 1
        if len(line) >= _RUN and len(indexes) > 1:
            shares[indexes[max(joined.count(" ".join(line)), 1) :]] = 0
    return shares


def lesson(site: str, layout: Layout, label: str) -> Lesson | None:
    """Return None for a page that does not show its label, as when a script writes the text."""
    lines, targets = Lines(layout), shares_in_label(layout.table.line_texts, label)
    found = targets @ lines.lengths
    if found < 0.6 * len(label.encode()):
        return None
    return Lesson(site, lines, targets, (lines.lengths + _WEIGHT_OF_A_LINE) / (found + 500))


def fit(lessons: Sequence[Lesson]) -> Trees:
    """Learn from a sample of each page's lines, in which the weightier ones are likelier."""
    chance = np.random.default_rng(0)
    matrices, targets, weights = [], [], []
    for page in lessons:
        weight = page.weights / max(page.weights.sum() / 4, 1)
        odds = np.minimum(_LINES_A_PAGE * weight / weight.sum(), 1)
        drawn = chance.random(len(odds)) < odds
        matrices.append(page.lines.matrix()[drawn])
        targets.append(page.targets[drawn])
        weights.append((weight / odds)[drawn])
    weight = np.concatenate(weights)
    data = lightgbm.Dataset(np.concatenate(matrices), np.concatenate(targets), weight=weight / weight.mean())
    return Trees(tuple(page.lines.features), lightgbm.train(_PARAMETERS, data, _ROUNDS).model_to_string())


def training_lessons() -> Iterator[Lesson]:
    for row in (
        row for corpus in _CORPORA for row in labelled_rows(corpus, lambda site: brand(site) not in scored_brands())
    ):
        layout = layout_of(Document(Page(row["url"], row["body"])))
        if layout.lines and (page := lesson(row["site"], layout, row["main_text"])):
            yield page


def _by_emodels(row: Row) -> str:
    body = main_text(layout_of(Document(Page(row["url"], row["body"]))))
    return body.text.value if body else ""


def _by_trafilatura(row: Row) -> str:
    return trafilatura.extract(row["body"], row["url"], include_comments=False) or ""


def compared(corpus: str, rows: list[Row]) -> list[object]:
    """Return the F1 of both, and then their CPU time for a page, parsing included."""
    scores, times = [], []
    for read in (_by_emodels, _by_trafilatura):
        read(rows[0])
        started, answers = time.process_time(), list(map(read, rows))
        times.append((time.process_time() - started) / len(rows))
        scores.append(mean(map(score_module().text_f1, answers, (row["main_text"] for row in rows))))
    return [corpus, len(rows), *scores, *times]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--train", action="store_true")
    if parser.parse_args().train:
        write_trees(pretrained_folder("main_text") / "trees.json.gz", fit(list(training_lessons())))
    print_table(
        ("Main text", "Pages", "F1", "trafilatura's", "CPU-seconds a page", "trafilatura's"),
        (compared(corpus, list(labelled_rows(corpus, is_test_site))) for corpus in _CORPORA),
    )


if __name__ == "__main__":
    main()
