from dataclasses import dataclass

import pytest
from itemloaders.processors import Compose, Identity, Join, MapCompose, TakeFirst
from scrapy.http import HtmlResponse, Response
from w3lib.html import remove_tags

from emodels_pipeline.scrapyutils import ExtractItemLoader, ExtractTextResponse


class Loader(ExtractItemLoader):
    default_item_class = dict
    default_output_processor = TakeFirst()
    tags_out = Identity()
    story_out = Join()
    shouted_in = MapCompose(str.strip, str.upper)


def load(html):
    return Loader(response=HtmlResponse("https://s.test/", body=html, encoding="utf-8"))


def marked(loader, field):
    """Return the markdown with the field's span in braces."""
    markdown, (start, end) = loader.context["response"].markdown, loader.extract_indexes[field]
    return f"{markdown[:start]}{{{markdown[start:end]}}}{markdown[end:]}".strip()


def test_selectors_see_scrapys_tree_where_a_browsers_differs():
    loader = load("<ol>" + "".join(f"<li><div>Comment {number}</li>" for number in range(5)))
    loader.add_xpath("third", "//ol/li/div/li/div/li/div/text()")
    assert "{Comment 2}" in marked(loader, "third")


TWO_PRICES = "<p>9.99</p><p class=now>9.99</p>"


@pytest.mark.parametrize(
    ("method", "query"),
    [
        ("add_css", ".now::text"),
        ("add_css", ".now"),
        ("add_css", [".none::text", ".now::text"]),
        ("add_xpath", "//p[2]/text()"),
        ("add_xpath", "normalize-space(//p[2])"),
        ("add_xpath", "string(//p[@class]/text())"),
        ("replace_css", ".now::text"),
        ("replace_xpath", "//p[2]/text()"),
    ],
)
def test_the_span_is_that_of_the_selected_node(method, query):
    loader = load(TWO_PRICES)
    assert getattr(loader, method)("price", query, MapCompose(remove_tags)) is loader
    assert marked(loader, "price") == "9.99\n\n{9.99}"
    assert loader.load_item() == {"price": "9.99"}


@pytest.mark.parametrize(
    ("html", "field", "css", "processors", "expected"),
    [
        ("<p><b>SKU</b>123</p>", "sku", "p", [MapCompose(remove_tags)], "**{SKU** 123}"),
        ("<p><b>SKU</b>123</p>", "sku", "p ::text", [Join("")], "**{SKU** 123}"),
        ("<p>1. FC Köln</p>", "club", "p::text", [], r"{1\. FC Köln}"),
        ("<p>mug</p><h1> mug </h1>", "shouted", "h1::text", [], "mug\n\n# {mug}"),
        ("<p>12.5</p><h1>Now $12.50</h1>", "price", "h1::text", [MapCompose(lambda _: 12.5)], "12.5\n\n# Now ${12.50}"),
        ("<p>On 4 Sep 2025</p>", "date", "p::text", [MapCompose(lambda _: "2025-09-04")], "On {4 Sep 2025}"),
        ("<p>In stock</p>", "stocked", "p::text", [MapCompose(bool)], "{In stock}"),
        ("<p>A<br>B<!-- c -->A</p>", "last", "p::text", [Compose(lambda texts: texts[1:2])], "A \n{B}A"),
        ("<p> </p><p>A</p><p>B</p>", "first", "p::text", [MapCompose(str.strip)], "{A}\n\nB"),
        ("<h1>T</h1><p>One</p><p>Two</p>End", "story", "p::text", [], "# T\n\n{One\n\nTwo}\n\nEnd"),
        ("<p>A</p><i>x</i><p>B</p>", "story", "p::text", [], "{A\n\n _x_\n\nB}"),
        ("<p>5</p><b content=5>$5</b>", "price", "b::attr(content)", [], "5\n\n **${5}**"),
        ("<title>Mug</title><h1>Mug</h1>", "name", "title::text", [], "# {Mug}"),
    ],
)
def test_a_value_gets_a_span_however_it_was_changed(html, field, css, processors, expected):
    assert marked(load(html).add_css(field, css, *processors), field) == expected


