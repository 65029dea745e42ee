import json
import re
import socket
import threading
import time
from collections import defaultdict
from urllib.parse import urlsplit

import dagster as dg
import pytest
from celery import Celery
from celery.exceptions import OperationalError

from emodels_pipeline.assets.cluster import MOST_LOST_WORKERS
from emodels_pipeline.assets.instance import open_instance
from emodels_pipeline.config.settings import ClusterSettings
from emodels_pipeline.extraction.cluster import UNSHARED_PAGES
from emodels_pipeline.models import registry
from emodels_pipeline.spiders.demo import NEW_SHOP
from tests.archives import packed, record
from tests.assets.projects import write_shops
from tests.crawling.shop import Shop
from tests.faults.trials import (
    COMMANDS,
    CRAWLED_SHOP,
    PRODUCTS,
    assert_at_rest,
    assert_clear,
    inside,
    state,
    write_project,
)
from tests.faults.victims import Command, Moment, run, succeed, wait_until
from tests.mockserver import MockServer, Reply
from tests.store.stores import row, write_rows

WORKER_TIMEOUT = 6
ARCHIVES = '[sources.archives]\nfiles = "*.warc.gz"\nschema_org = "Product"\n'
IMPORT_PRICES = ("import", "old.jsonl", "new.jsonl", "--dataset", "prices")


class Sites(MockServer):
    """The shops behind a proxy. While `open` is not set, the crawled shop's last product keeps its visitor waiting."""

    def __init__(self):
        super().__init__({"*": self._page})
        self._files = {CRAWLED_SHOP.site: CRAWLED_SHOP.files(4), NEW_SHOP.site: NEW_SHOP.files(PRODUCTS)}
        self.open, self.reached = threading.Event(), threading.Event()
        self.open.set()

    def _page(self, request):
        if request.target == CRAWLED_SHOP.pages(4)[-1].page.url and not self.open.is_set():
            self.reached.set()
            self.open.wait()
        return self._files[urlsplit(request.target).netloc].get(request.path, Reply(status=404))


def project(home, sites, more=""):
    write_project(home, sites.url(""))
    with (home / "emodels.toml").open("a") as settings:
        settings.write(f"timeout = 600\n{ARCHIVES}{more}")
    for number in range(4):
        markup = json.dumps({"@context": "https://schema.org", "@type": "Product", "name": f"Pot {number}"})
        page = f'<script type="application/ld+json">{markup}</script><h1>Pot {number}</h1>'
        (home / f"{number}.warc.gz").write_bytes(packed([record(f"http://pots.test/{number}", page.encode())]))
    # The earlier file takes longer to read, and must still give way to the later one.
    write_rows(home / "old.jsonl", [row(f"http://mugs.test/{number}", price="1.00") for number in range(200)])
    write_rows(home / "new.jsonl", [row("http://mugs.test/0", price="2.00")])
    return home


class Cluster:
    def __init__(self, home, mlflow):
        self.home, self._environment = home, {"MLFLOW_TRACKING_URI": mlflow}
        self.commands = []

    def start(self, *arguments, **options):
        self.commands.append(Command(self.home, *arguments, environment=self._environment, **options))
        return self.commands[-1]

    def succeed(self, *arguments):
        return succeed(self.home, *arguments, environment=self._environment)

    def worker_says(self, *arguments):
        self.succeed(*arguments)
        return "".join(command.output for command in self.commands if command.process.is_alive())

    def worker(self, queue, **options):
        worker = self.start("worker", "--queue", queue, **options)
        wait_until(lambda: " ready." in worker.output or not worker.process.is_alive())
        return worker

    def steps(self):
        """Return, for each step of the last run, the process of each worker that began it."""
        workers = defaultdict(list)
        with inside(self.home), open_instance() as instance:
            for entry in instance.all_logs(instance.get_runs(limit=1)[0].run_id, dg.DagsterEventType.ENGINE_EVENT):
                if worker := entry.dagster_event.engine_event_data.metadata.get("Celery worker"):
                    workers[entry.step_key].append(int(worker.value.partition("@")[0]))
        return workers


@pytest.fixture
def sites():
    with Sites() as server:
        yield server
        server.open.set()


