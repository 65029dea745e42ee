"""The demo's project, in `demo/` in the repository. Its shops are served for as long as one of its runs lasts."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from emodels_pipeline.atomic import write_text
from emodels_pipeline.config.environment import repository
from emodels_pipeline.config.fetch import FetchSettings
from emodels_pipeline.config.settings import SETTINGS_FILE, Settings, load_settings
from emodels_pipeline.spiders.demo.server import serve_shops
from emodels_pipeline.spiders.demo.shops import NEW_SHOP, REDESIGNED_SHOP, SHOPS, Shop

DATASET = "demo_products"
TARGET = "demo_new_shop"
PRODUCTS_A_SHOP = 12
PRODUCTS_OF_NEW_SHOP = 60
READER_STEPS = 20

_ITEM_CLASS = "DemoProduct"
_SPIDERS = "demo_spiders"


def demo_folder() -> Path:
    return repository() / "demo"


def write_project() -> None:
    """Start from the shops' first designs."""
    from emodels_pipeline.spiders.demo.spiders import ShopSpider

    spiders = {spider.site: spider for spider in ShopSpider.__subclasses__()}
    saved = (labelled for shop in SHOPS if shop.site not in spiders for labelled in shop.pages(PRODUCTS_A_SHOP))
    lines = ({"url": one.page.url, "html": one.page.decode(), "labels": one.labels} for one in saved)
    write_text(demo_folder() / "saved.jsonl", "".join(f"{json.dumps(line)}\n" for line in lines))
    sources = {spider.name: f'spider = "{_SPIDERS}.{spider.__name__}"' for spider in spiders.values()}
    sources["demo_saved_pages"] = 'files = "saved.jsonl"'
    tables = [
        *(f'[sources.{name}]\n{kind}\nitem_class = "{_ITEM_CLASS}"' for name, kind in sources.items()),
        f'[datasets.{DATASET}]\nitem_classes = ["{_ITEM_CLASS}"]\nreader_steps = {READER_STEPS}',
        f'[targets.{TARGET}]\nurl = "{NEW_SHOP.url}"\nmodel = "{DATASET}"',
    ]
    write_text(demo_folder() / SETTINGS_FILE, "\n\n".join(tables) + "\n")
    # Without one, Scrapy would take up the settings of any project in a folder above.
    write_text(demo_folder() / "scrapy.cfg", "[settings]\n")
    # A copy, which the repair may edit.
    write_text(demo_folder() / f"{_SPIDERS}.py", Path(__file__).with_name("spiders.py").read_text(encoding="utf-8"))
    _redesign_mark().unlink(missing_ok=True)


def redesign_new_shop() -> None:
    """The first of the shops that have spiders takes the same design."""
    _redesign_mark().touch()


def new_shop() -> Shop:
    return REDESIGNED_SHOP if _redesign_mark().exists() else NEW_SHOP


def _redesign_mark() -> Path:
    return demo_folder() / "redesigned"


@contextmanager
def running_demo() -> Iterator[Settings]:
    """Serve the shops, and yield the settings with which they are reached."""
    with serve_shops() as server:
        for shop in SHOPS:
            server.publish(shop, PRODUCTS_A_SHOP)
        if _redesign_mark().exists():
            server.publish(replace(SHOPS[0], template=REDESIGNED_SHOP.template), PRODUCTS_A_SHOP)
        server.publish(new_shop(), PRODUCTS_OF_NEW_SHOP)
        reaching = {"fetch": FetchSettings(proxy=server.proxy), "scrapy_project": demo_folder()}
        yield load_settings(demo_folder()).model_copy(update=reaching)
