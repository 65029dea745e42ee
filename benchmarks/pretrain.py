"""Rebuild the shipped weights: `python -m benchmarks.pretrain [FOLDER]`."""

import argparse
import os
import shutil
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from zlib import crc32

from benchmarks.article_weights import questions, write_article
from benchmarks.harness import ROOT, print_table
from benchmarks.pretrain_ranker import MatchedPage, matched_pages, pretrain
from benchmarks.pretrain_tagger import stage
from benchmarks.pretraining_data import brand, labelled_pages, sites_of, tasks, usable_sites
from benchmarks.product_weights import write_product
from emodels_pipeline.config.settings import ModelSettings
from emodels_pipeline.fields.field import Field, name_as_words
from emodels_pipeline.fields.roles import role_of
from emodels_pipeline.models.examples import PageExample
from emodels_pipeline.models.features.tokens import load_tokens
from emodels_pipeline.models.hub import with_revision
from emodels_pipeline.models.ranking.profile import learn_profile
from emodels_pipeline.models.storage import DEFAULT_ENCODER, TAGGER_FILE, StoredField, StoredModel, shipped_tagger
from emodels_pipeline.models.training import train_model
from emodels_pipeline.models.weighing import with_ranker

SHIPPED = ROOT / "emodels_pipeline" / "models" / "pretrained"


@cache
def all_matched_pages() -> list[MatchedPage]:
    tokens = load_tokens(DEFAULT_ENCODER)
    return [page for task in tasks(tokens) for page in matched_pages(task, tokens)]


def write_fields(pages: Sequence[MatchedPage], folder: Path, without: str | None = None) -> None:
    """Write the shared trees and the known fields, leaving out a vertical of `swde` and its sites' other verticals."""
    barred = {brand(site) for site in sites_of(f"swde/{without}")} if without else set()
    kept = [page for page in pages if barred.isdisjoint(map(brand, page.sites))]
    examples, types = defaultdict(list), {}
    for task in {page.task.name: page.task for page in kept}.values():
        for name, field in task.fields.items():
            types.setdefault(name_as_words(name), Field(is_list=field.is_list))
            # A name that several tasks use gets a like number of sites from each.
            shown = [e for e in task.examples if name in e.truths and brand(e.table.site) not in barred][:30]
            examples[name_as_words(name)] += [
                PageExample(e.table, {name_as_words(name): e.truths[name]}) for e in shown
            ]
    tokens = load_tokens(DEFAULT_ENCODER)
    fields = {name: StoredField(types[name], learn_profile(name, shown, tokens)) for name, shown in examples.items()}
    fields["date"] = replace(fields["date"], field=Field("date", normalised=True))
    StoredModel(pretrain(kept), fields, with_revision(DEFAULT_ENCODER), tagger=shipped_tagger()).save(folder / "fields")
    if folder != SHIPPED:
        shutil.copy(SHIPPED / "fields" / TAGGER_FILE, folder / "fields")


def write_job(sites: set[str], folder: Path) -> None:
    """Write `jobPosting`'s model, on the shared trees that are in the folder. Its roles keep their priors."""
    os.environ["EMODELS_PRETRAINED"] = str(folder)
    train_model(labelled_pages("swde/job", sites), [], ModelSettings(reader_steps=0), folder / "job")
    stored = StoredModel.pretrained("job")
    fields = {
        field: replace(known, weights=with_ranker(role.prior, role.ranker))
        for field, known in stored.fields.items()
        if (role := role_of(field, known.field))
    }
    replace(stored, fields={**stored.fields, **fields}).save(folder / "job")


def weights_without(vertical: str) -> Path:
    """Return a folder for `$EMODELS_PRETRAINED`. Its ranker has not seen a vertical of `swde`, nor its tagger any."""
    shipped = crc32((SHIPPED / "fields" / "trees.json.gz").read_bytes())
    folder = ROOT / ".peers" / f"weights-{shipped:08x}" / vertical
    if not (folder / "fields" / "model.json").exists():
        write_fields(all_matched_pages(), folder, vertical)
    shutil.copy(stage("no-swde"), folder / "fields" / TAGGER_FILE)
    return folder


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, default=SHIPPED)
    folder = parser.parse_args().folder
    write_fields(all_matched_pages(), folder)
    write_product(folder)
    write_job(usable_sites()["swde/job"], folder)
    print_table(("`article`, in folds", "Corpus", "Pages", "F1"), write_article(folder, questions()))


if __name__ == "__main__":
    main()
