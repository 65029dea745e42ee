import pytest

from tests.faults.trials import COMMANDS, assert_clear
from tests.faults.victims import run, succeed
from tests.formats.releases import restore

pytestmark = pytest.mark.usefixtures("mounts")


@pytest.mark.parametrize(
    ("work", "seed"), [("import", 0), ("import", 2), ("crawl", 0), ("dataset", 0), ("promotion", 1)]
)
def test_a_disk_that_fills_up_is_named_and_loses_nothing(story, work, seed):
    assert story.trial(work, "full", seed)


@pytest.mark.parametrize("arguments", [*COMMANDS.values(), ("forget", "shop")], ids=" {0[0]}".format)
def test_a_read_only_repository_is_named(story, arguments):
    assert_clear(run(story.rewind(), *arguments, fault="read-only"), "read-only", str(story.home / "repository"))


@pytest.mark.parametrize(("release", "status", "text"), [("0.1.0", 1, "Make it writable"), ("0.2.0", 0, "shop")])
def test_a_read_only_repository_opens_unless_it_must_be_migrated(tmp_path, release, status, text):
    restore(release)
    outcome = run(tmp_path, "query", "SELECT DISTINCT item_class FROM records", fault="read-only")
    assert (outcome.status, text in outcome.output) == (status, True), outcome.output


def test_a_read_only_repository_can_be_read(story):
    home = story.rewind()
    assert "18" in succeed(home, "query", "SELECT count(*) FROM records", fault="read-only").output
    succeed(home, "extract", "first.jsonl", "--model", "shop", "--workers", 1, "-o", "items.jsonl", fault="read-only")
    assert len((home / "items.jsonl").read_text().splitlines()) == 8
