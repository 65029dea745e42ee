import pytest

from tests.mockserver import MockServer
from tests.server.serving import MUG, serving


@pytest.fixture(scope="session")
def api():
    with serving() as server:
        yield server


@pytest.fixture
def site():
    with MockServer({"/mug": MUG}) as server:
        yield server


@pytest.fixture(autouse=True)
def no_key_in_the_environment(monkeypatch):
    for name in ("SCRAPINGHUB_AUTOEXTRACT_KEY", "ZYTE_AUTOEXTRACT_KEY", "EMODELS_API_KEY"):
        monkeypatch.delenv(name, raising=False)
