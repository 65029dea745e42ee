"""One project's story in a few commands, and trials that disturb one of them and compare what it leaves."""

import json
import random
import shutil
import signal
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import dagster as dg
import pytest

from emodels_pipeline.apps.prune import MLFLOW_DRAFT
from emodels_pipeline.assets.instance import UNFINISHED, open_instance
from emodels_pipeline.atomic import clear_scratch_below
from emodels_pipeline.config.settings import load_settings
from emodels_pipeline.extraction import stored_sites
from emodels_pipeline.models import registry
from emodels_pipeline.models.model import Model
from emodels_pipeline.spiders.demo import NEW_SHOP, REDESIGNED_SHOP, SHOPS
from emodels_pipeline.spiders.demo.server import serve_shops
from emodels_pipeline.store.batches import stored_batches
from emodels_pipeline.store.bodies import Bodies
from emodels_pipeline.store.corrections import all_logs
from emodels_pipeline.store.formats import open_parquet
from emodels_pipeline.store.item_files import ItemLine, landed_files, read_item_file
from emodels_pipeline.wrappers import load
from tests.assets.projects import write_shops
from tests.faults.victims import SENSORS, Moment, run, succeed
from tests.store.stores import land, row, sql

COMMANDS = {
    "import": ("import", "first.jsonl", "second.jsonl", "--dataset", "shop"),
    "crawl": ("crawl", "spider"),
    "train": ("train", "shop"),
    "promote": ("promote", "shop", 1),
    "repair": ("crawl", "new"),
}
# Each of these starts from the story's end, and is told only if it is needed.
SEQUELS = {
    "extract": (
        "extract",
        "unseen.jsonl",
        "--model=shop",
        "--save-wrappers",
        "--workers=1",
        "-o",
        "repository/out/a.csv",
    ),
    "correct": ("correct", "new", "corrected.csv"),
    "daemon": (SENSORS,),
}
# Each kind of work: its command, and the parts of the repository in which it shows.
WORK = {
    "import": ("import", ("records", "bodies", "dagster")),
    "crawl": ("crawl", ("records", "items", "bodies")),
    "dataset": ("train", ("datasets",)),
    "training": ("train", ("models", "mlflow", "reports")),
    "promotion": ("promote", ("models", "mlflow")),
    "repair": ("repair", ("wrappers", "extracted")),
    "extract": ("extract", ("out", "wrappers")),
    "correct": ("correct", ("corrections", "extracted", "records")),
    "daemon": ("daemon", ("dagster", "records", "health", "models", "extracted")),
}
_ARGUMENTS = COMMANDS | SEQUELS
CRAWLED_SHOP = next(shop for shop in SHOPS if shop.site == "northwind.example")
PRODUCTS = 14
_SETTINGS = """
[sources.spider]
spider = "emodels_pipeline.spiders.demo.spiders.Northwind"
item_class = "shop"
[datasets.shop]
reader_steps = 0
[targets.new]
url = "{url}"
model = "shop"
[fetch]
proxy = "{proxy}"
"""


@dataclass(frozen=True)
class Chapter:
    """A copy of the project from before a command, its state then and after an undisturbed run, and the changes."""

    before: Path
    state_before: dict
    state: dict
    changes: dict


def write_project(home, proxy):
    home.mkdir()
    (home / "emodels.toml").write_text(_SETTINGS.format(url=NEW_SHOP.url, proxy=proxy))
    (home / "scrapy.cfg").write_text("[settings]\n")
    write_shops(home / "first.jsonl", SHOPS[:4], pages=2)
    write_shops(home / "second.jsonl", SHOPS[4:7], pages=2)
    write_shops(home / "unseen.jsonl", SHOPS[7:8], pages=8)
    page = REDESIGNED_SHOP.pages(PRODUCTS)[0]
    (home / "corrected.csv").write_text(f"url,name\n{page.page.url},Copper Kettle\n")


