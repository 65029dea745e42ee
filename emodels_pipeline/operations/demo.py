"""The whole loop on generated shops, through the same functions that the commands call."""

import json
import shutil
from pathlib import Path

from emodels_pipeline.atomic import write_text
from emodels_pipeline.config.environment import repository
from emodels_pipeline.config.settings import SETTINGS_FILE, load_settings
from emodels_pipeline.extraction import stored_sites
from emodels_pipeline.metrics import Counts, compare
from emodels_pipeline.operations.sources import crawl
from emodels_pipeline.operations.targets import extract_target
from emodels_pipeline.operations.training import train
from emodels_pipeline.spiders.demo import NEW_SHOP, REDESIGNED_SHOP, SHOPS, Shop
from emodels_pipeline.spiders.demo.server import ShopServer, serve_shops
from emodels_pipeline.spiders.demo.spiders import DemoProduct, spider_for
from emodels_pipeline.store.locks import write_lock
from emodels_pipeline.store.query import query
from emodels_pipeline.terminal import say

DATASET = "demo_products"
TARGET = "demo_new_shop"

_PRODUCTS_A_SHOP = 12
_PRODUCTS_OF_NEW_SHOP = 60
_READER_STEPS = 20


def run_demo() -> Path:
    """Tell the story on stderr, and return where the report is."""
    project = repository() / "demo"
    with write_lock(project), serve_shops() as server:
        _write_project(project, server.proxy)

        say(f"1. Spiders label the products of {len(SHOPS)} generated shops, each with a template of its own.")
        for shop in SHOPS:
            server.publish(shop, _PRODUCTS_A_SHOP)
            say(str(crawl(spider_for(shop).name, project=project)))

        say("\n2. Their labels train a model, which is scored on shops that it has never seen.")
        training = train(DATASET, project=project)
        say(f"Version {training.model.version} has a mean F1 of {training.assessment.metrics['f1']:.3f}.")
        say(training.assessment.reason)

        say(f"\n3. Nobody wrote a spider for {NEW_SHOP.site}. The model reads a few pages, and writes a wrapper.")
        _forget_wrappers()
        _read_new_shop(NEW_SHOP, server, project)

        say("\n4. The shop is redesigned, and the old price takes the place of the price.")
        _read_new_shop(REDESIGNED_SHOP, server, project)

    say('\nTo look around: emodels status, emodels ui, or emodels query "SELECT url, item FROM items LIMIT 5".')
    return training.model.report


def _write_project(project: Path, proxy: str) -> None:
    spiders = map(spider_for, SHOPS)
    tables = [
        f'[fetch]\nproxy = "{proxy}"',
        *(f'[sources.{spider.name}]\nspider = "{spider.__module__}.{spider.__name__}"' for spider in spiders),
        f'[datasets.{DATASET}]\nitem_classes = ["{DemoProduct.__name__}"]\nreader_steps = {_READER_STEPS}',
        f'[targets.{TARGET}]\nurl = "{NEW_SHOP.url}"\nmodel = "{DATASET}"',
    ]
    write_text(project / SETTINGS_FILE, "\n\n".join(tables) + "\n")
    # Without one, Scrapy would take up the settings of any project in a folder above.
    write_text(project / "scrapy.cfg", "[settings]\n")


def _forget_wrappers() -> None:
    """An earlier demo's wrappers know both designs, which would leave nothing to learn or to repair."""
    for site in stored_sites(DATASET):
        if site.site == NEW_SHOP.site and site.templates:
            shutil.rmtree(site.templates[0].path.parent)


def _read_new_shop(shop: Shop, server: ShopServer, project: Path) -> None:
    server.publish(shop, _PRODUCTS_OF_NEW_SHOP)
    extraction = extract_target(TARGET, project=project)
    if extraction.needs_repair:
        say("Under `emodels ui` a sensor now starts the repair. The demo starts it directly.")
        extraction = extract_target(TARGET, repair=True, project=project)
    say(str(extraction))
    sql = f"SELECT url, item FROM items WHERE target = '{TARGET}' ORDER BY url"
    with query(sql, load_settings(project)) as (_, rows):
        items = {row[0]: row[1] for row in rows}
    counts = Counts()
    for labelled in shop.pages(_PRODUCTS_OF_NEW_SHOP):
        item = items.get(labelled.page.url, {})
        counts = sum((compare(label, item.get(field)) for field, label in labelled.labels.items()), counts)
    say(f"It gave {counts.given} values, and {counts.right} of the shop's {counts.expected} are right. For example:")
    say(json.dumps(next(iter(items.values()), {}), ensure_ascii=False))
