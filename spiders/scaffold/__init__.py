"""The files that `emodels init` writes. The templates lie beside this module, each with `.txt` added to its name."""

import shlex
from pathlib import Path

from emodels_pipeline.atomic import write_text
from emodels_pipeline.errors import EmodelsError
from emodels_pipeline.spiders.demo import NEW_SHOP, SHOPS

_TEMPLATES = Path(__file__).parent
_SPIDER_FILE = "crawlers/spiders/shops.py"
_PAGES_A_SITE = 8

_NEW_PROJECT = """Made a project in {folder}. To see it work:

    cd {folder}
    emodels crawl shops
    emodels train products
    emodels extract samples/{new_site} --model products

Then put your own spiders in crawlers/spiders, and name them in emodels.toml."""

_EXISTING_PROJECT = """Added emodels.toml to the Scrapy project in {folder}. Your spiders need no change. Next:

    emodels crawl --all      # or one: emodels crawl SPIDER
    emodels train Item       # or another item class that the crawl names

The crawls run your pipelines, as `scrapy crawl` does. To switch them off, add: -s ITEM_PIPELINES={{}}"""


def scaffold(folder: Path) -> str:
    """Write a project, or only the settings if a Scrapy project is there, and return what to do next.

    No file is replaced. One that is already as it should be is left, so that a run that was cut short can be repeated.
    """
    files, advice = _new_project(), _NEW_PROJECT
    if _differs(folder / "scrapy.cfg", files["scrapy.cfg"]):
        files, advice = _read_templates("existing"), _EXISTING_PROJECT
    if taken := [name for name, text in files.items() if _differs(folder / name, text)]:
        raise EmodelsError(f"{folder / taken[0]} exists, so nothing was written. Move it away, or name another folder.")
    for name, text in files.items():
        write_text(folder / name, text)
    return advice.format(folder=shlex.quote(str(folder.absolute())), new_site=NEW_SHOP.site)


def _differs(path: Path, text: str) -> bool:
    return path.exists() and path.read_text(encoding="utf-8", errors="replace") != text


def _new_project() -> dict[str, str]:
    files = _read_templates("project")
    for shop in [*(shop for shop in SHOPS if shop.site in files[_SPIDER_FILE]), NEW_SHOP]:
        for labelled in shop.pages(_PAGES_A_SITE):
            files[f"samples/{shop.site}/{labelled.page.url.rpartition('/')[2]}"] = labelled.page.decode()
    return files


def _read_templates(name: str) -> dict[str, str]:
    root = _TEMPLATES / name
    return {path.relative_to(root).with_suffix("").as_posix(): path.read_text("utf-8") for path in root.rglob("*.txt")}
