from tests.crawling.conftest import one_spider, running_spider  # noqa: F401 (they are fixtures)
