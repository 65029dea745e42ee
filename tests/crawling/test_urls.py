import pytest

from emodels_pipeline.config.settings import TargetSettings
from emodels_pipeline.crawling.links import page_links
from emodels_pipeline.crawling.scope import CrawlScope, LanguageFilter
from emodels_pipeline.crawling.urls import clean_url, session_parameters
from emodels_pipeline.document import Document, Page

TOKEN = "9f8e7d6c5b4a39281706f5e4d3c2b1a0"


@pytest.mark.parametrize(
    ("written", "clean"),
    [
        (f"HTTP://A.test:80/p?PHPSESSID={TOKEN}&id=7&utm_source=x#top", "http://a.test/p?id=7"),
        (f"http://a.test/p;jsessionid={TOKEN}?gclid=1", "http://a.test/p"),
        ("http://a.test?pk_campaign=x&pk_id=3", "http://a.test/?pk_id=3"),
        *[(f"http://a.test/?{pair}",) * 2 for pair in ("pkid=1", "pkg=1", "utmost=1", "session_id=12", f"sid={TOKEN}")],
        (f"http://a.test/job?id={TOKEN}", f"http://a.test/job?id={TOKEN}"),
        ("http://a.test/thé?list=a%2Cb", "http://a.test/th%C3%A9?list=a%2Cb"),
        ("mailto:a@a.test", None),
        ("http://[bad", None),
        ("http://a.test:port/", None),
    ],
)
def test_a_clean_url_keeps_only_what_names_the_page(written, clean):
    assert clean_url(written) == clean


def test_a_token_on_every_link_is_a_session_but_one_on_a_scripts_links_is_not():
    assert session_parameters(f"http://a.test/{page}?v={TOKEN}" for page in "abcde") == {"v"}
    assert session_parameters(f"http://a.test/watch?v={TOKEN}{page}" for page in "abcde") == set()
    assert session_parameters(f"http://a.test/index.php?show={page}&shopid={TOKEN}" for page in "abcde") == {"shopid"}
    assert session_parameters(f"http://a.test/{page}?jobid={TOKEN}{page}" for page in "abcde") == set()


def test_links_are_resolved_and_normalised_as_the_host_is():
    html = '<base href="/shop/"><a href="mug">a</a><a href="http://a.test/b">b</a><a href="//other.test/">c</a>'
    links = page_links(Document(Page.from_html(html, "https://www.a.test/x/y")), "https://www.a.test")
    assert [url for url, _ in links] == ["https://www.a.test/shop/mug", "https://www.a.test/b"]


@pytest.mark.parametrize(
    ("start", "inside", "outside"),
    [
        ("/mugs/page/2/", "/mugs/tall/", "/mugs-and-cups/"),
        ("/mugs.html", "/mugs/tall.html", "/plates.html"),
        ("/books/travel/index.html", "/books/travel/page-2.html", "/books/poetry/index.html"),
        ("/index.php?cat=3&page=2", "/index.php?sort=new&cat=3", "/index.php?cat=4"),
    ],
)
def test_a_category_is_what_lies_under_its_url(start, inside, outside):
    scope = CrawlScope(
        TargetSettings(url=f"http://a.test{start}", scope="category"), f"http://a.test{start}", LanguageFilter(None)
    )
    assert scope.contains(f"http://a.test{inside}")
    assert not scope.contains(f"http://a.test{outside}")


def test_a_query_is_sent_in_the_pages_encoding():
    page = Page("http://a.test/", '<a href="/я?name=я">a</a>'.encode("cp1251"), "text/html; charset=windows-1251")
    assert [url for url, _ in page_links(Document(page), "http://a.test")] == ["http://a.test/%D1%8F?name=%FF"]
