import random

import pytest

from emodels_pipeline.document.result import evidence_in
from emodels_pipeline.models.lists.groups import find_groups
from emodels_pipeline.models.lists.model import ListModel
from emodels_pipeline.models.lists.page import ListPage
from tests.models.lists.pages import document

TAGS = "div div li p a a b h2 span table tr td th svg select option sup picture time script html form"
ATTRIBUTES = ["", "", ' class="item"', ' class="price"', " hidden", ' href="/p/1"', ' href="#a"', ' id="comments"']
TEXTS = ["", "", " ", "Tea", "Origin: India", "$4.20", "2", "3 May 2024", "Next", '<img src="/a.jpg" alt="A">', "<hr>"]


def soup(draw, depth):
    tag = draw.choice(TAGS.split())
    inside = "".join(soup(draw, depth - 1) for _ in range(draw.randrange(3))) if depth else ""
    element = f"<{tag}{draw.choice(ATTRIBUTES)}>{draw.choice(TEXTS)}{inside}</{tag}>{draw.choice(TEXTS)}"
    return element * draw.choice((1, 1, 2, 3))


@pytest.fixture(scope="module")
def pages():
    return [document(soup(random.Random(seed), 3)) for seed in range(40)]


def test_a_groups_rows_show_text_and_follow_each_other(pages):
    for page in pages:
        groups = find_groups(ListPage(page))
        for rows in map(groups.rows_of, range(len(groups))):
            assert (rows.first < rows.stop).all()
            assert (rows.end[:-1] <= rows.start[1:]).all()
            assert (rows.stop[:-1] <= rows.first[1:]).all()


@pytest.mark.parametrize("kind", ["rows", "posts", "comments"])
def test_each_value_of_any_page_has_its_evidence(pages, kind):
    results = ListModel.pretrained(wanted=kind).read(pages, thresholds={"records": 0})
    assert any(result.item["records"] for result in results)
    for result in results:
        values = [value for record in result.item["records"] for value in record.values() if value is not None]
        assert len(values) == len(list(evidence_in(result.evidence.get("records"))))
