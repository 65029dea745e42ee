"""The model on sites left out of training: `python -m benchmarks.accuracy [TABLE...]`.

The tables are `swde`, `articles` and `recipes`. The last two also have `-parts` and `-multilingual`.
The models stay in `.peers/runs/` and are used again. Remove that folder to train them anew.
"""

import argparse
import os
from collections import defaultdict
from functools import partial
from statistics import mean

import py3langid
import torch

from benchmarks.harness import VERTICALS, corpus_path, corpus_rows, is_test_site, print_table
from benchmarks.pretrain import weights_without
from benchmarks.trials import PARTS, RUNS, Rows, Trial, confident_values, documents, write_rows
from emodels_pipeline.models.model import Model

_OPTIONS = {"articles": (), "recipes": ("--visible-only",)}


def _test_rows(corpus: str) -> Rows:
    return [row for row in corpus_rows(corpus) if is_test_site(row["site"])]


def _foreign(rows: Rows) -> Rows:
    languages = (py3langid.classify(document.text[:20_000])[0] for document in documents(rows))
    return [row for row, language in zip(rows, languages, strict=True) if language != "en"]


def _confidence(outcomes: list[bool]) -> str:
    return f"{mean(outcomes):.1%} of the {len(outcomes):,} values given 0.9 or more are right"


def _print_scores(label: str, scores: dict[str, float]) -> None:
    print_table([label, *scores, "mean"], [["F1", *scores.values(), mean(scores.values())]])


def many_sites(corpus: str) -> None:
    trial, rows = Trial(corpus), _test_rows(corpus)
    training = trial.train(corpus_path(corpus), *_OPTIONS[corpus])
    lines, extraction = trial.extract(rows, "--model", "trial")
    _print_scores(corpus, trial.score(rows, lines))
    foreign = _foreign(rows)
    _print_scores(f"{len(foreign)} pages not in English", trial.score(foreign, lines))
    print(_confidence(confident_values(rows, lines)), f"train: {training}", f"extract: {extraction}", sep="\n")


def parts(corpus: str) -> None:
    trial, rows = Trial(corpus), _test_rows(corpus)
    trial.train(corpus_path(corpus), *_OPTIONS[corpus])
    model = trial.model()
    model.warm()
    can_vote = len({row["site"] for row in rows}) < len(rows)
    measures = {name: trial.measure(model, rows, **way) for name, way in PARTS.items() if can_vote or not way["vote"]}
    print_table(
        [corpus, "F1", "ms a page"], [[name, mean(f1.values()), round(ms)] for name, (f1, ms) in measures.items()]
    )


def multilingual(corpus: str) -> None:
    trial, rows = Trial(f"{corpus}-multilingual"), _foreign(_test_rows(corpus))
    trial.train(corpus_path(corpus), *_OPTIONS[corpus], settings="multilingual = true")
    lines, _ = trial.extract(rows, "--model", "trial")
    _print_scores(f"{corpus}, multilingual, {len(rows)} pages not in English", trial.score(rows, lines))


def swde(verticals: list[str]) -> None:
    scores, times, outcomes = defaultdict(lambda: defaultdict(list)), defaultdict(list), []
    for vertical in verticals:
        os.environ["EMODELS_PRETRAINED"] = str(weights_without(vertical))
        everything = corpus_rows(f"swde/{vertical}")
        sites = defaultdict(list)
        for row in everything:
            sites[row["site"]].append(row)
        for site in sites:
            trial, rows = Trial(site), sites[site][:10]
            others = [row for other, pages in sites.items() if other != site for row in pages[:10]]
            trial.train(write_rows(others, RUNS / f"{site}.parquet"), "--split", "100,0,0")
            lines, _ = trial.extract(rows, "--model", "trial")
            scores["`emodels extract --model`"][vertical] += trial.score(rows, lines).values()
            outcomes += confident_values(rows, lines)
            model, untrained = trial.model(), Model.for_fields(trial.score(rows, []))
            model.warm()
            untrained.warm()
            ways = [
                *((name, model, options) for name, options in PARTS.items()),
                ("`--fields`, untrained", untrained, {}),
            ]
            for name, reader, options in ways:
                f1, milliseconds = trial.measure(reader, rows, **options)
                scores[name][vertical] += f1.values()
                times[name].append(milliseconds)
    del os.environ["EMODELS_PRETRAINED"]
    table = [
        [
            name,
            *map(mean, f1.values()),
            mean(x for part in f1.values() for x in part),
            round(mean(times[name] or [0])) or "",
        ]
        for name, f1 in scores.items()
    ]
    print_table(["swde", *verticals, "mean F1", "ms a page"], table)
    print(_confidence(outcomes))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", metavar="TABLE", help="by default, all")
    parser.add_argument("--verticals", nargs="+", default=VERTICALS)
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    tables = {"swde": partial(swde, arguments.verticals)}
    for corpus in _OPTIONS:
        tables[corpus] = partial(many_sites, corpus)
        tables[f"{corpus}-parts"] = partial(parts, corpus)
        tables[f"{corpus}-multilingual"] = partial(multilingual, corpus)
    for name in arguments.tables or tables:
        tables[name]()


if __name__ == "__main__":
    main()
