import shutil

import requests

from emodels_pipeline.config.settings import ModelSettings
from emodels_pipeline.models import registry
from emodels_pipeline.models.page_types import PAGE_TYPES
from emodels_pipeline.models.storage import pretrained_folder
from tests.page_types.test_article_and_job import ARTICLE
from tests.server.serving import KEY, serving


def promote(dataset, version, weights):
    model = registry.ModelVersion(
        dataset=dataset, version=version, dataset_version="", recipe="", settings=ModelSettings(), run_id=""
    )
    shutil.copytree(pretrained_folder(weights), model.folder)
    model.save()
    registry.set_champion(model)


def test_the_champion_of_the_moment_is_served_under_its_datasets_name(site, repository):
    site.routes["/gate"] = ARTICLE
    with serving() as api:
        assert api.ask(site.url("/gate"), pageType="news")["error"] == "unknown page type"
        promote("news", 1, "article")
        names = requests.get(f"{api.url}/v1/page-types", auth=(KEY, ""), timeout=30).json()
        assert names == [*PAGE_TYPES, "news"]

        item = api.ask(site.url("/gate"), pageType="news")["news"]
        assert (item["title"], item["date"]) == ("Flood gate passes its first test", "2025-03-04")
        assert item["url"] == site.url("/gate")
        assert item["probability"] > api.ask(site.url("/mug"), pageType="news")["news"]["probability"]

        promote("news", 2, "job")
        row = api.ask(site.url("/gate"), pageType="news")
        assert row["algorithmVersion"].endswith("+2")
        assert "date" not in row["news"]
    assert not (repository / "wrappers").exists()
