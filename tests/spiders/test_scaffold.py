from pathlib import Path

import pytest

from emodels_pipeline.assets.commands import crawl, train
from emodels_pipeline.config.settings import load_settings
from emodels_pipeline.errors import EmodelsError
from emodels_pipeline.extraction import Extractor
from emodels_pipeline.spiders.demo import NEW_SHOP
from emodels_pipeline.spiders.scaffold import scaffold
from emodels_pipeline.store.datasets import DatasetVersion
from tests.commands import emodels
from tests.models.tiny import tiny_transformer


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_new_project_crawls_and_trains_as_it_stands(tmp_path):
    project = tmp_path / "my [shops]"
    assert f"cd '{project}'" in emodels("init", project).stderr

    ingestion = crawl("shops", project=project)
    assert str(ingestion) == "Source shops: 48 records, 48 new."
    model = train("products", base_model=tiny_transformer(), project=project).model
    assert DatasetVersion.load("products", model.dataset_version).sites == {"train": 4, "validation": 1, "test": 1}
    (page,) = (project / "samples" / NEW_SHOP.site).glob("0-*.html")
    assert Extractor.load("products").extract(page.read_text()).item["name"] == NEW_SHOP.pages(1)[0].labels["name"]


def test_a_run_that_was_cut_short_can_be_repeated(tmp_path):
    scaffold(tmp_path)
    whole = contents(tmp_path)
    Path("crawlers/settings.py").unlink()
    scaffold(tmp_path)
    assert contents(tmp_path) == whole


def test_a_scrapy_project_gets_only_the_settings(tmp_path):
    Path("scrapy.cfg").write_text("[settings]\ndefault = acme.settings\n")
    assert "emodels crawl --all" in scaffold(tmp_path)
    assert {path.name for path in contents(tmp_path)} == {"scrapy.cfg", "emodels.toml"}
    assert load_settings().scrapy_project == tmp_path


def test_no_file_is_replaced(tmp_path):
    Path("emodels.toml").write_text("# Mine\n")
    with pytest.raises(EmodelsError, match=r"emodels\.toml exists, so nothing was written"):
        scaffold(tmp_path)
    assert contents(tmp_path) == {tmp_path / "emodels.toml": b"# Mine\n"}
