"""The loop, with a real model that was trained on generated shops, on a shop that it has not seen."""

import json
import re
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from emodels_pipeline import Extractor
from emodels_pipeline.document import Document, Page
from emodels_pipeline.errors import EmodelsError
from emodels_pipeline.extraction import stored_sites
from emodels_pipeline.models import registry
from emodels_pipeline.models.training import train_model
from emodels_pipeline.spiders.demo import NEW_SHOP, REDESIGNED_SHOP, SHOPS
from emodels_pipeline.wrappers import learn
from tests.commands import emodels
from tests.mockserver import MockServer
from tests.models.tiny import tiny_settings

BEFORE, AFTER = NEW_SHOP.pages(90), REDESIGNED_SHOP.pages(90)
# After the redesign, a model this small misreads this field on some pages, with or without wrappers.
HARD = "brand"
DOCS = Path(__file__).parents[2] / "docs"


@pytest.fixture(scope="module")
def model_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("model") / "shops"
    train, validation = ([page for shop in shops for page in shop.pages(8)] for shops in (SHOPS[:11], SHOPS[11:]))
    train_model(train, validation, tiny_settings(), folder)
    return folder


@pytest.fixture
def extractor(model_folder):
    model = registry.ModelVersion(
        dataset="products", version=1, dataset_version="", recipe="", settings=tiny_settings(), run_id=""
    )
    shutil.copytree(model_folder, model.folder)
    model.save()
    registry.set_champion(model)
    return Extractor.load("products")


@pytest.fixture
def taught(extractor):
    read(extractor, BEFORE[:20])[0].save_wrappers()
    return extractor


def read(extractor, labelled, **options):
    run = extractor.run([getattr(page, "page", page) for page in labelled], **options)
    return run, list(run)


def items(readings, unscored=None):
    return [{name: value for name, value in reading.result.item.items() if name != unscored} for reading in readings]


def labels(labelled, unscored=None):
    return [{name: value for name, value in page.labels.items() if name != unscored} for page in labelled]


def edited(labelled, pattern, replacement):
    return [
        replace(page, page=replace(page.page, body=re.sub(pattern, replacement, page.page.decode()).encode()))
        for page in labelled
    ]


def test_the_model_teaches_a_wrapper_that_reads_the_rest(extractor):
    run, readings = read(extractor, BEFORE)
    assert items(readings) == labels(BEFORE)
    assert {reading.by for reading in readings[10:]} == {"wrapper t1-v1"}
    assert all(reading.is_item for reading in readings)
    price = readings[-1].result.evidence["price"]
    assert (price.by, price.text) == ("wrapper", Document(BEFORE[-1].page).markdown[price.start : price.end])
    assert run.drifts == stored_sites() == []


@pytest.mark.usefixtures("extractor")
def test_without_wrappers_the_model_reads_every_page():
    _, readings = read(Extractor.load("products", wrappers=False), BEFORE[:12])
    assert items(readings) == labels(BEFORE[:12])
    assert {reading.result.evidence["name"].by for reading in readings} == {"model"}


def test_one_page_uses_a_stored_wrapper_and_never_teaches_one(extractor):
    assert {extractor.extract(page.page).evidence["name"].by for page in BEFORE[:8]} == {"model"}
    (path,) = read(extractor, BEFORE[:20])[0].save_wrappers()
    result = extractor.extract(BEFORE[50].page)
    assert (result.item, result.evidence["name"].by) == (BEFORE[50].labels, "wrapper")
    assert Extractor.from_wrapper(path).extract(BEFORE[50].page).item == BEFORE[50].labels
    assert extractor.extract(AFTER[50].page).item["price"] == AFTER[50].labels["price"]


