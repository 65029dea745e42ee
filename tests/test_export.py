"""An exported model, and the light install that is meant to read it."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from emodels_pipeline import Extractor
from emodels_pipeline.errors import FULL_INSTALL_ONLY, UsageError
from emodels_pipeline.sources import read_pages
from tests.formats import outputs
from tests.formats.stores import STORES
from tests.formats.test_release import roughly

RELEASE = STORES / "0.1.0"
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
    shutil.copytree(RELEASE / "tuned", repository)
    shutil.copytree(RELEASE / "encoder", "encoder")
    pages = list(read_pages([str(RELEASE / "shops.jsonl.gz"), str(RELEASE / "taught.jsonl.gz")]))
    expected = [Extractor.load("tuned").extract(page).as_json() for page in pages]
    assert "tuned version 1, with the wrappers of 1 site" in outputs.emodels("export", "tuned", "-o", "first")
    outputs.emodels("export", "tuned", "-o", "first")
    Path("first").rename("moved")
    shutil.rmtree(repository)
    shutil.rmtree("encoder")
    return pages, expected


def test_an_export_reads_as_its_champion_did_with_nothing_else_at_hand(exported):
    pages, expected = exported
    extractor = Extractor.load("./moved")
    assert [extractor.extract(page).as_json() for page in pages] == expected
    assert {line["evidence"]["name"]["by"] for line in expected} == {"model", "wrapper"}


def test_an_export_never_replaces_a_folder_of_other_files(repository):
    shutil.copytree(RELEASE / "tuned", repository)
    Path("notes.txt").write_text("mine")
    for taken in (".", "notes.txt"):
        with pytest.raises(UsageError, match="is no earlier export"):
            outputs.emodels("export", "tuned", "-o", taken)
    assert Path("notes.txt").read_text() == "mine"


def test_the_light_install_extracts_and_says_what_to_install_for_the_rest(exported, tmp_path):
    shops = str(RELEASE / "shops.jsonl.gz")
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
    heavy = [["train", "tuned"], ["crawl", "shops"], ["ui"]]
    job = json.dumps([sorted(FULL_INSTALL_ONLY), light + heavy])
    no_hub = os.environ | {"HF_HOME": str(tmp_path / "no cache"), "HF_HUB_OFFLINE": "1"}
    done = subprocess.run(
        [sys.executable, "-c", WITHOUT_HEAVY_PACKAGES, job], env=no_hub, capture_output=True, text=True
    )

    statuses = [line for line in done.stdout.splitlines() if line.startswith("status")]
    assert statuses == ["status 0"] * len(light) + ["status 1"] * len(heavy), done.stderr
    assert done.stderr.count("which the light install leaves out. Install the whole product") == len(heavy)
    with_torch = [json.loads(line) for line in outputs.emodels(*by_model).splitlines()]
    assert [json.loads(line) for line in Path("light.jsonl").read_text().splitlines()] == roughly(with_torch)
