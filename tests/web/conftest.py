import pytest

from tests.crawling.conftest import one_spider, running_spider  # noqa: F401 (they are fixtures)
from tests.server.conftest import api, site  # noqa: F401
from tests.web.browsing import chromium


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser
