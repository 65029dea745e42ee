"""What a template remembers keeps each field's meaning through redesigns that mislead the model."""

import pytest

from emodels_pipeline import Extractor
from emodels_pipeline.document import Document, Evidence, Page, Result
from emodels_pipeline.extraction.teaching import teach

FIELDS = "price:price,director"
PEOPLE = [f"{first} {last}" for first in ("Ann", "Omar", "Li", "Eve", "Tom") for last in ("Ray", "Holt", "Kim", "Diaz")]
PLAIN = """<p>Our price: <b class=price>{price}</b></p><p>Members: <i class=club>{club}</i></p>
    <dl><dt>Director:</dt><dd class=director>{director}</dd><dt>Writer:</dt><dd class=writer>{writer}</dd></dl>"""
FIRST, LATER = range(10), range(10, 20)


def pages(body, numbers):
    def page(number):
        prices = {"price": f"${number + 20}.50", "club": f"${number + 12}.25"}
        facts = body.format(director=PEOPLE[number], writer=PEOPLE[number - 7], **prices)
        html = f"<title>Film {number}</title><main><h1>Film {number}</h1>{facts}<p>Thanks for calling</p></main>"
        return Page.from_html(html, f"https://films.example/film/{number}")

    return list(map(page, numbers))


def items(numbers):
    return [{"price": f"{number + 20}.50", "director": PEOPLE[number]} for number in numbers]


def read(extractor, body, numbers):
    run = extractor.run(pages(body, numbers))
    found = [reading.result.item for reading in run]
    run.save_wrappers()
    return found, run.drifts


def misleads_the_model(body, numbers):
    alone = Extractor.for_fields(FIELDS, wrappers=False).extract_many(pages(body, numbers))
    return [result.item for result in alone] != items(numbers)


@pytest.fixture
def taught():
    extractor = Extractor.for_fields(FIELDS)
    assert read(extractor, PLAIN, FIRST) == (items(FIRST), [])
    return extractor


def test_a_rule_that_still_works_is_kept_though_new_classes_mislead_the_model(taught):
    renamed = PLAIN.replace("class=price", "class=shipping").replace("class=club", "class=price-now itemprop=price")
    assert misleads_the_model(renamed, LATER)
    for _ in ("the run that meets the change", "the next one's spot check"):
        assert read(taught, renamed, LATER) == (items(LATER), [])


def test_two_fields_that_trade_places_are_followed_by_their_captions(taught):
    writer = "<dt>Writer:</dt><dd class=director>{writer}</dd>"
    director = "<dt><u>Director:</u></dt><dd class=writer>{director}</dd>"
    swapped = f"{PLAIN.partition('<dl>')[0]}<dl>{writer}{director}</dl>"
    found, (drift,) = read(taught, swapped, LATER)
    assert (found, "director" in drift.fields, drift.repaired) == (items(LATER), True, True)


def test_former_values_teach_the_repair_when_no_caption_is_left(taught):
    bare = "<div><span class=price>{price}</span></div><ul><li class=director>{writer}<li><em>{director}</em></ul>"
    assert misleads_the_model(bare, FIRST)
    found, (drift,) = read(taught, bare, FIRST)
    assert (found, drift.repaired) == (items(FIRST), True)
    assert read(taught, bare, LATER) == (items(LATER), [])


def test_a_sale_price_under_a_new_caption_wins_over_the_former_value(taught):
    sale = PLAIN.replace("<b class=price>{price}</b>", "<b class=was>{price}</b> Sale price: <b class=price>$7.99</b>")
    assert {item["price"] for item in read(taught, sale, FIRST)[0]} == {"7.99"}


def test_a_new_price_in_the_usual_place_wins_though_the_former_is_still_shown(taught):
    sale = PLAIN.replace("<b class=price>{price}</b>", "<b class=price>{club}</b> instead of <span>{price}</span>")
    assert [item["price"] for item in read(taught, sale, FIRST)[0]] == [f"{number + 12}.25" for number in FIRST]


def test_what_follows_the_caption_of_a_missing_value_is_not_the_value(taught):
    without = PLAIN.partition("<dl>")[0] + "<dl><dt>Director:</dt></dl>"
    assert {item["director"] for item in read(taught, without, LATER)[0]} == {None}


def test_a_better_model_replaces_what_a_worse_one_taught():
    extractor = Extractor.for_fields(FIELDS)
    evidence = dict.fromkeys(extractor.fields, Evidence("", 0.6, "model", path="unknown"))
    mistaken = {
        Document(page): Result(page.url, item | {"price": f"{number + 12}.25"}, evidence)
        for number, (page, item) in enumerate(zip(pages(PLAIN, FIRST), items(FIRST), strict=True))
    }
    template = teach(mistaken, extractor.types)
    assert template.baselines["price"].caption == "members"
    extractor.store.save("films.example", [template], [])
    found, (drift,) = read(extractor, PLAIN, FIRST)
    assert (found, drift.fields) == (items(FIRST), ("price",))
