"""The Zyte API's protocol, through the real `zyte-api` client where it can tell."""

import base64
import gzip
import json
import re
import shutil

import attrs
import pytest
import requests
import zyte_common_items
from zyte_api import RequestError, ZyteAPI

from emodels_pipeline.apps.server.zyte.items import KINDS
from tests.mockserver import Reply
from tests.page_types.test_article_and_job import ARTICLE
from tests.server.serving import KEY, MUG, closed_port, serving
from tests.server.shop import framed, shop

SHELL = f"<div id=app></div><script>app.innerHTML = {json.dumps(MUG)}</script>"
SHIRT = {
    "@type": "ProductGroup",
    "name": "Linen shirt",
    "brand": {"name": "Flax & Co"},
    "hasVariant": [
        {
            "@type": "Product",
            "sku": f"SHIRT-{size}",
            "size": size,
            "gtin13": gtin,
            "offers": {"price": price, "priceCurrency": "CAD", "availability": f"https://schema.org/{stock}"},
        }
        for size, gtin, price, stock in (
            ("S", "4006381333931", "40.00", "InStock"),
            ("L", "9501101530003", "44.00", "OutOfStock"),
        )
    ],
}


def client(api, key=KEY):
    return ZyteAPI(api_key=key, api_url=f"{api.url}/v1/")


def unknown_fields(value):
    if isinstance(value, list):
        return [name for part in value for name in unknown_fields(part)]
    if not attrs.has(type(value)):
        return []
    parts = [getattr(value, field.name) for field in attrs.fields(type(value))]
    return [*getattr(value, "_unknown_fields_dict", ()), *unknown_fields(parts)]


def item(api, kind, url, html=None):
    """Return the item, which zyte-common-items must load whole."""
    options = {f"{kind}Options": {"extractFrom": "userHtml", "userHtml": html}} if html else {}
    found = client(api).get({"url": url, kind: True, **options})[kind]
    assert unknown_fields(getattr(zyte_common_items, kind[0].upper() + kind[1:]).from_dict(found)) == []
    assert re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ", found["metadata"]["dateDownloaded"])
    return found


def names(links):
    return [link["name"] for link in links]


@pytest.fixture(scope="module")
def store():
    with shop() as server:
        yield server


def test_a_product_has_its_iso_currency_and_its_variants(api, site):
    markup = f'<script type="application/ld+json">{json.dumps(SHIRT)}</script>'
    html = f"{markup}<h1>Linen shirt</h1><p class=price><del>$50.00</del> $40.00</p><button>Add to cart</button>"
    shirt = item(api, "product", site.url("/shirt"), html)
    expected = {"name": "Linen shirt", "price": "40.00", "regularPrice": "50.00", "currency": "CAD", "currencyRaw": "$"}
    assert expected.items() <= shirt.items()
    assert (shirt["brand"], shirt["availability"]) == ({"name": "Flax & Co"}, "InStock")
    assert shirt["metadata"]["probability"] > 0.5
    large = {"sku": "SHIRT-L", "size": "L", "price": "44.00", "currency": "CAD", "availability": "OutOfStock"}
    assert large.items() <= shirt["variants"][1].items()
    assert shirt["variants"][1]["gtin"] == [{"type": "gtin13", "value": "9501101530003"}]
    assert not site.requests


def test_a_product_list(api, store):
    mugs = item(api, "productList", store.url("/kitchen/mugs"))
    assert (mugs["categoryName"], mugs["pageNumber"], len(mugs["products"])) == ("Mugs", 1, 6)
    first = {"url": store.url("/item/mugs-0"), "name": "Alder mug set", "price": "4.50", "currency": "GBP"}
    assert first.items() <= mugs["products"][0].items()
    assert mugs["paginationNext"]["url"] == store.url("/kitchen/mugs?page=2")


