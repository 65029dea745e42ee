from datetime import UTC, datetime, timedelta
from email.utils import format_datetime

import pytest

from emodels_pipeline.crawling.visits import Freshness, differs_only_in_tokens
from emodels_pipeline.store.target_pages import Visit

NOW = datetime.now(UTC)
YESTERDAY = NOW - timedelta(days=1)


def visit(fetched_at, **validators):
    return Visit("http://a.test/", "http://a.test/", "a.test", "", "", fetched_at, item_url="/", **validators)


@pytest.mark.parametrize(
    ("old", "trust", "validator"),
    [
        (visit(YESTERDAY, lastmod="2020-01-01"), {"lastmod": True}, "lastmod"),
        (visit(YESTERDAY, lastmod="2020-01-01"), {}, None),
        (visit(YESTERDAY, lastmod=f"{YESTERDAY:%F}"), {"lastmod": True}, None),
        (visit(YESTERDAY, lastmod="soon"), {"lastmod": True}, None),
        (visit(YESTERDAY, etag='"own"'), {}, "ETag"),
        (visit(YESTERDAY, etag='"shared"'), {}, None),
        (visit(NOW - timedelta(days=8), etag='"own"'), {}, None),
        (visit(YESTERDAY, last_modified="Wed, 01 Jan 2020 00:00:00 GMT"), {}, "Last-Modified"),
        (visit(YESTERDAY, last_modified=format_datetime(YESTERDAY, usegmt=True)), {}, None),
    ],
)
def test_a_validator_is_relied_on_only_where_it_can_be_and_the_first_page_checks_it(old, trust, validator):
    freshness = Freshness(trust, ['"shared"'])
    assert [freshness.choose(old, old.lastmod) for _ in range(2)] == [None, validator]


RESULT = '{"gtin": "4006381333931"}'


@pytest.mark.parametrize(
    ("html", "old", "new", "expected"),
    [
        ("<input value={}>", "9f8e7d6c5b4a", "a1B2c3D4e5F6g7", True),
        ("<script>now = {}</script>", "1700000000", "1700086400", True),
        ("<!-- took {} s -->", "0.1", "0.25", True),
        ("<script>price = {}</script>", "1999", "2499", False),
        ("<p>{}</p>", "4006381333931", "4006381333948", False),
        ("<p class={}>", "in-stock-now", "out-of-stock", False),
        ("<!-- a -->{}", "1.50", "2.50", False),
        ("<p>{}", "a", "<s>a", False),
    ],
)
def test_only_a_token_that_is_no_value_may_differ(html, old, new, expected):
    assert differs_only_in_tokens(html.format(old).encode(), html.format(new).encode(), RESULT) is expected
