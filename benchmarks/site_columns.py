"""What a site's other pages add, on `swde`: `python -m benchmarks.site_columns [columns] [fields] [SITE...]`.

`columns` reads each site with no extractor option. A labelled field is found if one column has it right on 95% of the
pages. `fields` reads ten pages of each with `--fields`; `--unseen` first builds weights without the site's vertical.
"""

import argparse
import json
import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from statistics import fmean
from tempfile import TemporaryDirectory
from typing import Any

from benchmarks.harness import VERTICALS, corpus_rows, is_test_site, print_table, score_module
from emodels_pipeline import Extractor
from emodels_pipeline.document import Document, Page
from emodels_pipeline.extraction.slot_reader import SAMPLE_PAGES, SlotReader, SlotTable

Rows = Sequence[dict[str, Any]]


def sites(names: Sequence[str]) -> Iterator[tuple[str, Rows]]:
    for vertical in VERTICALS:
        by_site = defaultdict(list)
        for row in corpus_rows(f"swde/{vertical}"):
            by_site[row["site"]].append(row)
        yield from ((site, rows) for site, rows in by_site.items() if site in names or not names)


def best_columns(rows: Rows) -> dict[str, float]:
    """Return for each labelled field the share of the pages on which its best column is right."""
    documents = [Document(Page(row["url"], row["body"])) for row in rows[:SAMPLE_PAGES]]
    reader = SlotReader(SlotTable().updated(documents, frozenset()))
    items = [reader.result(document).item for document in documents]

    def is_right(row: dict[str, Any], field: str, answer: object) -> bool:
        label, accepted = json.loads(row["labels"]).get(field), json.loads(row["accept"] or "{}").get(field, [])
        return len(set(score_module().counts(field, label, accepted, answer))) == 1

    fields = {field for row in rows for field, label in json.loads(row["labels"]).items() if label}
    return {
        field: max(
            fmean(is_right(row, field, item[column]) for row, item in zip(rows, items, strict=False))
            for column in reader.fields
        )
        for field in sorted(fields)
    }


def field_scores(rows: Rows, unseen: bool) -> dict[str, float]:
    if unseen:
        from benchmarks.pretrain import weights_without

        os.environ["EMODELS_PRETRAINED"] = str(weights_without(rows[0]["site"].partition("-")[0]))
    extractor = Extractor.for_fields(list(json.loads(rows[0]["labels"])))
    results = extractor.extract_many(Page(row["url"], row["body"]) for row in rows[:10])
    scores = score_module().score(rows[:10], {result.url: result.item for result in results})
    return {field: f1 for field, (_, _, f1) in scores.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measure", choices=["columns", "fields"])
    parser.add_argument("sites", nargs="*")
    parser.add_argument("--unseen", action="store_true", help="use weights that have not seen the vertical")
    arguments = parser.parse_args()
    with TemporaryDirectory() as folder:
        os.environ.update(EMODELS_REPOSITORY=folder, OMP_NUM_THREADS="1")
        found = {
            site: best_columns(rows) if arguments.measure == "columns" else field_scores(rows, arguments.unseen)
            for site, rows in sites(arguments.sites)
        }
    lines = [[site, ", ".join(f"{name} {score:.2f}" for name, score in found[site].items())] for site in found]
    print_table(["Site", "Fields"], [line for line in lines if not is_test_site(line[0])])
    for name, chosen in {"All sites": list(found), "Test sites": list(filter(is_test_site, found))}.items():
        scores = [score for site in chosen for score in found[site].values()] or [0]
        print(f"{name}: mean {fmean(scores):.3f}; {sum(score >= 0.95 for score in scores)} of {len(scores)} at 0.95")


if __name__ == "__main__":
    main()
