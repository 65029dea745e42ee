import pytest

from emodels_pipeline.document import Document, LabelledPage, Page
from emodels_pipeline.metrics import Counts, compare
from emodels_pipeline.models.evaluation.evaluation import UNTUNED_PAGES_A_SITE, evaluate
from emodels_pipeline.models.evaluation.promotion import judge
from emodels_pipeline.spiders.demo import SHOPS

PAGES = [labelled for shop in SHOPS[-2:] for labelled in shop.pages(6)]


@pytest.fixture(scope="module")
def evaluation(model, confused_model):
    return evaluate(model, iter(PAGES), champion=confused_model, champion_trained_on={PAGES[0].page, PAGES[1].page})


@pytest.mark.parametrize("precision", [None, 0.99])
def test_the_scores_are_those_of_what_the_model_extracts(model, evaluation, precision):
    results = model.read([Document(labelled.page) for labelled in PAGES], thresholds=model.thresholds(precision))
    pairs = list(zip(PAGES, results, strict=True))
    expected = {
        name: sum((compare(labelled.labels[name], result.item[name]) for labelled, result in pairs), Counts())
        for name in model.fields
    }
    assert (evaluation.at_precision[precision] if precision else evaluation.scores).fields == expected
    assert evaluation.scores.fields["name"].right > 0


def test_the_sites_add_up_to_the_whole(evaluation):
    assert {site: scores.pages for site, scores in evaluation.sites.items()} == {shop.site: 6 for shop in SHOPS[-2:]}
    for name, counts in evaluation.scores.fields.items():
        assert sum((scores.fields[name] for scores in evaluation.sites.values()), Counts()) == counts


def test_each_rival_is_compared_on_pages_of_its_own(evaluation):
    assert (evaluation.untuned.ours.pages, evaluation.champion.ours.pages) == (2 * UNTUNED_PAGES_A_SITE, len(PAGES) - 2)
    metrics = evaluation.metrics()
    assert metrics["champion_f1"] < metrics["f1_on_champion_pages"]
    assert metrics["untuned_f1"] < metrics["f1_on_untuned_pages"]
    assert metrics["f1/price"] == evaluation.scores.fields["price"].f1


def test_an_unreadable_page_loses_recall_and_an_unknown_field_is_named(confused_model):
    pdf = LabelledPage(Page("https://a.test/a.pdf", b"%PDF-1.7"), {"name": "A"})
    evaluation = evaluate(confused_model, [pdf, LabelledPage(PAGES[0].page, {"colour": "red"})])
    assert evaluation.scores.fields == {"name": Counts(0, 0, 1)}
    assert "https://a.test/a.pdf is not a web page" in evaluation.failures[0]
    assert evaluation.caveats == ["Not scored, since the model has no such field: colour."]
    assert "untuned_f1" not in evaluation.metrics()


def test_a_challenger_is_promoted_only_if_it_is_no_worse(model, confused_model):
    better, worse, same = (
        judge(*pair, iter(PAGES[:6])) for pair in [(model, confused_model), (confused_model, model), (model, model)]
    )
    assert (better.promote, worse.promote, same.promote) == (True, False, True)
    assert worse.compared
    assert worse.reason.startswith("Not promoted: mean F1 ")
    assert worse.metrics["champion_validation_f1"] == better.metrics["validation_f1"]


def test_with_no_page_to_compare_on_the_challenger_is_promoted_and_marked(model, confused_model):
    verdict = judge(confused_model, model, [])
    assert (verdict.promote, verdict.compared) == (True, False)
    assert "not compared" in verdict.reason
