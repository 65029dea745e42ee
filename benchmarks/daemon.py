"""Run `emodels ui` with its real daemon, and watch what it does by itself.

    python -m benchmarks.daemon [PICTURE.png]

A plain `scrapy crawl` must cause exactly one retrain. A schedule then crawls the same pages, which must cause none. In
Chromium, the lineage is opened and a run is launched. At the end the command is killed, and must leave no process.
"""

import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path

import dagster as dg
import psutil
from playwright.sync_api import sync_playwright

from benchmarks.harness import print_table
from emodels_pipeline.assets.instance import open_instance
from emodels_pipeline.assets.partitions import JOB_PARTITIONS
from emodels_pipeline.config.environment import repository
from emodels_pipeline.models import registry
from emodels_pipeline.spiders.demo import SHOPS
from emodels_pipeline.spiders.demo.server import serve_shops

SHOP, SPIDER = SHOPS[0], "demo_alder_and_ash"
PATIENCE_SECONDS = 900
SETTINGS = """
[sources.shop]
spider = "{spider}"
item_class = "DemoProduct"
{schedule}
[datasets.products]
item_classes = ["DemoProduct"]
reader_steps = 0
[fetch]
proxy = "{proxy}"
"""


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def wait_for(what: str, is_done: Callable[[], object]) -> tuple[str, str]:
    started = time.monotonic()
    while not is_done():
        if time.monotonic() - started > PATIENCE_SECONDS:
            sys.exit(
                f"Gave up waiting until {what}.\n{(repository() / 'logs' / 'dagster-daemon.log').read_text()[-3000:]}"
            )
        time.sleep(2)
    print(f"Seen: {what}", file=sys.stderr)
    return f"Waited until {what}", f"{time.monotonic() - started:.0f} s"


def has_succeeded(instance: dg.DagsterInstance, job: str | None) -> bool:
    """With no job, look for a run that was launched from the asset graph."""
    jobs = (run.job_name for run in instance.get_runs() if run.is_success)
    return any(name == job if job else name not in JOB_PARTITIONS for name in jobs)


def browse(address: str, picture: str | None) -> None:
    """Open the lineage, and materialize a source's records from there."""
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1900, "height": 900})
        page.set_default_timeout(PATIENCE_SECONDS * 1000 / 5)
        page.route(lambda url: not url.startswith(address), lambda route: route.abort())
        page.goto(f"{address}/asset-groups")
        page.get_by_text("extracted_items").first.wait_for()
        page.wait_for_timeout(15_000)
        if picture:
            page.screenshot(path=picture, clip={"x": 560, "y": 420, "width": 1330, "height": 115})
        page.goto(f"{address}/assets/extraction_records?view=partitions")
        # The button is there before it works.
        while not page.get_by_text("Partition selection").is_visible():
            page.get_by_role("button", name="Materialize").first.dispatch_event("click")
            page.wait_for_timeout(10_000)
        page.get_by_text("All", exact=True).last.click()
        with page.expect_response(lambda response: "mutation Launch" in (response.request.post_data or "")):
            page.get_by_role("button", name="Launch").click()


def trial(proxy: str, picture: str | None) -> list[tuple[str, object]]:
    Path("scrapy.cfg").write_text("[settings]\ndefault = shop_settings\n")
    Path("shop_settings.py").write_text(
        'SPIDER_MODULES = ["emodels_pipeline.spiders.demo.spiders"]\n'
        'ADDONS = {"emodels_pipeline.scrapyutils.Addon": 500}\n'
        "TELNETCONSOLE_ENABLED = REMOTE_CONTROL_ENABLED = False"
    )
    Path("emodels.toml").write_text(SETTINGS.format(spider=SPIDER, proxy=proxy, schedule=""))
    ports = ["--port", str(free_port()), "--mlflow-port", str(free_port())]
    ui = subprocess.Popen([sys.executable, "-m", "emodels_pipeline", "ui", *ports], stdout=subprocess.PIPE, text=True)
    try:
        address = ui.stdout.readline().split()[-1]
        environment = os.environ | {"http_proxy": proxy, "no_proxy": ""}
        subprocess.run([sys.executable, "-m", "scrapy", "crawl", SPIDER, "-L", "ERROR"], env=environment, check=True)
        with open_instance() as instance:
            rows = [wait_for("the plain crawl has led to a champion", lambda: registry.last_settled("products"))]
            schedule = 'schedule = "*/3 * * * *"'
            Path("emodels.toml").write_text(SETTINGS.format(spider=SPIDER, proxy=proxy, schedule=schedule))
            rows.append(wait_for("the schedule's crawl has succeeded", lambda: has_succeeded(instance, "crawl")))
            browse(address, picture)
            rows.append(wait_for("the browser's run has succeeded", lambda: has_succeeded(instance, None)))
            runs = Counter(f"Runs of {run.job_name}: {run.status.value}" for run in instance.get_runs())
        services = psutil.Process(ui.pid).children(recursive=True)
    finally:
        ui.kill()
    _, alive = psutil.wait_procs(services, timeout=60)
    return [
        *rows,
        *sorted(runs.items()),
        ("Versions trained (must be 1)", len(registry.model_versions("products"))),
        (f"Of {len(services)} processes, left after SIGKILL (must be 0)", len(alive)),
    ]


def main() -> None:
    picture = str(Path(sys.argv[1]).absolute()) if sys.argv[1:] else None
    with tempfile.TemporaryDirectory() as folder, serve_shops() as server:
        os.chdir(folder)
        os.environ["EMODELS_REPOSITORY"] = str(Path(folder, "repository"))
        for name in ("DAGSTER_HOME", "MLFLOW_TRACKING_URI"):
            os.environ.pop(name, None)
        server.publish(SHOP, 20)
        print_table(("What", "Result"), trial(server.proxy, picture))


if __name__ == "__main__":
    main()