def test_a_regex_narrows_the_span():
    loader = load("<p>1</p><h2>Since 2021, 1 left</h2>").add_css("stock", "h2::text", re=r"(\d) left")
    assert marked(loader, "stock") == "1\n\n## Since 2021, {1} left"


def test_text_after_a_stray_closing_tag_has_a_span():
    loader = load("<html><p>A</p></html><p class=b>A</p>").add_xpath("name", "//p[@class]/text()")
    assert marked(loader, "name") == "A\n\n{A}"


def test_xpath_variables_are_passed_on():
    assert marked(load(TWO_PRICES).add_xpath("price", "//p[$n]/text()", n=2), "price") == "9.99\n\n{9.99}"


def test_a_nested_loader_shares_its_spans():
    loader = load("<p><b>9</b></p><div><b>9</b></div>")
    loader.nested_css("div").add_css("price", "b::text")
    assert marked(loader, "price") == "**9**\n\n **{9}**"


def test_a_loader_on_one_card_places_its_values_on_the_whole_page():
    page = HtmlResponse("https://s.test/", body="<p><b>9</b></p><p><b>9</b></p>", encoding="utf-8")
    loaders = [Loader(selector=card, response=page).add_xpath("price", "concat(b, '')") for card in page.css("p")]
    assert [marked(loader, "price") for loader in loaders] == ["**{9}**\n\n **9**", "**9**\n\n **{9}**"]
    assert loaders[0].context["response"] is loaders[1].context["response"]


def test_a_tree_that_the_spider_changed_still_gives_the_right_span():
    loader = load("<div>Ad</div><p>Tea</p><p>Mug</p>")
    loader.selector.css("div").drop()
    assert marked(loader.add_xpath("name", "//p[2]/text()"), "name") == "Ad\n\nTea\n\n{Mug}"


def test_replacing_a_value_replaces_its_span():
    loader = load("<h1>A</h1><h2>B</h2>").add_css("name", "h1::text").replace_css("name", "h2::text")
    assert marked(loader, "name") == "# A\n\n## {B}"
    assert loader.replace_value("name", "C").extract_indexes == {}


def test_a_value_of_the_spiders_own_has_no_span():
    loader = load("<h1>A</h1>").add_value("name", "Z").add_css("name", "h1::text").add_value("other", "A")
    assert loader.extract_indexes == {}


def test_text_re_takes_one_match_and_later_calls_are_fallbacks():
    loader = load("<p>Tel: 111</p><p>Tel: 222</p>")
    assert isinstance(loader.context["response"], ExtractTextResponse)
    loader.add_text_re("tags", r"Fax: (\d+)")
    loader.add_text_re("tags", r"Tel: (\d+)", None, 0, "", 1, int)
    loader.add_text_re("tags", r"Tel: (\d+)")
    assert loader.load_item() == {"tags": [222]}
    assert loader.extract_indexes == {"tags": (15, 18)}


def test_text_re_is_a_fallback_for_css():
    loader = load("<h1>A</h1><p id=x>B</p>").add_css("tags", "h1::text")
    loader.add_text_re("tags", tid="#x")
    assert loader.load_item() == {"tags": ["A"]}


@pytest.mark.parametrize("options", [{}, {"response": Response("https://s.test/")}])
def test_text_re_needs_a_text_response(options):
    with pytest.raises(ValueError, match=r"add_text_re\('name'\) needs a text response"):
        Loader(**options).add_text_re("name")


def test_it_is_a_plain_loader_for_other_items():
    @dataclass
    class Mug:
        name: str = ""

    loader = Loader(Mug(), response=HtmlResponse("https://s.test/", body=b"<h1>A</h1>"))
    assert loader.add_css(None, "h1::text", lambda texts: {"name": texts}).load_item() == Mug("A")
