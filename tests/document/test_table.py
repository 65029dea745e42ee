import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from emodels_pipeline.document import Document, Page
from emodels_pipeline.document.vocabulary import KINDS, classify

PIECES = "<div>|</div>|<p>|</p>|<b>|</b>|<img>|<!-- c -->|<script>x</script>|a |b|</html>".split("|")  # noqa: SIM905


def table_of(html):
    return Document(Page.from_html(html)).table


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.lists(st.sampled_from(PIECES), max_size=30))
def test_the_columns_say_what_the_tree_does(pieces):
    document = Document(Page.from_html("<body>" + "".join(pieces)))
    table = document.table
    for row, element in list(enumerate(table.elements))[1:]:
        assert table.elements[row : table.ends[row]] == list(element.iter("*"))
        assert range(table.firsts[row], table.stops[row]) == document.nodes_in(element)
        assert table.depths[row] == table.depths[table.parents[row]] + 1
        assert document.tree.xpath(table.xpath(row))[0] is element
    assert [table.elements[row] for row in table.owners] == [node.element for node in document.nodes]
    assert [document.text[a:b] for a, b in zip(table.line_starts, table.line_ends, strict=True)] == table.line_texts


def test_marks_pass_down_and_counts_pass_up():
    table = table_of("<nav><a>One</a><a>Two</a></nav><p class='salePrice'>Three</p>")
    assert table.within(table.marked("navigation"))[table.owners].tolist() == [True, True, False]
    assert (table.inherited(table.kinds)[table.owners] & KINDS["navigation"] > 0).tolist() == [True, True, False]
    assert table.holding(table.tagged("a"))[0] == 2
    assert [table.text_of(row) for row in np.flatnonzero(table.named(re.compile("sale price")))] == ["Three"]


@pytest.mark.parametrize(
    ("attribute", "kind", "is_one"),
    [
        (("class", "siteFooter"), "furniture", True),
        (("class", "card-footer"), "furniture", False),
        (("id", "recommendations"), "related", True),
        (("class", "hidden"), "hidden", True),
        (("class", "hidden md:block"), "hidden", False),
        (("style", "DISPLAY: none"), "hidden", True),
    ],
)
def test_the_vocabulary(attribute, kind, is_one):
    assert bool(classify([attribute])[1] & KINDS[kind]) == is_one


def test_ruby_readings_and_control_characters_are_no_part_of_the_text():
    ruby = "<ruby>町<rp>(</rp><rt>まち</rt><rp>)</rp></ruby>"
    document = Document(Page.from_html(f"<p>{ruby}の本</p><p>On\x08e \x08 two</p>"))
    assert document.text == "町の本\nOne two"
    assert document.markdown[slice(*document.span(4, 11))] == "On\x08e \x08 two"
