import json

import pytest

from emodels_pipeline.config.settings import AlertSettings
from emodels_pipeline.crawling.monitoring.alerts import target_alerts
from emodels_pipeline.crawling.monitoring.webhook import deliver
from emodels_pipeline.store.extracted import Extraction, next_table
from tests.mockserver import MockServer

MUG = "https://shop.example/mug"


def alerts_on(*changes, **settings):
    """Store a crawl with changes, each a URL and either its fields' two values, or `added` or `removed`."""
    with next_table("shop") as table:
        time = table.time
        for url, change in changes:
            table.report(url, *([change] if isinstance(change, str) else ["changed", change]))
        counts = dict.fromkeys(("pages", "items", "by_wrapper", "failed", "unrepaired"), 0) | table.counts
        crawl = Extraction(target="shop", model=None, model_version=None, time=time, repair=False, drifts=[], **counts)
        table.describe(crawl)
    return list(target_alerts(crawl, None, AlertSettings(**settings)))


@pytest.mark.parametrize(
    ("name", "live"),
    [
        ("Tray (@channel)", "@channel"),
        ("Tray,@everyone", "@everyone"),
        ("<@123> <!here>", "<"),
        ("[pay](http://x.example)", "]("),
        ("[pay](http://x.example)", "http://x"),
        ("Pay at www.x.example", "x.example"),
    ],
)
def test_a_pages_text_is_inert_in_chat(name, live):
    (alert,) = alerts_on((MUG, {"name": ("Tray", name)}))
    assert live not in alert.text
    assert alert.text.replace("\u200b", "").replace("&lt;", "<").endswith(f"{MUG}: name went from Tray to {name}")


def test_an_items_address_is_a_link_and_no_more():
    (alert,) = alerts_on((f"{MUG}/@all?a=[pay](http://x.example)&b=%20", "added"))
    assert alert.text.endswith(f"{MUG}/%40all?a=%5Bpay%5D%28http://x.example%29&b=%20: added")


@pytest.mark.parametrize(
    ("field", "before", "after", "min_change", "is_told"),
    [
        ("price", "100", "104.99", "5%", False),
        ("price", "100", "95.00", "5 %", True),
        ("price", "$1,000.00", "$999.00", "5%", False),
        ("price", "19,99 €", "19,49 €", 0.5, True),
        ("price", "19,99 €", "19,50 €", 0.5, False),
        ("price", "1.999", "2.001", 0.5, False),
        ("price", "$100", "£100", "5%", True),
        ("price", "100", None, "5%", True),
        ("price", "0", "0.01", "5%", True),
        ("rating", 4.5, 4.4, "5%", False),
        ("gtin", "4006381333931", "4006381333948", "5%", True),
        ("availability", "InStock", "OutOfStock", "5%", True),
    ],
)
def test_only_a_change_of_an_amount_can_be_too_small(field, before, after, min_change, is_told):
    assert bool(alerts_on((MUG, {field: (before, after)}), min_change=min_change)) == is_told


def test_an_alert_counts_and_lists_only_the_wanted_fields():
    (alert,) = alerts_on(
        (f"{MUG}/1", {"name": ("A", "B")}),
        (f"{MUG}/2", {"name": ("A", "B"), "price": ("4", "5")}),
        (f"{MUG}/3", "removed"),
        fields=["Price"],
    )
    assert alert.text.splitlines() == [
        "shop: 1 item changed, 1 item removed.",
        f"{MUG}/2: price went from 4 to 5",
        f"{MUG}/3: removed",
    ]
    assert alerts_on((MUG, {"name": ("A", "B")}), fields="price") == []


@pytest.mark.parametrize("min_change", ["-5%", "five", "1,000", ""])
def test_a_wrong_min_change_is_refused(min_change):
    with pytest.raises(ValueError, match="give a percentage or an amount"):
        AlertSettings(min_change=min_change)


def test_discord_gets_content_that_it_accepts():
    (alert,) = alerts_on(*((f"{MUG}/{number}", {"name": ("a" * 200, "b" * 200)}) for number in range(12)))
    alert.save()
    with MockServer({"*": "ok"}) as hook:
        deliver(hook.url())
    message = json.loads(hook.requests[0].body)
    assert len(message["content"]) <= 2000 < len(message["text"])
    assert message["content"].startswith("shop: 12 items changed.")
    assert message["allowed_mentions"] == {"parse": []}