def test_navigation_leads_down_to_subcategories_and_on_to_the_last_product(api, store):
    home, kitchen, first, last = (
        item(api, "productNavigation", store.url(path))
        for path in ("/", "/kitchen", "/kitchen/plates", "/kitchen/plates?page=2")
    )
    assert [names(page["subCategories"]) for page in (home, kitchen)] == [["Kitchen", "Garden"], ["Mugs", "Plates"]]
    assert (len(first["items"]), first["nextPage"]["url"]) == (6, last["url"])
    assert (names(last["items"]), last["pageNumber"]) == (["Gorse plate set"], 2)
    assert not {"items"} & {*home, *kitchen}
    assert not {"subCategories", "nextPage"} & last.keys()


def test_an_article_and_a_pages_content(api, site):
    site.routes["/gate"] = ARTICLE
    article = item(api, "article", site.url("/gate"))
    assert (article["headline"], article["datePublished"][:10]) == ("Flood gate passes its first test", "2025-03-04")
    assert names(article["authors"])
    text = "<p>We have sold pots, pans and spades from the same corner since 1987, and we still wrap them in paper.</p>"
    about = item(
        api, "pageContent", site.url("/about"), framed("About us", f"<div>{text}{text.replace('We', 'They')}</div>")
    )
    assert (about["title"], about["headline"]) == ("About us | Corner Shop", "About us")
    assert "pots, pans and spades" in about["itemMain"]
    assert about["itemMainXPath"].startswith("/html/body/main")
    assert names(about["navigationHeader"]) == ["Home", "Kitchen", "Garden", "Cart"]
    assert names(about["navigationFooter"]) == ["About us", "Terms"]


@pytest.mark.parametrize(
    ("pay", "values"),
    [("£40,000 a year", {"valueMax": "40000"}), ("£80-100k", {"valueMin": "80000", "valueMax": "100000"})],
)
def test_a_job_posting(api, site, pay, values):
    html = framed(
        "Head gardener",
        f"<p>Company: Kew Nurseries</p><p>Location: Leeds</p><p>Salary: {pay}</p><a href=/go>Apply now</a>",
    )
    job = item(api, "jobPosting", site.url("/jobs/1"), html)
    assert job["jobTitle"] == "Head gardener"
    assert job["baseSalary"] == {"raw": pay, **values, "currency": "GBP", "currencyRaw": "£"}


TOPICS = ["Pruning roses", "Sowing beans", "Storing apples", "Mending fences", "Keeping hens", "Digging a pond"]


@pytest.mark.parametrize(
    ("kind", "key", "name"),
    [
        ("articleList", "articles", "headline"),
        ("articleNavigation", "items", "name"),
        ("jobPostingNavigation", "items", "name"),
    ],
)
def test_lists_of_articles_and_jobs(api, site, kind, key, name):
    rows = "".join(
        f'<article class="post"><h2><a href="/2025/{day}">{topic} in a small garden</a></h2>'
        f"<time>{day} March 2025</time><p>All that we know of {topic.lower()}, in twenty years.</p></article>"
        for day, topic in enumerate(TOPICS, 11)
    )
    found = item(
        api, kind, site.url("/news"), framed("News", f'<div>{rows}</div><a rel=next href="/news?page=2">Next</a>')
    )
    assert [row[name] for row in found[key]] == [f"{topic} in a small garden" for topic in TOPICS]
    assert found[key][0]["url"] == site.url("/2025/11")
    assert kind == "articleList" or found["nextPage"]["url"] == site.url("/news?page=2")


def test_a_forum_thread_in_both_protocols(api, site):
    texts = [f"{topic} took me all of last weekend, and I am still not sure that I did it right." for topic in TOPICS]
    posts = "".join(
        f'<div class="post"><a class="username" href="/user/{day}">digger{day}</a><time>{day} March 2025</time>'
        f'<div class="post-content">{text}</div></div>'
        for day, text in enumerate(texts, 11)
    )
    thread = item(api, "forumThread", site.url("/threads/7"), framed("Weekend jobs", f"<div>{posts}</div>"))
    assert (thread["topic"], [post["text"] for post in thread["posts"]]) == ({"name": "Weekend jobs"}, texts)
    assert thread["posts"][0]["datePublished"].startswith("2025-03-11")
    row = api.ask(
        site.url("/threads/7"), pageType="forumPosts", customHtml=framed("Weekend jobs", f"<div>{posts}</div>")
    )
    assert row["forumPosts"]["posts"][0]["author"] == "digger11"