@pytest.fixture
def cluster(tmp_path, sites, redis, postgres, mlflow):
    home = project(tmp_path / "cluster", sites, f'[cluster]\nbroker = "{redis}"\nworker_timeout = {WORKER_TIMEOUT}\n')
    refusal = run(home, "worker")
    assert (refusal.status, "needs PostgreSQL behind Dagster" in refusal.output) == (2, True)
    with (home / "repository" / "dagster" / "dagster.yaml").open("a") as settings:
        settings.write(f"storage:\n  postgres:\n    postgres_url: {postgres}\n")
    cluster = Cluster(home, mlflow)
    yield cluster
    for command in cluster.commands:
        command.process.kill()
        print(command.wait().output)


def model_of(home):
    with inside(home):
        champion = registry.find_champion("shop")
        return (champion.folder / "trees.json.gz").read_bytes(), champion.assessment().metrics["f1"]


def test_two_workers_of_which_one_is_killed_give_what_one_machine_does(cluster, sites, tmp_path):
    workers = {worker.process.pid: worker for worker in (cluster.worker("work"), cluster.worker("work"))}
    said = [cluster.succeed("crawl", "archives")]
    readers = [pid for step, pids in cluster.steps().items() if "read_file" in step for pid in pids]
    assert (len(readers), set(readers)) == (4, set(workers))
    said += [cluster.succeed(*IMPORT_PRICES), cluster.succeed(*COMMANDS["import"])]

    sites.open.clear()
    crawl = cluster.start(*COMMANDS["crawl"])
    wait_until(sites.reached.is_set)
    # A step that takes longer than the timeout stays with its worker, though the other is idle.
    time.sleep(2 * WORKER_TIMEOUT)
    (victim,) = cluster.steps()["crawled_items"]
    workers[victim].process.kill()
    assert workers.pop(victim).wait().orphans == []
    sites.open.set()
    said.append(crawl.wait())
    assert cluster.steps()["crawled_items"] == [victim, *workers]

    trainer = cluster.worker("training")
    cluster.succeed(*COMMANDS["train"])
    assert [step for step, pids in cluster.steps().items() if trainer.process.pid in pids] == [
        "model",
        "evaluation_report",
    ]
    said.append(cluster.succeed("crawl", "new"))

    alone = project(tmp_path / "alone", sites)
    commands = [("crawl", "archives"), IMPORT_PRICES, COMMANDS["import"], COMMANDS["crawl"]]
    expected = [succeed(alone, *command) for command in commands]
    succeed(alone, *COMMANDS["train"])
    expected.append(succeed(alone, "crawl", "new"))
    assert [(o.status, o.output.splitlines()[-1]) for o in said] == [(0, o.output.splitlines()[-1]) for o in expected]
    assert state(cluster.home) == state(alone)
    assert model_of(cluster.home) == model_of(alone)
    assert_at_rest(cluster.home)
    assert list(cluster.home.glob("repository/dagster/storage/*/*/result")) == [], "Dagster has pickled an output."


def test_a_step_that_fails_or_keeps_killing_its_worker_says_so(cluster):
    for _ in range(MOST_LOST_WORKERS):
        cluster.worker("work", fault="kill", moment=Moment("records", 1))
    command = cluster.start(*COMMANDS["crawl"])
    wait_until(lambda: sum(other.process.is_alive() for other in cluster.commands) <= 1)
    cluster.worker("work")
    assert_clear(command.wait(), "3 workers were lost during this step")

    assert "stopped at a limit" in cluster.worker_says("crawl", "spider", "-s", "CLOSESPIDER_ITEMCOUNT=1")
    outcome = cluster.start("crawl", "mistyped").wait()
    assert (outcome.status, outcome.output.splitlines()[-1][:33]) == (2, "Error: Unknown spider 'mistyped'.")


