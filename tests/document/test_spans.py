"""On any HTML, every span equals its text."""

import random
import re

import pytest

from emodels_pipeline.document import Document, Page
from emodels_pipeline.document.selectors import TextSelector

TAGS = [
    *("a href=/x(1)", "a href=https://o.test/", "a", "b", "i", "s", "code", "q", "pre", "blockquote", "h2", "p", "div"),
    *("ul", "ol", "li", "dl", "dt", "dd", "table", "tr", "td", "th", "br", "hr", "img src=i alt=[a]", "span"),
    *("script", "title", "textarea", "noscript", "svg", "option", "html", "body", "x:y"),
]
TEXTS = [
    *(
        "word",
        "two  words",
        " ",
        "\n",
        "\r\n",
        "\t",
        "&nbsp;",
        ",",
        " , ",
        ", ",
        ".",
        "1. ",
        "- ",
        "+ ",
        "--",
        "\\",
        "\\*",
    ),
    *("*", "**", "_", "[", "](", "|", "#", "&gt; ", "&amp;", "&lt;", "é", "İß", "東京", "😀", "\u2028", "\x0b", "\x08"),
    *("\0", "&#0;", "\ufffe", "\x1c", "\x85", "<!-- c -->", "<?pi?>", "https://o.test/", "12.50"),
]


def random_html(chance):
    parts = ["<p>"]
    for _ in range(chance.randint(1, 40)):
        tag, name = chance.choice(TAGS), chance.choice(["", "", " id=t", " class='t u'"])
        parts += chance.choices([f"<{tag}{name}>", f"</{tag.split()[0]}>", chance.choice(TEXTS)], [3, 2, 6])
    return "".join(parts)


@pytest.fixture(scope="module")
def documents():
    chance = random.Random(0)
    return [Document(Page.from_html(random_html(chance), "https://s.test/")) for _ in range(1500)]


def letters(text):
    """Leave out what the markdown may add inside one node: escapes, quote margins and whitespace.

    The visible text has no control characters, and a page kept as markdown has stand-ins for them.
    """
    return re.sub("[\\s\\\\>\x08\ufffd\ufffe]", "", text)


def check_nodes(document):
    position = 0
    for node in document.nodes:
        assert position <= node.start < node.end, document.page.body
        assert letters(document.markdown[node.start : node.end]) == letters(node.text), document.page.body
        assert document.text[node.offset : node.offset + len(node.text)] == node.text, document.page.body
        position = node.end


def test_each_node_is_where_it_says(documents):
    for document in documents:
        check_nodes(document)


def test_so_is_each_node_of_a_page_kept_as_markdown(documents):
    for document in documents:
        check_nodes(Document(Page.from_markdown(document.markdown)))


def test_any_slice_of_the_text_has_a_span_that_shows_it(documents):
    chance = random.Random(0)
    for document in documents:
        start, end = sorted(chance.choices(range(len(document.text) + 1), k=2))
        if text := document.text[start:end].strip():
            span = document.span(start, end)
            shown = document.markdown[slice(*span)]
            assert shown[0] in (text[0], "\\"), document.page.body
            assert shown[-1] == text[-1], document.page.body
            assert document.text[slice(*document.text_range(span))] == text, document.page.body


@pytest.mark.parametrize("tid", ["#t", ".t"])
def test_a_tid_gives_slices_that_end_with_its_elements_texts(documents, tid):
    for document in documents:
        ends = {node.end for node in document.nodes}
        for text, start, end in TextSelector(document).search(tid=tid):
            assert document.markdown[start:end] == text, document.page.body
            assert end in ends, document.page.body
