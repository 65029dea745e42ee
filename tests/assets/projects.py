"""A user's project in the working folder, and its sensors and schedules, ticked by hand."""

from datetime import UTC, datetime
from pathlib import Path

import dagster as dg

from emodels_pipeline.assets.definitions import build_definitions
from emodels_pipeline.assets.instance import open_instance
from emodels_pipeline.assets.outcomes import report_outcomes
from emodels_pipeline.config.settings import load_settings
from emodels_pipeline.crawling.monitoring.status import status
from tests.store.stores import write_rows

SPIDER = """
import os, signal
import scrapy
from emodels_pipeline.scrapyutils.loader import ExtractItemLoader
from itemloaders.processors import TakeFirst

class Product(scrapy.Item):
    name = scrapy.Field()

class Loader(ExtractItemLoader):
    default_item_class = Product
    default_output_processor = TakeFirst()

class Acme(scrapy.Spider):
    name = "acme"
    cut = False

    async def start(self):
        yield scrapy.Request(self.url, meta={"emodels_site": "acme.test"})

    def parse(self, response):
        loader = Loader(response=response)
        loader.add_css("name", "h1::text")
        yield loader.load_item()
        if self.cut:
            os.kill(os.getpid(), signal.SIGTERM)
        yield from response.follow_all(css="a", meta={"emodels_site": "acme.test"})
"""


def write_settings(text):
    Path("emodels.toml").write_text(text)


def write_scrapy_project(folder):
    (folder / "shop").mkdir(parents=True)
    (folder / "scrapy.cfg").write_text("[settings]\ndefault = shop.settings\n")
    (folder / "shop" / "settings.py").write_text('SPIDER_MODULES = ["shop.acme"]\nRETRY_ENABLED = False\n')
    (folder / "shop" / "acme.py").write_text(SPIDER)


def write_shops(path, shops, pages=3):
    labelled = (page for shop in shops for page in shop.pages(pages))
    return write_rows(path, ({"url": p.page.url, "html": p.page.decode(), "labels": p.labels} for p in labelled))


def tick(name):
    """Evaluate a sensor, or a schedule as if its time had come."""
    definitions = build_definitions(Path())
    repository = definitions.get_repository_def()
    with open_instance() as instance:
        shared = {"resources": definitions.resources, "repository_def": repository}
        if repository.has_sensor_def(name):
            with dg.build_sensor_context(instance_ref=instance.get_ref(), **shared) as context:
                return repository.get_sensor_def(name).evaluate_tick(context)
        with dg.build_schedule_context(instance, scheduled_execution_time=datetime.now(UTC), **shared) as context:
            return repository.get_schedule_def(name).evaluate_tick(context)


def launch(job, request, raise_on_error=False):
    """Run what a tick asked for, as the daemon would."""
    with open_instance() as instance:
        definition = build_definitions(Path()).resolve_job_def(job)
        config = {**request.run_config, "loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}
        tags = request.tags | {"dagster/run_key": request.run_key}
        return definition.execute_in_process(config, instance, request.partition_key, raise_on_error, tags=tags)


def materialize(partition, *assets):
    """Run some assets as the UI's asset graph would, and return the metadata of each."""
    keys = [dg.AssetKey(asset) for asset in assets]
    job = build_definitions(Path()).resolve_implicit_global_asset_job_def()
    with open_instance() as instance:
        result = job.execute_in_process(instance=instance, partition_key=partition, asset_selection=keys)
    made = (result.asset_materializations_for_node(asset)[0] for asset in assets)
    return [{name: entry.value for name, entry in event.metadata.items()} for event in made]


def status_rows(title):
    """Return a table of `emodels status`, once the runs that were launched by hand are noted."""
    with open_instance() as instance:
        report_outcomes(instance, load_settings().alerts)
    return next([tuple(line) for line in rows] for name, _, rows in status().tables() if name.startswith(title))