def test_a_redesign_is_noticed_and_repaired_and_the_old_version_kept(taught):
    (old,) = stored_sites("products")[0].templates
    run, readings = read(taught, AFTER[:20])
    assert items(readings, HARD) == labels(AFTER[:20], HARD)
    (drift,) = run.drifts
    assert (drift.site, drift.wrapper, drift.repaired) == (NEW_SHOP.site, "t1-v1", True)
    assert "price" in drift.fields
    assert len(run.save_wrappers()) == 1
    (site,) = stored_sites()
    assert ([template.name for template in site.templates], site.drifts) == (["t1-v2", "t1-v1"], [drift])
    assert old.path.exists()

    run, readings = read(taught, AFTER[20:40])
    assert {reading.by for reading in readings} == {"wrapper t1-v2"}
    assert run.save_wrappers() == stored_sites()[0].drifts == []


@pytest.mark.parametrize("start", [15, 62])
def test_a_redesign_in_the_middle_of_a_run_is_read_right_from_its_first_page(extractor, start):
    pages = BEFORE[:start] + AFTER[start:]
    run, readings = read(extractor, pages)
    assert items(readings, HARD) == labels(pages, HARD)
    assert [(drift.urls[0], drift.repaired) for drift in run.drifts] == [(AFTER[start].page.url, True)]
    assert readings[-1].by == "wrapper t1-v2"


def test_the_old_price_in_the_new_prices_place_is_noticed(taught):
    sale = edited(
        BEFORE[20:40],
        r'<p>Price: <span class="figure">(.*?)</span></p>',
        r'<p>Was: <span class="figure"><del>$999.00</del></span></p><p>Price: <b class="price">\1</b></p>',
    )
    run, readings = read(taught, sale)
    assert items(readings) == labels(sale)
    assert [drift.fields for drift in run.drifts] == [("price",)]


def test_a_spot_check_finds_a_wrapper_that_is_wrong_without_a_sign(extractor, repository):
    sale = edited(BEFORE[:30], r'<div class="offer">', r'<div class="offer"><p>Was: <del>$999.00</del></p>')
    (path,) = read(extractor, sale[:10])[0].save_wrappers()
    wrong = learn([replace(page, labels=page.labels | {"price": "999.00"}) for page in sale[:10]], "dom")
    wrong.save(path)
    (note,) = repository.glob("wrappers/*/*/state-*.json")
    state = json.loads(note.read_text())
    for baseline in state["templates"][0]["habits"].values():
        baseline["seen"] = ["figures", "words", *map(str, range(99))]
    note.write_text(json.dumps(state))
    run, readings = read(extractor, sale[10:])
    assert items(readings) == labels(sale[10:])
    assert [drift.cause for drift in run.drifts] == ["the model reads another value (price)"]
    run.save_wrappers()
    assert [template.name for template in stored_sites()[0].templates] == ["t1-v2"]


def test_an_optional_field_that_vanishes_is_noticed(taught):
    moved = edited(
        BEFORE[20:60], r'<p>Brand: <span class="make">(.*?)</span></p>', r"<dl><dt>Brand</dt><dd>\1</dd></dl>"
    )
    run, readings = read(taught, moved)
    assert items(readings) == labels(moved)
    assert [(drift.fields, drift.repaired) for drift in run.drifts] == [(("brand",), True)]


def test_a_value_that_the_wrapper_misses_on_a_few_pages_is_read_and_gets_a_second_rule(taught):
    odd = edited(BEFORE, r'<p>Price: <span class="figure">(.*?)</span></p>', r'<div class="price"><b>\1</b></div>')
    pages = [odd[number] if number % 12 == 0 else BEFORE[number] for number in range(20, 90)]
    run, readings = read(taught, pages[:35])
    assert items(readings) == labels(pages[:35])
    assert run.drifts == []
    (path,) = run.save_wrappers()
    assert [Extractor.from_wrapper(path).extract(page.page).item for page in pages[35:]] == labels(pages[35:])


