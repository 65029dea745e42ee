import json
import shutil
from pathlib import Path

import pytest
from typer.testing import CliRunner

from emodels_pipeline.apps.cli import build_app
from emodels_pipeline.assets.commands import import_files
from emodels_pipeline.config.settings import DatasetSettings, ModelSettings
from emodels_pipeline.models import registry
from emodels_pipeline.spiders.demo import NEW_SHOP, SHOPS
from emodels_pipeline.store.datasets import build_dataset


def write_lines(name, pages, labels=dict):
    lines = [{"url": it.page.url, "html": it.page.decode(), "labels": labels(it.labels)} for it in pages]
    Path(name).write_text("".join(json.dumps(line) + "\n" for line in lines))
    return name


@pytest.fixture
def champion(model_folder):
    """Make the session's model the champion of a dataset that holds some pages."""

    def install(pages, split=(70, 10, 20)):
        import_files([write_lines("labelled.jsonl", pages)], "products")
        data = build_dataset("products", DatasetSettings(item_classes=["products"], split=split))
        version = registry.ModelVersion(
            dataset="products", version=1, dataset_version=data.version, recipe="", settings=ModelSettings(), run_id=""
        )
        shutil.copytree(model_folder, version.folder)
        version.save()
        registry.set_champion(version)

    return install


def evaluate(*arguments):
    return CliRunner().invoke(build_app(), ["evaluate", *arguments])


def report_of(result):
    return Path(result.stdout.rpartition("Report: ")[2].strip()).read_text()


def test_reports_on_the_test_split_and_on_files(champion):
    champion([*SHOPS[0].pages(3), *SHOPS[-1].pages(3)])

    result = evaluate("products")
    assert (result.exit_code, result.stderr) == (0, "")
    assert [line.split()[0] for line in result.stdout.splitlines()[:3]] == ["field", "name", "price"]
    assert SHOPS[-1].site in report_of(result)
    assert SHOPS[0].site not in report_of(result)
    assert "known sites only" not in report_of(result)

    assert "The model trained on 3 of these pages" in evaluate("products", "labelled.jsonl").stderr
    assert "known sites only" in report_of(evaluate("products", write_lines("more.jsonl", SHOPS[0].pages(5)[3:])))

    clean = evaluate("products", write_lines("new.jsonl", NEW_SHOP.pages(3)), "-o", "out/report.html")
    write_lines("new.jsonl", NEW_SHOP.pages(3), lambda labels: {name.title(): it for name, it in labels.items()})
    Path("new.jsonl").write_text(Path("new.jsonl").read_text() + "{oops\n")
    untidy = evaluate("products", "new.jsonl", "-o", "out/report.html")
    assert (clean.exit_code, untidy.exit_code, untidy.stdout) == (0, 3, clean.stdout)
    assert "line 4" in untidy.stderr
    assert "line 4" in report_of(untidy)

    unlabelled = evaluate("products", write_lines("bare.jsonl", NEW_SHOP.pages(1), lambda labels: {}))
    assert "bare.jsonl has no page to score the model products on. Give `labels`" in str(unlabelled.exception)
    assert "Unknown model 'prodcts'. Known: products." in str(evaluate("prodcts").exception)


def test_a_dataset_of_one_site_is_reported_as_known_sites_only(champion):
    champion(SHOPS[0].pages(12))
    assert "known sites only" in report_of(evaluate("products"))


def test_without_a_test_split_it_asks_for_a_file(champion):
    champion(SHOPS[0].pages(3), split=(100, 0, 0))
    assert "has no test pages. Name a file" in str(evaluate("products").exception)
