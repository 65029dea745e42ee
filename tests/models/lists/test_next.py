import pytest

from emodels_pipeline.models.lists.model import next_page
from tests.models.lists.pages import URL, document, framed, grid, read


def following(pager, url=f"{URL}?page=2"):
    return next_page(document(framed(f"{grid()}<div>{pager}</div>"), url))


@pytest.mark.parametrize(
    ("back", "forward"),
    [
        ("Previous", "Next"),
        ("Zurück", "Weiter"),
        ("Назад", "Следующая"),
        ("上一页", "下一页"),
        ("‹", "›"),
        ("iliyopita", "ijayo"),
    ],
)
def test_the_next_link_is_found_in_any_language(back, forward):
    assert following(f'<a href="?page=1">{back}</a> <a href="?page=3">{forward}</a>') == f"{URL}?page=3"


def test_the_number_after_the_current_one_is_next():
    links = [f'<a href="?page={n}">{n}</a>' if n != 2 else "<b>2</b>" for n in (1, 2, 3, 4, 19)]
    assert following(" ".join(links)) == f"{URL}?page=3"


@pytest.mark.parametrize(
    "pager",
    [
        '<a href="?page=1">Previous</a> <a href="?page=1">1</a> <b>2</b> <span class="disabled">Next</span>',
        '<a href="?page=2">Next</a>',
        '<a href="javascript:next()">Next</a>',
        '<a href="/delivery">Next day delivery</a>',
        '<a href="/teas/holders">Holders</a>',
        '<a href="/blends/novice-3">Novice 3</a>',
    ],
)
def test_the_last_page_has_no_next(pager):
    assert following(pager) is None


def test_the_model_gives_it_beside_the_records_and_honours_the_base():
    html = framed(grid() + '<a href="more/2" rel="next">Next</a>').replace(
        "<body>", '<head><base href="/x/"></head><body>'
    )
    assert read(html).item["next"] == "https://shop.test/x/more/2"


def test_a_list_that_scrolls_names_its_next_page_only_in_the_head():
    html = framed(grid()).replace("<body>", '<head><link rel="next" href="?page=2"></head><body>')
    assert next_page(document(html)) == f"{URL}?page=2"


def test_a_title_that_says_next_is_no_link_to_the_next_page():
    teas = [("Next steps for Assam", "4.20"), ("More of the same", "6.50"), ("The next big thing", "3.90")]
    assert next_page(document(framed(f'{grid(teas)}<a href="/teas?p=2">More</a>'))) == f"{URL}?p=2"
    assert next_page(document(framed(grid(teas)))) is None
