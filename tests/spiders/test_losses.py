from collections import Counter

import pytest

from emodels_pipeline.spiders.losses import failed_pages


@pytest.mark.parametrize(
    ("causes", "responses", "failed"),
    [
        ({"HTTP status 404": 1}, 3, 0),
        ({"HTTP status 404": 8, "HTTP status 403": 2}, 100, 0),
        ({"HTTP status 403": 9}, 10, 9),
        ({"HTTP status 404": 1, "HTTP status 429": 1, "DownloadTimeoutError": 1}, 100, 2),
    ],
)
def test_only_a_few_dead_links_are_no_failure(causes, responses, failed):
    assert failed_pages(Counter(causes), responses) == failed
