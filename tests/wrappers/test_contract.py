"""What every kind of wrapper does."""

import json
import pickle
import random
import re

import pytest

from emodels_pipeline.document import Document, LabelledPage, Page
from emodels_pipeline.document.align import find
from emodels_pipeline.errors import EmodelsError, UsageError
from emodels_pipeline.wrappers import KINDS, learn, load
from tests.wrappers.pages import document, labelled, product, read, taught

every_kind = pytest.mark.parametrize("kind", KINDS)


@pytest.fixture(scope="module", params=KINDS)
def wrapper(request):
    return taught(request.param, *map(product, range(3)))


def test_values_lists_records_and_attributes_are_read_in_any_script(wrapper):
    for html, labels in map(product, range(3, 25)):
        assert read(wrapper, html) == labels


def test_evidence_points_at_each_value(wrapper):
    html, labels = product(40)
    page = document(html)
    evidence = wrapper.apply(page).evidence
    proofs = [evidence["price"], evidence["code"], *evidence["tags"]]
    assert [proof.text.removeprefix("$") for proof in proofs] == [labels["price"], labels["code"], *labels["tags"]]
    assert all(page.markdown[proof.start : proof.end] == proof.text and proof.by == "wrapper" for proof in proofs)
    assert all(0.5 < proof.confidence < 1 for proof in proofs)
    assert [page.tree.xpath(offer["link"].path) for offer in evidence["offers"]] == [
        [offer["link"]] for offer in labels["offers"]
    ]


def test_evidence_is_the_same_though_only_the_pages_opening_is_rendered(wrapper):
    html = product(41)[0].replace("<footer>", "<div><p>More , and more</p></div>" * 200 + "<footer>")
    fresh, rendered = document(html), document(html)
    assert rendered.markdown
    assert wrapper.apply(fresh).as_json() == wrapper.apply(rendered).as_json()
    assert "_rendering" not in vars(fresh)


def test_the_item_needs_no_markdown(wrapper):
    page = document(product(5)[0])
    assert wrapper.apply(page).item["code"] == wrapper.inspect(page)["code"].value is not None
    assert "_rendering" not in vars(page)


