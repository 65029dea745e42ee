from datetime import UTC, datetime, timedelta

import pytest

from emodels_pipeline.crawling.freshness import Freshness, Validators

NOW = datetime(2030, 6, 10, tzinfo=UTC)
YESTERDAY = NOW - timedelta(days=1)


@pytest.mark.parametrize(
    ("old", "trust", "validator"),
    [
        (Validators(YESTERDAY, lastmod="2030-01-01"), {"lastmod": True}, "lastmod"),
        (Validators(YESTERDAY, lastmod="2030-01-01"), {}, None),
        (Validators(YESTERDAY, lastmod="2030-06-09"), {"lastmod": True}, None),
        (Validators(YESTERDAY, lastmod="soon"), {"lastmod": True}, None),
        (Validators(YESTERDAY, etag='"own"'), {}, "ETag"),
        (Validators(YESTERDAY, etag='"shared"'), {}, None),
        (Validators(NOW - timedelta(days=8), etag='"own"'), {}, None),
        (Validators(YESTERDAY, last_modified="Tue, 01 Jan 2030 00:00:00 GMT"), {}, "Last-Modified"),
        (Validators(YESTERDAY, last_modified="Sun, 09 Jun 2030 00:00:00 GMT"), {}, None),
    ],
)
def test_a_validator_is_relied_on_only_where_it_can_be_and_the_first_page_checks_it(old, trust, validator):
    freshness = Freshness(trust, ['"shared"'], NOW)
    assert [freshness.choose(old, old.lastmod) for _ in range(2)] == [None, validator]
