import pytest

from tests.page_types.pages import json_ld, read

TEXT = "<p>The harbour's new flood gate closed for the first time, as a spring tide met a northerly storm.</p>" * 3


def article(byline, head="", url="https://coast.example/gate", language="en"):
    title = "Flood gate passes its first test"
    page = f'<html lang="{language}"><title>{title}</title>{head}<article><h1>{title}</h1>{byline}{TEXT}</article>'
    return read(page, "article", url).item


@pytest.mark.parametrize(("domain", "day"), [("coast.com", "03-04"), ("coast.co.uk", "04-03"), ("coast.io", "03-04")])
def test_the_sites_country_settles_a_date(domain, day):
    item = article("<p>Published 03/04/2025</p>", url=f"https://www.{domain}/gate")
    assert item["datePublished"].startswith(f"2025-{day}")


@pytest.mark.parametrize(
    "byline",
    [
        "<p>Updated 9 May 2025 · First published 4 March 2025</p>",
        "<p>Last updated May 9, 2025 · Originally published March 4, 2025 · By Ada Byrne</p>",
        "<p>Aktualisiert am 09.05.2025</p><p>Veröffentlicht am 04.03.2025</p>",
    ],
)
def test_the_date_is_that_of_publication(byline):
    item = article(byline)
    assert (item["datePublished"][:10], item["dateModified"][:10]) == ("2025-03-04", "2025-05-09")


@pytest.mark.parametrize(
    ("byline", "head"),
    [
        ('<p><a href="/author/a">Ada Byrne</a> <a href="/author/t">Tom Okafor</a></p>', ""),
        ("<p>von Ada Byrne , Tom Okafor</p>", json_ld("NewsArticle", author="Ada Byrne")),
        ("<p>Av: Ada Byrne og Tom Okafor</p>", ""),
        ("", '<meta name="author" content="Ada Byrne"><meta name="author" content="Tom Okafor">'),
        ("", json_ld("NewsArticle", author=[{"name": "Ada Byrne"}, {"name": "Tom Okafor"}])),
    ],
)
def test_every_author_is_named(byline, head):
    assert article(byline, head)["authorsList"] == ["Ada Byrne", "Tom Okafor"]