def test_a_saved_wrapper_behaves_as_the_learned_one_on_any_page(wrapper, tmp_path):
    wrapper.save(tmp_path / "shop.json")
    saved = load(tmp_path / "shop.json")
    assert saved == wrapper == pickle.loads(pickle.dumps(wrapper))
    assert saved.describe() == wrapper.describe()
    for seed in range(0, 30, 2):
        rng = random.Random(seed)
        pieces = re.split("(?=<)", product(seed)[0])
        for _ in range(seed // 3):
            noise = rng.choice(["", "<b>", "</div>", "<!-- x -->", "&amp", " 7 ", "<td", rng.choice(pieces) * 2])
            pieces[rng.randrange(len(pieces))] = noise
        page = document("".join(pieces))
        result = saved.apply(page)
        assert result.as_json() == wrapper.apply(page).as_json() == saved.result(page, saved.inspect(page)).as_json()


def test_a_page_that_is_gone_gives_nulls(wrapper):
    assert read(wrapper, "<p>Gone</p>") == {"name": None, "price": None, "code": None, "tags": [], "offers": []}
    assert not any(any(reading.answers) for reading in wrapper.inspect(document("<p>Gone</p>")).values())


def test_an_unreadable_page_gives_an_error(wrapper):
    assert "not a web page" in wrapper.apply(Document(Page("https://shop.example/a.pdf", b"%PDF-1.7"))).error


@every_kind
def test_the_examples_order_does_not_matter(kind):
    examples = [labelled(*product(seed), name=seed) for seed in range(3)]
    assert json.dumps(learn(examples, kind).as_json()) == json.dumps(learn(examples[::-1], kind).as_json())


@every_kind
def test_parts_of_one_text_node(kind):
    wrapper = taught(kind, ("<p>@ada has 12 fans</p>", {"handle": "ada", "fans": "12"}))
    assert read(wrapper, "<p>@grace has 3456 fans</p>") == {"handle": "grace", "fans": "3456"}


@every_kind
@pytest.mark.parametrize(
    ("template", "example", "other"),
    [
        ("<table><tr><td>\n {}&nbsp;</td></tr></table>", "77", "5"),
        ("<p><span>€</span> {}</p>", "18.50", "7.25"),
        ('<p><a class="more" href="{}">More</a></p>', "/a?b=1&copy=2", "/other/page"),
        ("<p>价格：{}元</p>", "十二", "三十五"),
    ],
)
def test_values_among_blanks_marks_and_tags(kind, template, example, other):
    assert read(taught(kind, (template.format(example), {"x": example})), template.format(other)) == {"x": other}


@every_kind
def test_values_are_normalised_as_the_labels_are(kind):
    page = '<p>Price <b>{} €</b></p><p>On <i>{}</i></p><a href="{}">Next</a>'.format
    wrapper = taught(
        kind,
        (page("12,50", "4 Sep 2025", "/a"), {"price": "12.50", "day": "2025-09-04", "to": "https://shop.example/a"}),
        (page("9,00", "12 May 2021", "/b"), {"price": "9", "day": "2021-05-12", "to": "https://shop.example/b"}),
    )
    expected = {"price": "1300.99", "day": "2024-01-31", "to": "https://shop.example/c/d"}
    assert read(wrapper, page("1.300,99", "31 Jan 2024", "/c/d")) == expected


@every_kind
def test_a_span_picks_among_equal_values(kind):
    page = "<p>Was <s>{}</s></p><p>Now <u>{}</u></p>".format
    example = document(page("9.99", "9.99"))
    for index, expected in enumerate(["5.00", "4.00"]):
        span = example.span(*sorted(find(example, "9.99"))[index])
        wrapper = learn([LabelledPage(example.page, {"price": "9.99"}, {"price": [span]})], kind)
        assert read(wrapper, page("5.00", "4.00")) == {"price": expected}


@every_kind
def test_an_example_that_is_not_on_its_page_names_the_field_and_the_page(kind):
    with pytest.raises(EmodelsError, match=r"\"4.20\" of the field 'price' is not on the page https://shop.example/1"):
        taught(kind, ("<h1>Access denied</h1>", {"price": "4.20"}))


@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind != "auto"])
def test_labels_that_nothing_fits_name_the_field_and_the_page(kind):
    html = "<p>one</p><p>two</p><p>three</p>"
    examples = [(html, {"word": word}) for word in ("one", "two", "three")]
    with pytest.raises(EmodelsError, match=rf"No {kind} wrapper fits the field 'word' on the page https://shop"):
        taught(kind, *examples)
    assert read(taught(kind, *examples, strict=False), html) == {"word": None}


@every_kind
def test_a_field_that_no_example_has_is_null(kind):
    wrapper = taught(kind, ("<h1>Mug</h1>", {"name": "Mug", "sku": None, "tags": []}))
    assert read(wrapper, "<h1>Pan</h1>") == {"name": "Pan", "sku": None, "tags": []}


def test_wrong_requests_say_what_is_right():
    with pytest.raises(UsageError, match=r"Unknown wrapper kind 'xpath'.*softmealy.*stalker"):
        taught("xpath", product(1))
    with pytest.raises(UsageError, match="No page has labels"):
        taught("auto", ("<p>Mug</p>", {}))
    with pytest.raises(EmodelsError, match=r"'item' mix records with plain values, as on the page .*/2"):
        taught("auto", ("<p>Mug</p>", {"item": {"name": "Mug"}}), ("<p>Pan</p>", {"item": "Pan"}))


def test_auto_chooses_for_each_field_and_says_so():
    def page(name, note):
        return f"<h1>{name}</h1><p><q>{note}</q></p>", {"name": name, "note": note}

    wrapper = taught("auto", page("Mug", "a <b>fine</b> mug"), page("Pan", "flat<br>pan"), page("Pot", "deep"))
    assert wrapper.summary() == [
        "name: dom, right on 3 of 3 pages. Chosen by cross-validated F1: dom 1.00.",
        "note: lr, right on 3 of 3 pages. Chosen by cross-validated F1: wien 1.00.",
    ]
    assert read(wrapper, page("Wok", "<i>big</i> wok")[0])["note"] == "<i>big</i> wok"
