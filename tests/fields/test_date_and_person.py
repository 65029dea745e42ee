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
        ('<p><span class="author">Ada Byrne</span> <span class="author">Tom Okafor</span></p>', ""),
        ('<ul class="authors"><li>Ada Byrne</li><li>Tom Okafor</li></ul>', ""),
        ("<p>By Ada Byrne &amp; Tom Okafor | 4 March 2025</p>", ""),
        ("<p>Ada Byrne / Tom Okafor</p>", '<meta name="author" content="Ada Byrne / Tom Okafor">'),
        ("", '<meta name="dc.creator" content="Ada Byrne"><meta name="dc.creator" content="Tom Okafor">'),
        ("<p>Av: Ada Byrne og Tom Okafor</p>", ""),
        ("", '<meta name="author" content="Ada Byrne"><meta name="author" content="Tom Okafor">'),
        ("", json_ld("NewsArticle", author=[{"name": "Ada Byrne"}, {"name": "Tom Okafor"}])),
    ],
)
def test_every_author_is_named(byline, head):
    assert article(byline, head)["authorsList"] == ["Ada Byrne", "Tom Okafor"]


@pytest.mark.parametrize(
    ("day", "language"),
    [
        ("14 ส.ค. 66", "th"),
        ("14/08/2566", "th"),
        ("令和5年8月14日", "ja"),
        ("民國112年8月14日", "zh-TW"),
        ("١٤ أغسطس ٢٠٢٣", "ar"),
        ("14 tháng 8, 2023", "vi"),
        ("2023. augusztus 14.", "hu"),
        ("14. elokuuta 2023", "fi"),
        ("2023 m. rugpjūčio 14 d.", "lt"),
        ("১৪ আগস্ট ২০২৩", "bn"),
    ],
)
def test_dates_in_other_calendars_and_scripts(day, language):
    assert article(f"<p>{day}</p>", language=language)["datePublished"].startswith("2023-08-14")


@pytest.mark.parametrize(
    ("days", "language"),
    [
        ("<p>Mis à jour le 3 juin 2024</p><p>Publié le 21 novembre 2021</p>", "fr"),
        ("<p>Zaktualizowano: 03.06.2024</p><p>Opublikowano: 21.11.2021</p>", "pl"),
        ("<p>Oppdatert 3. juni 2024</p><p>Publisert 21. november 2021</p>", "nb"),
        ("<p>Güncelleme: 03.06.2024</p><p>Yayınlanma: 21.11.2021</p>", "tr"),
        ("<p>Updated June 3, 2024</p><p>November 21, 2021</p>", "en"),
        ("<p>Last reviewed June 3, 2024 | Created November 21, 2021</p>", "en"),
        ("<p>更新日 2024年6月3日</p><p>公開日 2021年11月21日</p>", "ja"),
        ("<p>Módosítva 2024.06.03.</p><p>Megjelent 2021.11.21.</p>", "hu"),
    ],
)
def test_of_two_dates_under_the_title_the_earlier_is_the_publication(days, language):
    assert article(days, language=language)["datePublished"].startswith("2021-11-21")
