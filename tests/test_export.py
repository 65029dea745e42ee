"""An exported model, and the light install that is meant to read it."""

import json
import os
import shutil
import subprocess
import sys
from itertools import islice
from pathlib import Path

import pytest

from emodels_pipeline import Extractor
from emodels_pipeline.errors import FULL_INSTALL_ONLY, UsageError
from emodels_pipeline.sources import read_pages
from emodels_pipeline.spiders.demo import NEW_SHOP
from tests.formats.releases import RELEASES, emodels, restore, roughly
from tests.store.stores import files_in

RELEASE = RELEASES / "0.2.0"
# Runs commands as if the heavy packages were not installed, and prints how each ended.
WITHOUT_HEAVY_PACKAGES = """
import json, sys
missing, commands = json.loads(sys.argv[1])
sys.modules.update(dict.fromkeys(missing))
import emodels_pipeline.scrapyutils
from emodels_pipeline.apps.cli import main

for sys.argv[1:] in commands:
    try:
        main()
    except SystemExit as end:
        print("status", end.code)
"""


@pytest.fixture
def exported(repository):
    """What the model gave at home. That repository and its encoder are gone."""
    restore("0.2.0")
    pages = [*islice(read_pages(["unseen.jsonl.gz"]), 0, None, 6), *(page.page for page in NEW_SHOP.pages(3))]
    expected = [Extractor.load("shop").extract(page).as_json() for page in pages]
    assert "shop version 1, with the wrappers of 1 site" in emodels("export", "shop", "-o", "first")
    emodels("export", "shop", "-o", "first")
    Path("first").rename("moved")
    shutil.rmtree(repository)
    shutil.rmtree("encoder")
    Path("emodels.toml").unlink()
    return pages, expected


def test_an_export_reads_as_its_champion_did_with_nothing_else_at_hand(exported):
    pages, expected = exported
    extractor = Extractor.load("./moved")
    assert [extractor.extract(page).as_json() for page in pages] == expected
    assert {line["evidence"]["name"]["by"] for line in expected} == {"model", "wrapper"}


@pytest.mark.parametrize(
    ("folder", "mine"),
    [
        ("out", "out"),
        ("out", "out/notes.txt"),
        ("out", "out/export.json"),
        ("exported", "exported/export.json"),
        ("exported", "exported/.git/HEAD"),
        ("exported", "exported/wrappers/copper-kettle.example/mine.json"),
    ],
)
def test_an_export_replaces_only_what_an_export_wrote(folder, mine):
    restore("0.2.0")
    Path(mine).parent.mkdir(parents=True, exist_ok=True)
    Path(mine).write_text('{"format": 1, "dataset": "mine"}')
    before = files_in(Path(folder))
    with pytest.raises(UsageError, match=r"is no earlier export.*would be lost"):
        emodels("export", "shop", "-o", folder)
    assert files_in(Path(folder)) == before
    assert "mine" in Path(mine).read_text()


def test_an_export_of_an_earlier_release_is_replaced():
    restore("0.2.0")
    emodels("export", "shop", "-o", "exported")
    assert "model.json" in json.loads(Path("exported/export.json").read_text())["files"]


def test_the_light_install_extracts_and_says_what_to_install_for_the_rest(exported, tmp_path):
    shops = str(RELEASE / "unseen.jsonl.gz")
    by_model = ["extract", shops, "--model", "./moved", "--no-wrappers", "--workers", "1"]
    light = [
        [*by_model, "-o", "light.jsonl"],
        ["extract", shops, "--page-type", "product", "--workers", "1", "-o", "products.csv"],
        [
            "extract",
            str(RELEASE / "offers.jsonl.gz"),
            "--wrapper",
            str(RELEASE / "wrappers/dom.json"),
            "-o",
            "a.parquet",
            "--workers=1",
        ],
        ["status", "--check"],
    ]
    heavy = [["train", "shop"], ["crawl", "shops"], ["ui"]]
    job = json.dumps([sorted(FULL_INSTALL_ONLY), light + heavy])
    no_hub = os.environ | {"HF_HOME": str(tmp_path / "no cache"), "HF_HUB_OFFLINE": "1"}
    done = subprocess.run(
        [sys.executable, "-c", WITHOUT_HEAVY_PACKAGES, job], env=no_hub, capture_output=True, text=True
    )

    statuses = [line for line in done.stdout.splitlines() if line.startswith("status")]
    assert statuses == ["status 0"] * len(light) + ["status 1"] * len(heavy), done.stderr
    assert done.stderr.count("which the light install leaves out. Install the whole product") == len(heavy)
    with_torch = [json.loads(line) for line in emodels(*by_model).splitlines()]
    assert [json.loads(line) for line in Path("light.jsonl").read_text().splitlines()] == roughly(with_torch)
