import pytest

from emodels_pipeline.document import LabelledPage, Page
from emodels_pipeline.fields.field import Field
from emodels_pipeline.metrics import Counts
from emodels_pipeline.models.evaluation.marking import BATCH_PAGES, batches
from emodels_pipeline.models.evaluation.scores import Band, Reliability, Scores
from tests.evaluation.marked import marked_page


def counts(label, guess, threshold=0.5, field_type=None):
    scores = Scores({"x": threshold})
    scores.add(marked_page("", {"x": label}, {"x": guess} if guess else {}, types={"x": field_type or Field()}))
    return scores.fields["x"]


@pytest.mark.parametrize(
    ("label", "guess", "expected"),
    [
        ("Blue kettle", ("BLUE  KETTLE!", 0.5), Counts(1, 1, 1)),
        ("Blue kettle", ("Blue kettle", 0.49), Counts(0, 0, 1)),
        ("Blue kettle", ("Kettle", 0.9), Counts(0, 1, 1)),
        ("Blue kettle", None, Counts(0, 0, 1)),
        (None, ("Kettle", 0.9), Counts(0, 1, 0)),
        (None, None, Counts()),
        (["salt", "egg", "oil"], [("egg", 0.9), ("ham", 0.8), ("oil", 0.1)], Counts(1, 2, 3)),
        (["salt"], [("salt", 0.1), ("salt", 0.9)], Counts(1, 1, 1)),
        (["salt"], [("salt", 0.8), ("salt", 0.9)], Counts(1, 2, 1)),
        (["salt", "salt"], [("salt", 0.9)], Counts(1, 1, 2)),
    ],
)
def test_a_field_is_scored_at_its_threshold(label, guess, expected):
    assert counts(label, guess) == expected


@pytest.mark.parametrize(
    ("kind", "label", "given", "right"),
    [
        ("number", "12,50 €", "12.50", 1),
        ("number", "12.5", "12.50", 1),
        ("number", "-12.5", "12.5", 0),
        ("number", "1.250", "1250", 0),
        ("date", "4 Sep 2025", "2025-09-04", 1),
        ("date", "2025-09-04T10:00:00Z", "2025-09-04", 1),
        ("date", "2025-04-09", "2025-09-04", 0),
        ("url", "/a.png", "https://shop.test/a.png", 1),
    ],
)
def test_a_normalised_fields_label_may_be_normalised_as_people_type_it(kind, label, given, right):
    assert counts(label, (given, 1), field_type=Field(kind, normalised=True)) == Counts(right, 1, 1)


def test_a_field_with_no_label_is_not_scored_and_the_mean_is_over_fields():
    scores = Scores({})
    scores.add(marked_page("", {"a": "1", "b": ["2", "3", "4"]}, {"a": ("1", 1), "b": [("2", 1)], "c": ("5", 1)}))
    assert list(scores.fields) == ["a", "b"]
    assert (scores.precision, scores.recall, scores.f1) == pytest.approx((1, 2 / 3, 0.75))
    assert scores.as_table().splitlines()[-1].split() == ["mean", "1.000", "0.667", "0.750"]


MIXED = marked_page("", {"x": ["a", "b", "c"]}, {"x": [("a", 1.0), ("y", 0.9), ("b", 0.899), ("z", 0.0)]})


def test_calibration_gives_bands_and_a_curve():
    calibration = Reliability()
    calibration.add(MIXED.answers[0])
    assert calibration.bands() == {0: Band(1, 0, 0), 8: Band(1, 0.899, 1), 9: Band(2, pytest.approx(0.95, 0.01), 0.5)}
    assert calibration.curve() == [(0.25, 1), (0.5, 0.5), (0.75, 2 / 3), (1, 0.5)]


def test_hindsight_takes_the_best_threshold():
    scores = Scores(None)
    scores.add(MIXED)
    assert scores.fields == {"x": Counts(2, 3, 3)}


def test_batches_keep_a_site_together_and_stream():
    def pages():
        for site, count in {"a": 3, "b": BATCH_PAGES - 1, "c": 1, "d": 10**9}.items():
            yield from (LabelledPage(Page(f"/{number}", b"", site=site), {}) for number in range(count))

    stream = batches(pages())
    sites = ["".join(case.labelled.page.site for case in next(stream)) for _ in range(3)]
    assert sites == ["aaa", "b" * (BATCH_PAGES - 1) + "c", "d" * BATCH_PAGES]


def test_the_items_of_one_page_share_its_parse():
    ((first, second),) = batches(LabelledPage(Page("/list", b"<p>A B</p>"), {"name": name}) for name in "AB")
    assert first.document is second.document