def test_a_site_that_is_gone_gives_nulls_and_drift_and_keeps_its_wrapper(taught):
    gone = edited(BEFORE[:5], r"(?s).+", "<p>Gone</p>")
    run, readings = read(taught, gone)
    assert not any(value for item in items(readings) for value in item.values())
    assert [drift.repaired for drift in run.drifts] == [False]
    assert run.save_wrappers() == []
    (site,) = stored_sites()
    assert ([template.name for template in site.templates], site.drifts) == (["t1-v1"], run.drifts)


def test_an_error_page_and_pages_of_other_kinds_are_neither_drift_nor_items(taught):
    files = NEW_SHOP.files(12)
    others = [Page.from_html(files[path], f"http://{NEW_SHOP.site}{path}") for path in ("/", "/about")]
    denied = edited(BEFORE[:1], r"(?s).+", "<h1>Access denied</h1>")
    run, readings = read(taught, [*BEFORE[20:30], *others, *others, *denied, Page(NEW_SHOP.url, b"%PDF-1.7")])
    assert [reading.is_item for reading in readings] == [True] * 10 + [False] * 6
    assert "not a web page" in readings[-1].result.error
    assert run.drifts == []


def test_a_site_may_have_two_templates(extractor):
    pages = [(BEFORE, AFTER)[number % 2][number] for number in range(50)]
    run, readings = read(extractor, pages)
    assert items(readings, HARD) == labels(pages, HARD)
    assert {reading.by for reading in readings[-2:]} == {"wrapper t1-v1", "wrapper t2-v1"}
    assert run.drifts == []


def test_the_output_is_the_same_on_any_number_of_workers(extractor):
    pages = BEFORE[:70] + AFTER
    for index, other in enumerate(SHOPS[12].pages(12)):
        pages.insert(7 * index, other)
    Path("pages.jsonl").write_text(
        "".join(json.dumps({"url": page.page.url, "html": page.page.decode()}) + "\n" for page in pages)
    )
    done = emodels("extract", "pages.jsonl", "--model", "products", "--workers", 3, "--save-wrappers")
    assert done.returncode == 0
    assert f"The wrapper t1-v1 of {NEW_SHOP.site} has drifted" in done.stderr
    assert [site.site for site in stored_sites()] == [NEW_SHOP.site, SHOPS[12].site]
    shutil.rmtree(stored_sites()[0].templates[0].path.parents[1])
    alone = [reading.result.as_json() for reading in read(extractor, pages)[1]]
    assert list(map(json.loads, done.stdout.splitlines())) == alone


def test_a_sites_name_stays_a_name(extractor, repository):
    read(extractor, [replace(page.page, site="../../Up") for page in BEFORE[:10]])[0].save_wrappers()
    (site,) = stored_sites()
    assert site.site == "../../Up"
    assert site.templates[0].path.parent.parent == repository / "wrappers" / "products"


def test_stored_wrappers_of_a_newer_format_are_refused(taught, repository):
    (note,) = repository.glob("wrappers/*/*/state-*.json")
    note.write_text(json.dumps(json.loads(note.read_text()) | {"format": 99}))
    with pytest.raises(EmodelsError, match="format 99"):
        taught.extract(BEFORE[0].page)


@pytest.mark.usefixtures("extractor")
def test_the_manuals_spider():
    example = re.findall(r"(?s)```python\n(.*?)```", (DOCS / "extracting.md").read_text())[-1]
    Path("products.py").write_text(example)
    with MockServer(NEW_SHOP.files(4)) as server:
        command = ["runspider", "products.py", "-a", f"url={server.url()}", "-o", "items.jsonl"]
        consoles = ["-s", "TELNETCONSOLE_ENABLED=0", "-s", "REMOTE_CONTROL_ENABLED=0"]
        subprocess.run([sys.executable, "-m", "scrapy", *command, *consoles], check=True, capture_output=True)
    found = map(json.loads, Path("items.jsonl").read_text().splitlines())
    expected = labels(NEW_SHOP.pages(4))
    assert {item["name"]: item["price"] for item in found} == {item["name"]: item["price"] for item in expected}