def test_erasing_a_site_takes_its_runs_and_their_copies_out_of_postgresql(cluster):
    def tables_with(text):
        with inside(cluster.home), open_instance() as instance, instance.run_storage.connect() as connection:
            tables = connection.exec_driver_sql("SELECT tablename FROM pg_tables WHERE schemaname = 'public'")
            rows = {name: connection.exec_driver_sql(f"SELECT * FROM {name}").fetchall() for (name,) in tables.all()}
        return {name for name, found in rows.items() if any(text in str(tuple(one)) for one in found)}

    def last_run():
        with inside(cluster.home), open_instance() as instance:
            return instance.get_runs(limit=1)[0].run_id

    # PostgreSQL is what this is about, so the steps need no worker.
    (cluster.home / "emodels.toml").write_text("")
    write_rows(cluster.home / "secret.jsonl", [row("http://secret.test/1")])
    cluster.succeed("import", "new.jsonl", "--dataset", "prices")
    kept = last_run()
    cluster.succeed("import", "secret.jsonl", "--dataset", "prices")
    erased = last_run()
    assert tables_with(erased) >= {"runs", "event_logs", "asset_keys", "asset_check_executions"}

    assert "Dagster's runs: 1" in cluster.succeed("forget", "--site", "secret.test", "--erase").output
    assert (tables_with(erased), tables_with("secret.test")) == (set(), set())
    assert tables_with(kept) >= {"runs", "event_logs", "asset_check_executions"}


def shared_pages(output):
    return int(re.search(r"workers read ([\d,]+) of the pages", output)[1].replace(",", ""))


def kill_one_that_reads(workers):
    """Its first batch takes a worker seconds, since it loads the model."""
    wait_until(lambda: any("pages with" in worker.output for worker in workers))
    victim = next(worker for worker in workers if "pages with" in worker.output)
    victim.process.kill()
    return [worker for worker in workers if worker is not victim]


def extract_many(home):
    write_shops(home / "many.jsonl", [NEW_SHOP], pages=1500)
    return "extract", "many.jsonl", "--fields", "name,price", "-o"


def test_a_large_extract_is_shared_and_survives_a_worker(cluster):
    extract = extract_many(cluster.home)
    assert "workers read" not in cluster.succeed(*extract, "alone.jsonl", "--workers", 1).output
    assert shared_pages(cluster.succeed(*extract, "unaided.jsonl").output) == 0

    workers = [cluster.worker("work"), cluster.worker("work")]
    command = cluster.start(*extract, "shared.jsonl")
    kill_one_that_reads(workers)
    assert 0 < shared_pages(command.wait().output) <= 1500 - UNSHARED_PAGES
    alone, unaided, shared = ((cluster.home / f"{name}.jsonl").read_text() for name in ("alone", "unaided", "shared"))
    assert alone == unaided == shared


def test_a_brokers_certificate_is_verified(redis):
    def connect(address):
        settings = ClusterSettings(broker=address)
        with Celery(broker=settings.broker, set_as_current=False).connection() as connection:
            connection.ensure_connection(max_retries=0)

    connect(redis)
    for doubtful in (redis.partition("?")[0], redis.replace("127.0.0.1", "localhost")):
        with pytest.raises(OperationalError, match="CERTIFICATE_VERIFY_FAILED"):
            connect(doubtful)


def test_an_extract_goes_on_without_the_broker(tmp_path, sites):
    with socket.socket() as refusing:
        refusing.bind(("127.0.0.1", 0))
        home = project(
            tmp_path / "home", sites, f'[cluster]\nbroker = "redis://127.0.0.1:{refusing.getsockname()[1]}"\n'
        )
        assert succeed(home, *extract_many(home), "items.jsonl").output.count("the broker failed") == 1
    assert len((home / "items.jsonl").read_text().splitlines()) == 1500


def test_a_targets_reading_is_shared_and_survives_a_worker(cluster, tmp_path):
    workers = [cluster.worker("work") for _ in range(3)]
    (alone := tmp_path / "alone").mkdir()
    settings = cluster.home / "emodels.toml"
    settings.write_text("[cluster]" + settings.read_text().partition("[cluster]")[2])
    with Shop(1200, sitemap=True) as shop:
        crawl = ("crawl", shop.url("/"), "--fields", "name,price", "--exclude", "/category/", "-o", "items.csv")
        expected = succeed(alone, *crawl)
        command = cluster.start(*crawl)
        survivors = kill_one_that_reads(workers)
        outcome = command.wait()
    assert (outcome.status, outcome.output.splitlines()[-1]) == (0, expected.output.splitlines()[-1])
    assert (cluster.home / "items.csv").read_text() == (alone / "items.csv").read_text()
    assert len(cluster.steps()["extracted_items"]) == 1
    assert shared_pages("".join(worker.output for worker in survivors)) > 0
