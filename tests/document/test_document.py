import codecs

import pytest

from emodels_pipeline.document import Document, Page
from emodels_pipeline.document.document import MAX_PAGE_BYTES
from emodels_pipeline.document.tree import MAX_DEPTH
from emodels_pipeline.errors import PageError

URL = "https://s.test/"


def test_nodes_have_their_places_and_elements():
    document = Document(Page.from_html("<h1>Blue  pot</h1><p><b>SKU</b>123<br>1. FC Köln</p>"))
    assert document.text == "Blue pot\nSKU123\n1. FC Köln"
    assert [(node.text, node.element.tag, document.markdown[node.start : node.end]) for node in document.nodes] == [
        ("Blue pot", "h1", "Blue pot"),
        ("SKU", "b", "SKU"),
        ("123", "p", "123"),
        ("1. FC Köln", "p", "1\\. FC Köln"),
    ]
    assert document.nodes_in(document.tree.find(".//p")) == range(1, 4)
    assert document.markdown[slice(*document.span(9, 15))] == "SKU** 123"


def test_a_links_target_shows_no_text():
    document = Document(Page.from_html("<a href=/x>Go</a> on", URL))
    start, end = document.text_range((5, 21))
    assert (document.markdown[5:21], start) == ("https://s.test/x", end)


def test_a_document_can_be_made_from_markdown_alone():
    markdown = "# Pot\n\n * **Price:** [$4](https://s.test/x) [1]\n\n| S| 2|\n"
    document = Document(Page.from_markdown(markdown))
    assert document.markdown == markdown
    assert document.text == "Pot\nPrice: $4 [1]\nS\n2"
    assert [node.element.tag for node in document.nodes] == ["h1", "strong", "a", "li", "td", "td"]


@pytest.mark.parametrize(
    ("text", "body", "content_type"),
    [
        ("Чай", '<meta charset="windows-1251"><p>Чай'.encode("cp1251"), "text/html"),
        ("お茶", "<META HTTP-EQUIV=Content-Type CONTENT='text/html; charset=Shift_JIS'><p>お茶".encode("sjis"), ""),
        ("绿茶", "<p>绿茶".encode("gbk"), "text/html; charset=gb2312"),
        ("“café” €5", "<p>“café” €5".encode("cp1252"), "TEXT/HTML; CHARSET=ISO-8859-1"),
        ("Чай", "<p>Чай".encode("koi8-r"), 'text/html; charset="koi8-r"'),
        ("café", codecs.BOM_UTF8 + "<p>café".encode(), "text/html; charset=latin-1"),
        ("café", "<p>café".encode("utf-16"), ""),
        ("café", '<?xml version="1.0" encoding="iso-8859-1"?><p>café'.encode("latin-1"), ""),
        ("café", "<meta charset=latin-1><p>café".encode(), "text/html; charset=utf-8"),
        ("café", "<p>café".encode(), "text/html; charset=utf-88"),
        ("café", "<meta charset=utf-16><p>café".encode(), ""),
        ("café €5", "<p>café €5".encode("cp1252"), "text/html"),
        ("Чай", f"<script>{'x' * 9000}</script><meta charset=cp1251><p>Чай".encode("cp1251"), ""),
        ("café 東\ufffd", "<p>café 東京".encode()[:-1], ""),
    ],
    ids=lambda value: repr(value)[-30:],
)
def test_a_page_is_decoded_as_a_browser_would(text, body, content_type):
    assert Document(Page(URL, body, content_type)).text == text


def test_a_page_that_is_too_large_is_refused():
    with pytest.raises(PageError, match=r"https://s\.test/ has 20,000,001 bytes; the limit is 20,000,000"):
        _ = Document(Page(URL, b"a" * (MAX_PAGE_BYTES + 1))).markdown


def test_nesting_is_read_up_to_its_limit():
    assert Document(Page(URL, b"<div>" * (MAX_DEPTH - 10) + b"Deep")).markdown == "Deep\n"
    with pytest.raises(PageError, match="nests its tags more than 2,048 deep"):
        _ = Document(Page(URL, b"<div>" * 100_000)).markdown


@pytest.mark.parametrize(
    ("item", "count"),
    [
        ("<li><div>Nice</li>", 4),
        ("<li><div>Nice</li>", 1100),
        ("<LI><div class=a><div>Nice", 1100),
        ("<article><div>Nice<!-- </div> --><script>'<div>'</script></article>", 1100),
    ],
)
def test_items_with_an_unclosed_div_are_siblings(item, count):
    tree = Document(Page.from_html(f"<ol>{item * count}</ol><p>The end</p>", URL)).tree
    assert [child.xpath("string(.//div/text())") for child in tree.find("body/ol")] == ["Nice"] * count
    assert tree.findtext("body/p") == "The end"


def test_nesting_is_refused_after_many_other_faults():
    with pytest.raises(PageError, match="nests its tags"):
        _ = Document(Page(URL, b"<p>A</b></i>" * 500 + b"<div>" * 3000 + b"Deep")).markdown


@pytest.mark.parametrize(
    ("body", "content_type"), [(b"%PDF-1.7 ...", ""), (b"\x89PNG\r\n\x1a\n\0\0", "text/html"), (b"GIF89a", "image/gif")]
)
def test_binary_data_is_refused(body, content_type):
    with pytest.raises(PageError, match="is not a web page"):
        _ = Document(Page(URL, body, content_type)).markdown


@pytest.mark.parametrize(
    ("lang", "stated", "locale"),
    [
        ("en", "en_GB", "en-gb"),
        ("", "de_AT", "de-at"),
        ("en-AU", "en_GB", "en-au"),
        ("fr", "en_GB", "fr"),
        ("en", "en_US", "en"),
    ],
)
def test_og_locale_names_the_country_where_the_language_does_not(lang, stated, locale):
    html = f'<html lang="{lang}"><head><meta property="og:locale" content="{stated}"></head><p>06/02/2024'
    assert Document(Page.from_html(html, "https://shop.example/")).locale == locale
