"""Lists whose rows vary, and lists of which only some rows are labelled."""

import pytest

from emodels_pipeline.errors import UsageError
from tests.wrappers.pages import read, taught

ROWS = [{"name": f"Thing {letter}{number}", "price": f"{number + 10}.50"} for letter in "AB" for number in range(6)]
MENU = '<ul class="menu"><li><a href="/">Home</a></li><li><a href="/b">Thing A0</a></li></ul>'
CARD = '<div class="card"><h3><a href="/p">{name}</a></h3><p><b>${price}</b></p></div>'


def each(template, rows):
    return "".join(template.format(**row) for row in rows)


LAYOUTS = {
    "items": lambda rows: "<ul>" + each('<li class="job"><a>{name}</a> <i>${price}</i></li>', rows) + "</ul>",
    "table": lambda rows: (
        "<table><tr><th>Name</th><th>Cost</th></tr>"
        + each("<tr><td>{name}</td><td>${price}</td></tr>", rows)
        + "</table>"
    ),
    "grid": lambda rows: (
        "".join(f'<div class="line">{each(CARD, rows[at : at + 3])}</div>' for at in range(0, len(rows), 3))
        + f'<aside class="seen">{CARD.format(name="Other", price="1.00")}</aside>'
    ),
    "siblings": lambda rows: "<dl>" + each("<dt>{name}</dt><dd>${price}</dd>", rows) + "</dl>",
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("labelled", [[0, 1], [1, 7], [4]], ids=str)
def test_a_whole_list_is_learned_from_a_row_or_two(layout, labelled):
    rows = [ROWS[at] for at in labelled]
    labels = {"rows": rows, "prices": [row["price"] for row in rows]}
    wrapper = taught("auto", (MENU + LAYOUTS[layout](ROWS), labels), partial=True)
    for rows in (ROWS, ROWS[:4:-1]):
        assert read(wrapper, MENU + LAYOUTS[layout](rows)) == {"rows": rows, "prices": [row["price"] for row in rows]}
    assert "right on 1 of 1" in wrapper.summary()[0]


@pytest.mark.parametrize("layout", LAYOUTS)
def test_labels_that_leave_out_rows_get_a_hint(layout):
    html = MENU + LAYOUTS[layout](ROWS)
    assert (
        "10 more rows of the page https://shop.example/1 look alike"
        in taught("auto", (html, {"rows": ROWS[:2]})).summary()[0]
    )
    assert "alike" not in taught("dom", (html, {"rows": ROWS})).summary()[0]


def test_a_classic_kind_needs_every_row():
    with pytest.raises(UsageError, match="With --partial, use the kind dom"):
        taught("stalker", (LAYOUTS["items"](ROWS), {"rows": ROWS[:2]}), partial=True)


@pytest.mark.parametrize("partial", [False, True])
@pytest.mark.parametrize("featured", ['class="job job--featured"', 'class="hot job"', 'class=" job\n"'])
def test_a_row_with_another_class_is_kept(featured, partial):
    names = [row["name"] for row in ROWS]
    html = MENU + LAYOUTS["items"](ROWS)
    count = 2 if partial else None
    wrapper = taught("dom", (html, {"rows": ROWS[:count], "names": names[:count]}), partial=partial)
    later = html.replace('class="job"><a>Thing A3', f"{featured}><em>New</em><a>Thing A3")
    assert read(wrapper, later) == {"rows": ROWS, "names": names}


@pytest.mark.parametrize(
    "row", ["{kind} <a>{name}</a> <i>${price}</i><br>", "<dt><b>{kind}</b> <a>{name}</a><dd>${price}"]
)
def test_rows_with_no_container_are_found_though_all_start_with_the_same_value(row):
    rows = [{"kind": "Tool", "name": f"Thing {number}x", "price": f"{number + 100}.50"} for number in range(130)]
    wrapper = taught("dom", (f"<dl>{each(row, rows)}</dl>", {"rows": rows}))
    assert read(wrapper, f"<dl>{each(row, rows[:4:-9])}</dl>") == {"rows": rows[:4:-9]}
