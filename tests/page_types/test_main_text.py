import pytest

from tests.page_types.pages import read

HEADLINE = "Orchard brings in its largest harvest"
TEXT = [
    "The village orchard brought in eleven tonnes of apples this autumn, more than in any year since it was planted.",
    "Volunteers put the crop down to a mild spring, and to the four hives that a neighbour set up beside the gate.",
    "Most of the fruit will be pressed for juice, and the rest goes to the school kitchen and to the food bank.",
    "Pruning starts in January, when the committee hopes to find a dozen more people who are happy on a ladder.",
]
OPENING, CLOSING = ("".join(f"<p>{text}</p>" for text in half) for half in (TEXT[:2], TEXT[2:]))
MENU = "".join(f'<li><a href="/{name}">{name}</a></li>' for name in ("Start", "Weather", "Sport", "Imprint"))
FURNITURE = f"<header><nav><ul>{MENU}</ul></nav></header>{{}}<footer><p>© Parish Post</p></footer>"


def article(content, around=FURNITURE):
    main = f"<main><article><h1>{HEADLINE}</h1>{content}</article></main>"
    return read(f"<title>{HEADLINE} | Parish Post</title><body>{around.format(main)}", "article")


def lines_of(result):
    return result.item["articleBody"].splitlines()


def test_the_text_has_a_line_for_each_block_and_a_place_in_the_page():
    result = article(OPENING + CLOSING)
    assert lines_of(result) == TEXT
    evidence = result.evidence["articleBody"]
    assert evidence.start < evidence.end
    assert evidence.text.startswith(TEXT[0])
    assert evidence.text.endswith(TEXT[-1])


def test_a_list_in_a_table_is_kept():
    table = "<table><tr><td>Early kinds</td><td><ul><li>Discovery</li><li>James Grieve</li></ul></td></tr></table>"
    assert lines_of(article(OPENING + table + CLOSING))[2:5] == ["Early kinds", "Discovery", "James Grieve"]


def test_a_list_of_links_in_the_text_is_kept():
    names = ["Hill Farm Press", "Miller and Daughters", "The Juice Barn"]
    links = "".join(f'<li><a href="https://press{n}.example/">{name}</a></li>' for n, name in enumerate(names))
    result = article(f"{OPENING}<p>These presses took the fruit:</p><ul>{links}</ul>{CLOSING}")
    assert lines_of(result)[3:6] == names
    assert f"<ul>{links}</ul>" in result.item["articleBodyHtml"]


@pytest.mark.parametrize("advert", ['<div class="ad">Advertisement</div>', '<p id="advert-2">Anzeige</p>'])
def test_text_that_adverts_split_is_whole_and_has_none_of_them(advert):
    result = article(advert.join(f"<div><div><p>{text}</p></div></div>" for text in TEXT))
    assert lines_of(result) == TEXT
    assert result.item["articleBodyHtml"] == f"<article>{OPENING}{CLOSING}</article>"


def test_a_page_with_no_containers_keeps_its_list():
    items = ["The oldest tree gave ninety kilos by itself.", "Two young ones gave nothing at all."]
    html = f"<h1>{HEADLINE}</h1>{OPENING}<ul><li>{items[0]}</li><li>{items[1]}</li></ul>{CLOSING}"
    assert lines_of(read(html, "article")) == [*TEXT[:2], *items, *TEXT[2:]]


def test_a_short_page_has_no_menu_in_its_text():
    lines = ["The shed is locked this week.", "Ask Pat for the key."]
    assert lines_of(article("".join(f"<p>{line}</p>" for line in lines))) == lines


def test_pictures_that_load_late_are_found():
    lazy = '<img src="data:image/gif;base64,AAAA" data-src="/crates.jpg">'
    twin = '<figure><img alt=""><noscript><img src="/ladder.jpg"></noscript></figure>'
    images = article(lazy.join([OPENING, twin]) + CLOSING).item["images"]
    assert images == ["https://shop.example/crates.jpg", "https://shop.example/ladder.jpg"]


@pytest.mark.parametrize("html", ["<div></div>", FURNITURE.format("")])
def test_a_page_without_running_text_has_no_body(html):
    assert "articleBody" not in read(html, "article").item
