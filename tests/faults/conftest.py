import pytest

from tests.faults.trials import told
from tests.faults.upgrades import Upgrade
from tests.faults.victims import can_mount


@pytest.fixture(scope="session")
def story(tmp_path_factory):
    with told(tmp_path_factory.mktemp("story")) as story:
        yield story


@pytest.fixture(scope="session")
def upgrade(tmp_path_factory):
    return Upgrade(tmp_path_factory.mktemp("upgrade"))


@pytest.fixture(scope="session")
def mounts():
    if not can_mount():
        pytest.skip("A full or a read-only disk needs Linux and the right to mount.")
