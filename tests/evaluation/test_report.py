import shutil

import lxml.html
import pytest
from playwright.sync_api import sync_playwright

from emodels_pipeline.models.evaluation.evaluation import Evaluation, evaluate
from emodels_pipeline.models.registry import Assessment
from emodels_pipeline.spiders.demo import SHOPS
from tests.evaluation.marked import marked_page

MARKUP = "<img src=x onerror=alert(1)> {{ 7 * 7 }}"


@pytest.fixture(scope="module")
def evaluation(model, confused_model):
    evaluation = evaluate(model, SHOPS[-1].pages(4), champion=confused_model)
    html = f"<p>Kettle {MARKUP.replace('<', '&lt;')}</p><p>{'w' * 900}</p>"
    evaluation.add(
        marked_page(html, {"name": "Kettle", "sku": "\ud800"}, {"name": (MARKUP, 1)}, url="javascript:alert(1)")
    )
    evaluation.failures.append(MARKUP)
    evaluation.caveats.append(MARKUP)
    return evaluation


def rows(tree, name):
    return [[cell.text_content().strip() for cell in row] for row in tree.cssselect(f"#{name} tbody tr")]


def test_the_report_shows_the_figures(evaluation, tmp_path):
    verdict = Assessment(promote=False, reason="Not promoted.")
    evaluation.write(tmp_path / "r.html", "products", {"Pages": "test split"}, verdict)
    tree = lxml.html.parse(tmp_path / "r.html").getroot()

    for row, (name, counts) in zip(rows(tree, "fields"), evaluation.scores.fields.items(), strict=True):
        assert row[:4] == [name, f"{counts.f1:.3f}", f"{counts.precision:.3f}", f"{counts.recall:.3f}"]
    assert [row[0:5:4] for row in rows(tree, "sites")] == [["(no site)", "1"], [SHOPS[-1].site, "4"]]
    assert [len(rows(tree, name)) for name in ("untuned", "champion", "thresholds")] == [5, 5, 5]
    assert len(tree.cssselect("#reliability circle")) == len(evaluation.calibration.bands())
    assert [len(plot.cssselect("polyline")) for plot in tree.cssselect("#coverage svg")] == [1] * 5
    notes = [heading.getnext() for heading in tree.cssselect("h2")[1:-1]]
    assert all("test page" in note.text_content() for note in notes)
    assert "Not promoted." in tree.text_content()


def test_a_report_with_no_pages_says_so(model, tmp_path):
    Evaluation(model).write(tmp_path / "r.html", "products", {})
    assert "There are no test pages" in (tmp_path / "r.html").read_text()


def test_a_report_with_no_guess_and_no_rival_says_not_compared(confused_model, tmp_path):
    evaluation = Evaluation(confused_model, confused_model)
    evaluation.add(marked_page("<p>Kettle</p>", {"name": "Kettle"}, {}))
    evaluation.write(tmp_path / "r.html", "products", {})
    assert "Not compared: the champion trained on all of these pages" in (tmp_path / "r.html").read_text()


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_in_a_browser_it_loads_nothing_fits_a_phone_and_shows_page_text_as_text(evaluation, tmp_path):
    path, requests = tmp_path / "r.html", []
    evaluation.write(path, MARKUP, {MARKUP: MARKUP})
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.set_viewport_size({"width": 400, "height": 800})
        page.on("request", lambda request: requests.append(request.url))
        page.goto(path.as_uri())

        assert requests == [path.as_uri()]
        assert page.locator("img, script, a[href^=javascript]").count() == 0
        assert page.title() == page.locator("blockquote mark.given").first.inner_text() == MARKUP
        assert page.evaluate("document.documentElement.scrollWidth") == 400
        assert all(cell.bounding_box()["x"] + cell.bounding_box()["width"] < 400 for cell in page.locator(".f1").all())