def test_custom_attributes_are_typed_or_null(api, site):
    facts = (
        "<tr><th>Capacity<td>350 ml<tr><th>Material<td>Stoneware<tr><th>Width<td>8.5 cm<tr><th>Dishwasher safe<td>Yes"
    )
    site.routes["/mug"] = f"{MUG}<table>{facts}</table>"
    attributes = {
        "capacity": {"type": "integer", "description": "in millilitres"},
        "material": {"type": "string", "enum": ["glass", "stoneware"]},
        "size": {"type": "object", "properties": {"width": {"type": "number"}}},
        "dishwasher_safe": {"type": "boolean"},
        "voltage": {"type": "number"},
    }
    reply = client(api).get({"url": site.url("/mug"), "product": True, "customAttributes": attributes})
    values = {
        "capacity": 350,
        "material": "stoneware",
        "size": {"width": 8.5},
        "dishwasher_safe": True,
        "voltage": None,
    }
    assert reply["customAttributes"] == {"values": values, "metadata": {}}


@pytest.mark.parametrize("kind", KINDS)
def test_a_sites_error_is_a_reply_with_an_empty_item(api, site, kind):
    found = item(api, kind, site.url("/gone"))
    assert found.keys() == {"url", "metadata"}
    assert not found["metadata"].get("probability")


def test_an_ordinary_request_is_relayed(api, site):
    site.routes["/form"] = Reply(gzip.compress(b"\xff thanks"), 201, {"Content-Encoding": "gzip", "X-Order": "7"})
    request = {"url": site.url("/form"), "httpResponseBody": True, "httpResponseHeaders": True, "echoData": {"a": [1]}}
    headers = [
        {"name": "X-Team", "value": "blue"},
        {"name": "user-agent", "value": "mine"},
        {"name": "Content-Length", "value": "1"},
    ]
    sent = {"httpRequestMethod": "PUT", "httpRequestBody": base64.b64encode(b"\x00\x01").decode(), "jobId": "1/2/3"}
    reply = client(api).get(request | sent | {"customHttpRequestHeaders": headers, "device": "desktop", "actions": []})
    assert (reply["statusCode"], base64.b64decode(reply["httpResponseBody"])) == (201, b"\xff thanks")
    assert {"name": "X-Order", "value": "7"} in reply["httpResponseHeaders"]
    assert (reply["echoData"], reply["jobId"]) == ({"a": [1]}, "1/2/3")
    (asked,) = site.requests
    assert (asked.method, asked.body, asked.headers["X-Team"]) == ("PUT", b"\x00\x01", "blue")
    assert asked.headers.get_all("User-Agent") == ["mine"]


def test_redirects_are_followed_unless_declined_and_a_sites_429_is_not_ours(api, site):
    site.routes |= {"/old": Reply(status=303, headers={"Location": "/busy"}), "/busy": Reply(status=429)}
    request = {"url": site.url("/old"), "httpResponseBody": True, "httpRequestMethod": "POST", "httpRequestText": "é"}
    followed, declined = (client(api).get(request | {"followRedirect": follow}) for follow in (True, False))
    assert (followed["url"], followed["statusCode"], declined["statusCode"]) == (site.url("/busy"), 429, 303)
    assert [(asked.method, asked.body) for asked in site.requests[:2]] == [("POST", "é".encode()), ("GET", b"")]


