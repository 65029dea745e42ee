"""Topic scores on the `topics` corpus in eight languages, and the focused spider against a breadth-first one."""

import argparse
import io
import json
import runpy
import tempfile
from collections import Counter
from collections.abc import Sequence
from contextlib import redirect_stdout
from html import escape
from pathlib import Path
from statistics import mean
from typing import Any

from benchmarks.harness import SHARED, corpus_rows, print_table
from benchmarks.topic_site import BreadthFirstCrawl, Site
from emodels_pipeline.apps.cli import build_app
from emodels_pipeline.config.fetch import TOPIC_ENCODER
from emodels_pipeline.terminal import say
from emodels_pipeline.topics.crawl import TopicCrawl

EXAMPLES = 5
TARGETS = {
    "eng_Latn": "0.70, name",
    "hin_Deva": "0.70, name",
    "kan_Knda": "0.50, examples",
    "tam_Taml": "0.50, examples",
}

Rows = Sequence[dict[str, Any]]

average_precision = runpy.run_path(str(SHARED / "score.py"))["average_precision"]


def ranking(topic: str, pages: Path, *options: str) -> list[int]:
    """Run `emodels topic score`. It runs in this process, so that a sentence is encoded once for all the topics."""
    with redirect_stdout(io.StringIO()) as output:
        build_app()(["topic", "score", topic, str(pages), *options], standalone_mode=False)
    lines = sorted(map(json.loads, output.getvalue().splitlines()), key=lambda line: -line["score"])
    return [int(line["url"].rpartition("/")[2]) for line in lines]


def mean_average_precision(rows: Rows, examples: int, encoder: str) -> float:
    """The examples are each topic's first sentences, and none of them is scored for any topic."""
    topics = sorted({row["topic"] for row in rows})
    given = {topic: [n for n, row in enumerate(rows) if row["topic"] == topic][:examples] for topic in topics}
    scored = [n for n, row in enumerate(rows) if n not in given[row["topic"]]]
    precisions = []
    with tempfile.TemporaryDirectory() as folder:
        pages = Path(folder, "pages.jsonl")
        lines = ({"url": f"https://topics.example/{n}", "html": f"<p>{escape(rows[n]['text'])}</p>"} for n in scored)
        pages.write_text("\n".join(map(json.dumps, lines)))
        for topic in topics:
            options = [f"--example={rows[n]['text']}" for n in given[topic]]
            ranked = ranking(topic, pages, f"--encoder={encoder}", *options)
            assert len(ranked) == len(scored)
            precisions.append(average_precision([rows[n]["topic"] == topic for n in ranked]))
    return float(mean(precisions))


def measure_scores(corpus: dict[str, Rows], encoder: str) -> None:
    table = []
    for language, rows in corpus.items():
        alone, helped = (mean_average_precision(rows, examples, encoder) for examples in (0, EXAMPLES))
        say(f"{language}: {alone:.3f}, {helped:.3f}")
        table.append((language, len(rows), alone, helped, TARGETS.get(language, "")))
    print_table(["Language", "Sentences", "Name alone", f"{EXAMPLES} examples", "Target"], table)


def measure_crawls(rows: Rows, topics: Sequence[str] | None, budget: int, headlines: bool) -> None:
    site = Site(rows, headlines)
    # Its order is the same for every topic.
    broad, _ = site.crawl("anything", budget, BreadthFirstCrawl)
    counts = {}
    for topic in topics or sorted({row["topic"] for row in rows}):
        fetched, kept = site.crawl(topic, budget, TopicCrawl)
        counts[topic] = Counter(focused=fetched[topic], broad=broad[topic], right=kept[topic], kept=kept.total())
    counts["all (target: 2)"] = sum(counts.values(), Counter())
    print_table(
        [f"Relevant of {budget} pages", "Focused", "Breadth-first", "Ratio", "Kept", "of which relevant"],
        (
            (topic, n["focused"], n["broad"], n["focused"] / max(n["broad"], 1), n["kept"], n["right"])
            for topic, n in counts.items()
        ),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", nargs="?", choices=["scores", "crawls"], help="by default, both")
    parser.add_argument("--languages", nargs="+", metavar="CODE", help="for scores; as in the corpus, such as hin_Deva")
    parser.add_argument("--encoder", default=TOPIC_ENCODER, help="for scores")
    parser.add_argument(
        "--held-out", action="store_true", help="score only the odd rows; the even ones chose the method"
    )
    parser.add_argument("--topics", nargs="+", metavar="NAME", help="for crawls")
    parser.add_argument("--budget", type=int, default=60, help="pages for each crawl")
    parser.add_argument("--blind-links", action="store_true", help='every link says only "More"')
    options = parser.parse_args()
    corpus: dict[str, Any] = {}
    for row in corpus_rows("topics"):
        corpus.setdefault(row["language"], []).append(row)
    if options.part != "crawls":
        part = slice(1, None, 2) if options.held_out else slice(None)
        measure_scores({name: corpus[name][part] for name in options.languages or corpus}, options.encoder)
        print()
    if options.part != "scores":
        measure_crawls(corpus["eng_Latn"], options.topics, options.budget, not options.blind_links)


if __name__ == "__main__":
    main()
