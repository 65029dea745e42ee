from datetime import UTC, datetime

import pytest

from emodels_pipeline.config.settings import ModelSettings
from emodels_pipeline.document import Document, LabelledPage, Page
from emodels_pipeline.document.align import align
from emodels_pipeline.errors import EmodelsError
from emodels_pipeline.models import registry
from emodels_pipeline.models.training import train_model
from emodels_pipeline.plugins import create_router, load_config
from emodels_pipeline.plugins.labels import label_pages
from emodels_pipeline.plugins.responses import from_page
from emodels_pipeline.sources import Failure
from emodels_pipeline.spiders.demo import SHOPS
from emodels_pipeline.wrappers import learn

TYPED = """
from datetime import date
from emodels_pipeline.plugins import PageExtractor, get_tags_transform, get_text_transform

extractor = PageExtractor(
    content_css_dict={"name": "h1", "price": "b", "added": "time", "features": "ul", "brand": ".brand"},
    content_extract_dict={
        "price": [get_text_transform, float],
        "added": lambda tag: date.fromisoformat(tag["datetime"]),
        "features": get_tags_transform("li"),
    },
)
"""


def page(name="Café mug", price="4.5", url="http://shop.test/a", year=2024):
    html = f"""<meta charset=cp1252><body><h1>\n {name}\n</h1><p>Price: <b>{price}</b></p>
    <time datetime=2024-03-01>1 March 2024</time><ul><li>Big</li><li> </li><li>Light</li></ul>"""
    return Page(url, html.encode("cp1252"), fetched_at=datetime(year, 1, 1, tzinfo=UTC))


def test_a_plugins_output_becomes_labels_that_align(project):
    [(labelled, by)] = label_pages([page()], project({"name": "typed"}, typed=TYPED))
    assert (by, labelled.page) == ("plug-in", page())
    labels, document = labelled.labels, Document(page())
    expected = {"name": "Café mug", "price": "4.5", "added": "2024-03-01", "features": ["Big", "Light"], "brand": None}
    assert labels == expected
    shown = [document.markdown[slice(*span)] for label in labels.values() for span in align(document, label)]
    assert shown == ["Café mug", "4.5", "1 March 2024", "Big", "Light"]


def test_failures_pass_through_and_pages_with_no_route_are_counted(project, capsys):
    routes = project({"name": "typed", "since": "2020-01-01"}, typed=TYPED)
    earlier = Failure("http://shop.test/b", "cut short")
    passed, failed, (labelled, _) = label_pages([earlier, page(price="ask"), page(year=2010), page()], routes)
    assert passed is earlier
    assert "the extractor 'typed' failed: ValueError" in failed.message
    assert labelled.labels["price"] == "4.5"
    assert "1 skipped (no route: 1)" in capsys.readouterr().err


def test_a_route_may_name_a_wrapper(project, tmp_path):
    examples = [LabelledPage(page(name, price), {"name": name, "price": price}) for name, price in ("A1", "B2")]
    learn(examples).save(tmp_path / "shop.json")
    routes = project({"wrapper": "shop.json"})
    [(labelled, by)] = label_pages([page()], routes)
    assert (by, labelled.labels) == ("model", {"name": "Café mug", "price": "4.5"})

    response = from_page(page())
    output = create_router(load_config(routes)).route(page().url, None).extract(response.text, response.metadata)
    assert (output["url"], output["evidence"]["price"]["by"]) == ("http://shop.test/a", "wrapper")


def test_a_route_may_name_fields(project):
    html = "<h1>Blue mug</h1><p>Phone: +44 20 7946 0958</p><p>Made in Stoke</p>"
    [(labelled, by)] = label_pages([Page.from_html(html, "http://shop.test/a")], project({"fields": ["phone"]}))
    assert (by, labelled.labels) == ("model", {"phone": "+44 20 7946 0958"})


def test_a_route_may_name_a_page_type(project):
    markup = '<script type="application/ld+json">{"@type": "Product", "name": "Mug", "sku": "K1"}</script><h1>Mug</h1>'
    [(labelled, by)] = label_pages([Page.from_html(markup, "http://shop.test/a")], project({"page_type": "product"}))
    assert (by, labelled.labels["name"], labelled.labels["sku"]) == ("model", "Mug", "K1")


@pytest.mark.parametrize("kind", ["model", "wrapper", "page_type"])
def test_a_route_to_what_is_not_there_fails_before_any_page(project, kind):
    with pytest.raises(EmodelsError, match="missing"):
        label_pages([], project({kind: "missing"}))


def test_a_route_may_name_a_trained_model(project):
    version = registry.ModelVersion(
        dataset="products", version=1, dataset_version="none", recipe="", settings=ModelSettings(), run_id=""
    )
    examples = [LabelledPage(it.page, {"name": it.labels["name"]}) for shop in SHOPS[:4] for it in shop.pages(4)]
    train_model(examples, [], ModelSettings(reader_steps=0), version.folder)
    version.save()
    registry.set_champion(version)
    unseen = SHOPS[0].pages(5)[-1]
    [(labelled, by)] = label_pages([unseen.page], project({"model": "products"}))
    assert (by, labelled.labels) == ("model", {"name": unseen.labels["name"]})