class Story:
    """MLflow stores absolute paths, so every trial takes place in the same `home`."""

    def __init__(self, folder, server, with_delays):
        self.home, self.server, self._with_delays = folder / "home", server, with_delays
        write_project(self.home, server.proxy)
        server.publish(CRAWLED_SHOP, 4)
        server.publish(NEW_SHOP, PRODUCTS)
        self.chapters = {}
        self._tell("import")
        self._tell("crawl")
        self._tell("train")
        succeed(self.home, *COMMANDS["train"])
        self._tell("promote")
        succeed(self.home, *COMMANDS["repair"])
        server.publish(REDESIGNED_SHOP, PRODUCTS)
        self._tell("repair")
        self.end = shutil.copytree(self.home, folder / "end")

    def _tell(self, command):
        before = shutil.copytree(self.home, self.home.with_name(command))
        state_before = state(self.home)
        changes = succeed(self.home, *_ARGUMENTS[command]).changes
        self.chapters[command] = Chapter(before, state_before, state(self.home), changes)

    def _tell_sequel(self, command):
        self.rewind()
        if command == "daemon":
            with inside(self.home) as repository:
                land(repository, "landed", [row("http://landed.test/")])
        self._tell(command)

    def rewind(self, command=None):
        """Go back to before a command, or else to the end."""
        shutil.rmtree(self.home)
        return shutil.copytree(self.chapters[command].before if command else self.end, self.home)

    def moment(self, work, seed):
        command, areas = WORK[work]
        if command not in self.chapters:
            self._tell_sequel(command)
        chance, area = random.Random(f"{work} {seed}"), areas[seed % len(areas)]
        # A delay reaches into what native code writes, of which there are no audit events. No seed can repeat it.
        delay = chance.choice([0, chance.uniform(0, 0.02)]) * self._with_delays
        return Moment(area, chance.randint(1, self.chapters[command].changes[area]), delay)

    def trial(self, work, fault, seed):
        """Disturb a command and run it again. Return whether the fault stopped it, which a late one may not."""
        command, moment = WORK[work][0], self.moment(work, seed)
        outcome = run(self.rewind(command), *_ARGUMENTS[command], fault=fault, moment=moment)
        assert_stopped_cleanly(outcome, fault)
        before, between, after = self.chapters[command].state_before, state(self.home), self.chapters[command].state
        assert set(before["records"]) <= set(between["records"]) <= set(after["records"]), moment
        for whole in ("champion", "corrections", "table"):
            assert between[whole] in (before[whole], after[whole]), moment
        self.finish(command)
        return bool(outcome.status)

    def finish(self, command):
        succeed(self.home, *_ARGUMENTS[command])
        found, expected = state(self.home), self.chapters[command].state
        assert found == expected, {part: _difference(found[part], expected[part]) for part in found}
        assert_at_rest(self.home)
        assert command != "promote" or champion_version(self.home) == 1


def _difference(found, expected):
    if not isinstance(found, list):
        return found != expected and (found, expected)
    return [entry for entry in found if entry not in expected], [entry for entry in expected if entry not in found]


@contextmanager
def told(folder, with_delays=False):
    with serve_shops() as server:
        yield Story(folder, server, with_delays)


@contextmanager
def inside(home):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("EMODELS_REPOSITORY", str(home / "repository"))
        patch.delenv("DAGSTER_HOME", raising=False)
        patch.delenv("MLFLOW_TRACKING_URI", raising=False)
        yield home / "repository"


def champion_version(home):
    with inside(home):
        return registry.champions()["shop"]


def state(home):
    """Open all that is visible, and return what does not depend on the time or on the number of attempts."""
    with inside(home) as repository:
        _open_files(repository)
        settings, bodies, champion = load_settings(home), Bodies(), registry.find_champion("shop")
        records = sql("SELECT source, url, position, labels::VARCHAR, body_hash FROM records ORDER BY ALL", settings)
        assert all(bodies[record[-1]] for record in records)
        return {
            "records": records,
            "imported": sum(batch.records for batch in stored_batches("shop")),
            "datasets": sorted(path.name for path in repository.glob("datasets/shop/[!.]*/")),
            "champion": champion and (champion.recipe, list(Model.load(champion.folder).fields)),
            "wrappers": [[wrapper.name for wrapper in site.templates] for site in stored_sites()],
            "items": sql("SELECT url, item->>'name', item->>'price' FROM items ORDER BY ALL", settings),
            "changes": sql("SELECT url, change, field, after FROM changes ORDER BY ALL", settings),
            "corrections": [[one.correction for one in log.active()] for log in all_logs() if log.in_force()],
            "table": [
                [line.split(",")[:3] for line in path.read_text().splitlines()] for path in repository.glob("out/*.csv")
            ],
        }


def _open_files(repository):
    for path in repository.glob("**/*"):
        parts = path.relative_to(repository).parts
        if parts[0] in ("dagster", "mlflow") or any(part.startswith(".") for part in parts):
            continue
        if path.suffix == ".parquet":
            open_parquet(path).read()
        elif path.match("wrappers/*/*/t*.json"):
            load(path)
        elif path.suffix == ".json":
            json.loads(path.read_bytes())
        elif path.suffix == ".html":
            assert path.read_text().rstrip().endswith("</html>")
    assert all(isinstance(entry, ItemLine) for path in landed_files() for entry in read_item_file(path))


def assert_stopped_cleanly(outcome, fault):
    if outcome.status and fault == "kill":
        assert outcome.status == -signal.SIGKILL, outcome.output
    elif outcome.status:
        assert_clear(outcome, "read-only" if fault == "read-only" else "space")
    assert outcome.orphans == []


def assert_at_rest(home):
    with inside(home) as repository, open_instance() as instance:
        assert_no_drafts(repository)
        assert instance.get_runs(dg.RunsFilter(statuses=UNFINISHED)) == []


def assert_no_drafts(repository):
    # A kill just after a command's last rename leaves an empty folder or its lock, and the next run has no work.
    drafts = [file for path in _hidden(repository) for file in (path, *path.rglob("*")) if _has_data(file)]
    assert not drafts, drafts
    clear_scratch_below(repository)
    assert not _hidden(repository), _hidden(repository)


def _hidden(repository):
    """MLflow's own drafts are left to `emodels prune`."""
    return [path for path in repository.rglob(".*") if not path.name.startswith((".lock", MLFLOW_DRAFT))]


def _has_data(path):
    return path.is_file() and path.stat().st_size > 0


def assert_clear(outcome, *words):
    assert outcome.status == 1, outcome.output
    assert "Traceback" not in outcome.output, outcome.output
    message = outcome.output.partition("Error: ")[2]
    assert all(word in message for word in words), outcome.output
