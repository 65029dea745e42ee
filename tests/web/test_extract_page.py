import json

import pytest
import requests
from playwright.sync_api import expect

from tests.mockserver import MockServer, Reply, untrusted_tls
from tests.server.serving import KEY, MUG
from tests.web.browsing import HIGHLIGHTED, IN_VIEW, eventually, type_into

FILLER = "<nav>" + "<p><a href=/>A line of the menu</a></p>" * 80 + "</nav>"


@pytest.fixture
def page(browser, api):
    page, crashes, requested = browser.new_page(permissions=["clipboard-read", "clipboard-write"]), [], []
    page.on("pageerror", crashes.append)
    page.on("request", lambda request: requested.append(request.url))
    page.goto(api.url)
    type_into(page.get_by_label("API key"), KEY)
    page.get_by_label("Page type").select_option("product")
    yield page
    page.close()
    assert not crashes
    assert all(url.startswith(api.url) for url in requested)


def extract(page, field, text):
    page.get_by_label("The page at a URL" if field == "#url" else "The pasted HTML").check()
    if field == "#html":
        page.locator(field).press("Control+a")
        page.keyboard.insert_text(text)
    else:
        type_into(page.locator(field), text)
    page.get_by_role("button", name="Extract").click()
    # The first page of a type starts a worker and loads its model, which is slow on a busy machine.
    expect(page.get_by_role("button", name="Extract")).to_be_enabled(timeout=300_000)


def value(page, name):
    return page.locator("tr", has=page.get_by_role("button", name=name, exact=True)).locator("td")


@pytest.mark.parametrize("width", [1280, 390])
def test_values_are_highlighted_whole_and_the_first_is_in_view(page, site, width):
    page.set_viewport_size({"width": width, "height": 800})
    site.routes["/mug"] = MUG.replace("<h1>Blue", f"{FILLER}<p>😀😀 Welcome</p><h1>Bl&shy;ue") + FILLER
    extract(page, "#url", site.url("/mug"))
    eventually(page, lambda: page.evaluate(IN_VIEW), "Bl\xadue mug")
    assert {"12.50", "MUG-7", "In stock"} <= {text.lstrip("$") for text in page.evaluate(HIGHLIGHTED)}
    assert value(page, "sku").bounding_box()["width"] > 300
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    page.get_by_role("button", name="sku").click()
    eventually(page, lambda: page.evaluate(IN_VIEW), "MUG-7")


def test_a_text_with_soft_hyphens_is_marked_whole(page):
    first, last = (
        f"The flood gate passed its {nth} test on Mon\xadday, when the river rose a metre." for nth in ("first", "last")
    )
    middle = "The engineers who built it stood on the bank all night, and went home at dawn with dry feet."
    page.get_by_label("Page type").select_option("article")
    extract(page, "#html", f"<h1>The gate holds</h1><article><p>{first}</p><p>{middle}</p><p>{last}</p></article>")
    eventually(page, lambda: any(first in text and last in text for text in page.evaluate(HIGHLIGHTED)), True)


def test_the_json_is_one_key_away(page, site):
    extract(page, "#url", site.url("/mug"))
    expect(page.get_by_role("button", name="Copy JSON")).to_be_focused()
    page.keyboard.press("Enter")
    expect(page.get_by_role("button", name="Copied")).to_be_visible()
    with page.expect_download() as download:
        page.get_by_role("button", name="Download JSON").click()
    item = json.loads(download.value.path().read_text())
    assert item == json.loads(page.evaluate("navigator.clipboard.readText()"))
    assert item["sku"] == "MUG-7"


def test_pasted_html_stays_text_and_gives_way_to_a_url_typed_later(page, site):
    extract(page, "#html", "<h1>&lt;img src=x onerror=alert(1)&gt; mug</h1><img src=/a.jpg><p class=price>$3</p>")
    expect(value(page, "name")).to_have_text("<img src=x onerror=alert(1)> mug")
    assert page.locator("img").count() == 0
    assert "invalid" not in page.locator("#json").text_content()
    extract(page, "#url", site.url("/mug"))
    expect(value(page, "name")).to_have_text("Blue mug")


def test_one_pages_html_is_never_read_under_anothers_url(page, site):
    def item():
        return json.loads(page.locator("#json").text_content())

    extract(page, "#url", site.url("/mug"))
    extract(page, "#html", MUG.replace("Blue", "Red"))
    assert (item()["name"], item().get("url")) == ("Red mug", None)
    extract(page, "#html-url", "shop.example/red")
    assert (item()["name"], item()["url"]) == ("Red mug", "https://shop.example/red")
    extract(page, "#html", MUG.replace("Blue", "Green"))
    assert (item()["name"], item().get("url")) == ("Green mug", None)
    page.goto("about:blank")
    page.go_back()
    type_into(page.get_by_label("API key"), KEY)
    page.get_by_label("Page type").select_option("product")
    extract(page, "#url", site.url("/mug").removeprefix("http://"))
    assert (item()["name"], item()["url"]) == ("Blue mug", site.url("/mug"))


def test_messages_say_what_happened_and_what_to_do(page, site):
    status = page.get_by_role("status")
    site.routes["/about"] = "<h1>About us</h1><p>We are a family business.</p>"
    site.routes |= {f"/{status}": Reply(status=status) for status in (400, 451)}
    site.routes |= {"/json": Reply('{"name": "Mug"}', headers={"Content-Type": "application/json"}), "/empty": ""}
    with MockServer(tls=untrusted_tls()) as untrusted:
        for url, message in (
            (site.url("/gone"), "HTTP status 404. The site has no page at this address. Check the URL."),
            (site.url("/400"), "does not understand this address"),
            (site.url("/451"), "for legal reasons"),
            (site.url("/json"), "This is JSON, and not a web page."),
            (site.url("/empty"), "This is an empty reply, and not a web page."),
            ("ftp://127.0.0.1/", "A URL starts with http:// or https://."),
            (untrusted.url(), "the certificate is not valid"),
            (site.url("/about"), "If it lists several, choose productList."),
        ):
            extract(page, "#url", url)
            expect(status).to_contain_text(message)
    page.get_by_label("API key").fill("ключ")
    extract(page, "#url", site.url("/mug"))
    expect(status).to_contain_text("That is not this server's API key")
    page.get_by_label("API key").fill(KEY)
    expect(status).to_be_empty()


def test_a_damaged_champion_is_named_and_the_built_in_types_stay(page, repository):
    (repository / "models/shop").mkdir(parents=True)
    (repository / "models/shop/champion.json").write_text("{")
    page.reload()
    type_into(page.get_by_label("API key"), KEY)
    expect(page.get_by_role("status")).to_contain_text("The repository's models/shop/champion.json is damaged")
    page.get_by_label("Page type").select_option("productList")


@pytest.mark.parametrize("path", ["api/overview", "api/targets/shop/items", "static/%2e%2e/review.py", "emodels.toml"])
def test_the_server_has_none_of_the_review_routes(api, path):
    assert requests.get(f"{api.url}/{path}", auth=(KEY, "")).status_code == 404