@pytest.mark.parametrize(
    ("fields", "status", "cause"),
    [
        ({"geolocation": "DE"}, 422, "does not support geolocation"),
        ({"actions": [{"action": "click"}]}, 422, "does not support actions"),
        ({"experimental": {"responseCookies": True}}, 422, "Cookie header"),
        ({"device": "mobile"}, 422, "User-Agent"),
        ({"serp": True, "product": False}, 422, "does not support serp"),
        ({"browserHtml": True}, 422, "--render auto"),
        ({"productOptions": {"extractFrom": "browserHtml"}}, 422, "--render auto"),
        ({"screenshot": True, "httpResponseBody": True}, 422, "is for plain HTTP"),
        ({"article": True}, 422, "one type of item"),
        ({"product": False}, 422, "Nothing is asked for"),
        ({"extractFrom": "userHtml"}, 422, "go together"),
        ({"customAttributes": {"a": {"type": "object"}}}, 422, "needs properties"),
        ({"customAttributes": {"a": {"type": "colour"}}}, 400, "customAttributes.a.type"),
        ({"produkt": True}, 400, "produkt"),
        ({"productOptions": {"model": "2024-02-01"}}, 400, "productOptions.model"),
        ({"customHttpRequestHeaders": [{"name": "A", "value": "b\r\nC: d"}]}, 400, "customHttpRequestHeaders.0.value"),
        ({"httpRequestText": "\ud83d"}, 400, "httpRequestText"),
        ({"url": "ftp://127.0.0.1/"}, 400, "http://"),
    ],
)
def test_what_cannot_be_done_is_refused_by_name_and_not_retried(api, site, fields, status, cause):
    with pytest.raises(RequestError) as raised:
        client(api).get({"url": site.url("/mug"), "product": True} | fields)
    assert raised.value.status == raised.value.parsed.data["status"] == status
    assert cause in raised.value.parsed.data["detail"]
    assert not site.requests


def test_failures_have_the_protocols_types(api, site):
    site.routes["/pdf"] = b"%PDF-1.7"
    with closed_port() as nowhere:
        replies = [
            api.post({"url": nowhere, "product": True}),
            api.post({"url": site.url("/pdf"), "product": True}),
            api.post({"url": site.url("/mug"), "product": True}, key="wrong"),
            requests.post(api.endpoint, "{", headers={"Content-Type": "application/json"}, auth=(KEY, ""), timeout=30),
        ]
    assert [(reply.status_code, reply.json()["type"]) for reply in replies] == [
        (520, "/download/temporary-error"),
        (422, "/request/unprocessable"),
        (401, "/auth/key-not-found"),
        (400, "/request/invalid-json"),
    ]
    assert {reply.headers["Content-Type"] for reply in replies} == {"application/problem+json"}


def test_without_a_key_nothing_is_relayed_for_another_machine(site):
    request = {"url": site.url("/mug"), "httpResponseBody": True}
    with serving(keys=()) as api:
        assert api.post(request, headers={"X-Forwarded-For": "192.0.2.1"}).status_code == 401
        assert not site.requests
        assert api.post(request).status_code == 200


def test_an_empty_shell_is_named(api, site):
    site.routes["/"] = SHELL
    assert "--render auto" in client(api).get({"url": site.url(), "product": True})["warning"]
    assert "--render auto" in api.ask(site.url())["detail"]


@pytest.mark.skipif(not shutil.which("chromium"), reason="Chromium is not installed")
def test_with_rendering_on(site):
    site.routes["*"] = SHELL
    with serving(render="auto") as api:
        assert api.ask(site.url("/p/1"))["product"]["sku"] == "MUG-7"
        assert item(api, "product", site.url("/p/2"))["price"] == "12.50"
        outputs = {"browserHtml": True, "screenshot": True, "requestHeaders": {"referer": site.url("/from")}}
        reply = client(api).get({"url": site.url("/shot"), "screenshotOptions": {"format": "png"}, **outputs})
    assert '<div id="app"><title>Blue mug' in reply["browserHtml"]
    assert base64.b64decode(reply["screenshot"]).startswith(b"\x89PNG")
    asked = [request for request in site.requests if "icon" not in request.path]
    assert [request.path for request in asked] == ["/p/1", "/p/1", "/p/2", "/shot"]
    assert asked[-1].headers["Referer"] == site.url("/from")
