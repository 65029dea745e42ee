"""What a site's other pages say of each page: whether it is an item, a wall, or in another language."""

from pathlib import Path

import pytest

from emodels_pipeline.crawling.targets import mark_page
from emodels_pipeline.document import LabelledPage, Page
from emodels_pipeline.wrappers import learn
from tests.crawling.shop import changes, crawl, items, settings_for
from tests.crawling.store import Store
from tests.mockserver import Reply

pytestmark = pytest.mark.usefixtures("one_spider")

PRODUCT = {"page_type": "product"}
PAYWALL = """<div class=plans><h1>Club membership</h1><p>Price: <b class=price>$4.99</b></p><p>SKU: CLUB-1</p>
    <button>Add to cart</button></div>"""


@pytest.fixture
def store():
    with Store() as opened:
        yield opened


def product_urls(store):
    return {store.url(store.path(number)) for number in store.articles}


@pytest.mark.parametrize("reader", [PRODUCT, {"fields": ["name", "price:price"]}], ids=["page type", "fields"])
def test_only_the_items_template_gives_rows_though_home_lists_and_reviews_give_values(store, reader):
    report = crawl(store, **reader)
    assert items().keys() == product_urls(store)
    assert (report.failed, report.complete, report.warnings) == (0, True, [])


def test_a_page_of_the_items_template_gives_a_row_however_little_it_shows(store):
    store.routes["/p/3"] = store.product(3).replace("$13.50", "").replace("Add to cart", "").replace("SKU", "Box")
    crawl(store, **PRODUCT)
    assert items().keys() == product_urls(store)


def test_archives_that_show_one_whole_post_are_no_articles(store):
    def post(number, heading):
        text = f"<p>{store.articles[number].text * 3}</p>" * 3
        return f"<article>{heading}<p class=byline>By Ann Ray, <time>{number + 1} May 2024</time></p>{text}</article>"

    for number, article in store.articles.items():
        link = f'<h2><a href="/p/{number}">{article.name}</a></h2>'
        day = f'<nav class=days><a href="/2024/05/{number + 1}/">That day</a></nav>'
        store.routes[f"/p/{number}"] = store.frame(article.name, post(number, f"<h1>{article.name}</h1>") + day)
        archive = f"<div class=archive><h1>Day: {number + 1} May 2024</h1>{post(number, link)}</div>"
        store.routes[f"/2024/05/{number + 1}/"] = store.frame(f"{number + 1} May 2024", archive)
    crawl(store, page_type="article")
    assert store.paths("/2024/")
    assert items().keys() == product_urls(store)


@pytest.mark.parametrize("wall", ["bare", "framed", "with a fee", "by redirect"])
@pytest.mark.parametrize("walled", [range(4, 5), range(4, 12)], ids=["one page", "most pages"])
def test_a_wall_is_a_failed_page_and_changes_nothing(store, wall, walled):
    sign_in = "<div class=gate><h1>Bitte anmelden</h1><form><input type=password></form></div>"
    store.routes["/gate"] = store.frame("Anmelden", sign_in)
    reply = {
        "bare": sign_in,
        "framed": store.routes["/gate"],
        "with a fee": store.frame("Join", PAYWALL),
        "by redirect": Reply(status=302, headers={"Location": "/gate"}),
    }[wall]
    walls, open_routes = {store.path(number): reply for number in walled}, dict(store.routes)

    store.routes = open_routes | walls
    first = crawl(store, **PRODUCT)
    assert (first.items, first.failed, first.complete) == (12 - len(walled), len(walled), False)
    store.routes = open_routes
    assert changes(crawl(store, **PRODUCT)) == set()
    rows = items()
    store.routes = open_routes | walls
    third = crawl(store, **PRODUCT)
    assert (changes(third), third.failed, third.complete, items()) == (set(), len(walled), False, rows)


def test_a_lists_page_that_is_down_keeps_its_rows():
    with Store(24) as store:
        down = store.frame("Back soon", "<section><h2>Back soon</h2><p>We are painting the shelves.</p></section>")
        assert crawl(store, "/all", scope="category", records=True).items == 24
        store.routes["/all?page=3"] = down
        report = crawl(store, "/all", scope="category", records=True)
    assert (changes(report), report.failed, report.complete, len(items())) == (set(), 1, False, 24)


def test_a_product_that_leads_to_the_list_or_says_in_the_frame_that_it_is_gone_is_removed(store):
    crawl(store, **PRODUCT)
    store.routes["/p/1"] = Reply(status=301, headers={"Location": "/all"})
    store.routes["/p/2"] = store.frame("Sorry", "<div class=sorry><p>That product could not be found.</p></div>")
    report = crawl(store, **PRODUCT)
    assert (changes(report), report.failed) == ({("1", "removed"), ("2", "removed")}, 0)


def test_a_new_currency_a_former_price_and_a_variants_price_are_changes(store):
    store.articles[2].sizes = {"Small": "1.00", "Large": "2.00"}
    crawl(store, **PRODUCT)
    store.routes["/p/0"] = store.product(0).replace("$", "£")
    store.articles[1].was, store.articles[1].price = "11.50", "9.00"
    store.articles[2].sizes["Large"] = "3.00"
    changed = {(change[0], change[2]) for change in changes(crawl(store, **PRODUCT))}
    assert changed == {("0", "currency"), ("1", "price"), ("1", "regularPrice"), ("2", "variants")}


def test_what_every_page_shares_is_not_the_products(store):
    store.head = '<meta property="og:image" content="/share.jpg"><meta name=description content="Good things, cheap.">'
    store.articles[0].text = ""
    crawl(store, **PRODUCT)
    assert "description" not in items()[store.url("/p/0")]
    assert items()[store.url("/p/1")]["description"] == store.articles[1].text
    assert not any("mainImage" in item or "images" in item for item in items().values())


def test_a_person_can_say_which_template_shows_items_and_take_it_back(store):
    report, settings = crawl(store, **PRODUCT), settings_for(store, **PRODUCT)
    assert [(summary.pages, summary.is_item) for summary in report.templates[:1]] == [(12, True)]
    (about,) = (url for summary in report.templates for url in summary.examples if url.endswith("/about"))

    assert mark_page("shop", settings, about, True).items == 13
    assert mark_page("shop", settings, store.url("/p/3"), False).items < 12
    assert about in items()
    assert product_urls(store).isdisjoint(items())
    mark_page("shop", settings, store.url("/p/3"), None)
    assert changes(crawl(store, **PRODUCT)) == set()
    assert items().keys() >= product_urls(store) | {about}


@pytest.mark.parametrize(("asked", "prefix"), [({}, "/en"), ({"language": "de"}, "/de")])
def test_a_crawl_keeps_to_one_language(asked, prefix):
    with Store(6, "/en") as store:
        others = {code: Store(6, f"/{code}", code) for code in ("ar", "de")}
        paths = [shop.path(number) for shop in (*others.values(), store) for number in range(6)]
        entries = "".join(f"<url><loc>{store.url(path)}</loc></url>" for path in paths)
        store.routes["/sitemap.xml"] = f"<urlset>{entries}</urlset>"
        store.routes["/"] = Reply(status=302, headers={"Location": "/en/"})
        store.routes["*"] = lambda request: others.get(request.path[1:3], store).page(request)
        crawl(store, **PRODUCT, **asked)
    assert items().keys() == {store.url(f"{prefix}/p/{number}") for number in range(6)}
    assert store.paths("/ar/") == []


def test_links_that_change_what_later_pages_show_are_not_followed(store):
    links = ["?currency=EUR", "/?lang=de", "?action=notify&id=1", "/currency/switch/EUR"]
    store.routes["/all"] = store.listing(1) + "".join(f'<a href="{link}">Go</a>' for link in links)
    crawl(store, **PRODUCT)
    assert store.paths("EUR") == store.paths("lang") == store.paths("notify") == []


@pytest.mark.parametrize(
    "start",
    [
        '<frameset><frame src="/all"></frameset>',
        """<script>location = "/all"</script><noscript><meta http-equiv=refresh content="0;URL='/all'"></noscript>""",
    ],
)
def test_a_frame_or_a_refresh_leads_into_the_site(store, start):
    store.routes["/"] = start
    assert crawl(store, **PRODUCT).items == 12


def test_a_start_page_that_forbids_following_is_named_as_the_cause(store):
    store.head = '<meta name="robots" content="nofollow">'
    assert "did not see the whole site: the start page is marked nofollow" in str(crawl(store, **PRODUCT))


def test_each_url_of_a_watched_list_is_held_to_its_item(store):
    Path("urls.txt").write_text("\n".join(sorted(product_urls(store))[:2]))
    assert crawl(store, urls="urls.txt", **PRODUCT).items == 2
    store.routes["/p/0"] = store.frame("Join", PAYWALL)
    report = crawl(store, urls="urls.txt", **PRODUCT)
    assert (changes(report), report.failed, len(items())) == (set(), 1, 2)


def test_lists_that_a_products_wrapper_half_reads_are_no_drift(store):
    examples = [
        LabelledPage(Page.from_html(store.product(n)), {"name": one.name, "price": one.price, "sku": one.facts["SKU"]})
        for n, one in store.articles.items()
    ]
    learn(examples[:3]).save("shop.json")
    report = crawl(store)
    assert (items().keys(), report.drifts) == (product_urls(store), [])


def test_a_review_page_under_another_name_is_neither_an_item_nor_a_wall(store):
    store.routes["/p/3/reviews"] = store.reviews(3).replace("</h1>", " [K-103]</h1><table><tr><th>Stars<td>5</table>")
    report = crawl(store, **PRODUCT)
    assert (items().keys(), report.failed) == (product_urls(store), 0)
