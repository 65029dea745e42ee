"""Install `skinny/` from the last commit in a clean environment, and use it: `python -m benchmarks.light_install`.

It reads with no Hub cache and no network. The model is the tiny one that the tests keep, exported by this environment.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import venv
from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import ROOT, corpus_path, print_table
from emodels_pipeline.spiders.demo import SHOPS
from emodels_pipeline.spiders.demo.server import serve_shops
from tests.formats.releases import RELEASES
from tests.offline import offline_environment

LIMIT_MEGABYTES = 600
_RELEASE = RELEASES / "0.2.0"
_SHOP, _SPIDER = SHOPS[0], "demo_alder_and_ash"
_PROJECT_SETTINGS = """
SPIDER_MODULES = ["emodels_pipeline.spiders.demo.spiders"]
ADDONS = {"emodels_pipeline.scrapyutils.Addon": 500}
TELNETCONSOLE_ENABLED = REMOTE_CONTROL_ENABLED = False
"""


def install(folder: Path) -> Path:
    """Return the environment, which is brought up to date if it is there."""
    home, clone = folder / "environment", folder / "clone"
    venv.create(home, symlinks=True)
    shutil.rmtree(clone, ignore_errors=True)
    subprocess.run(["git", "clone", "--quiet", ROOT, clone], check=True)
    pip = [sys.executable, "-m", "pip", "--quiet", "--python", home / "bin" / "python"]
    subprocess.run([*pip, "install", "--constraint", ROOT / "requirements.lock", clone / "skinny"], check=True)
    return home


def sizes(home: Path) -> Iterator[list[object]]:
    files = [path for path in home.rglob("*") if path.is_file() and not path.is_symlink()]
    for name, counted in (("as pip leaves it", files), ("without bytecode", [f for f in files if f.suffix != ".pyc"])):
        size = sum(path.stat().st_size for path in counted)
        yield [f"Size {name} (limit {LIMIT_MEGABYTES} MB)", f"{size / 1e6:.0f} MB ({size / 2**20:.0f} MiB)"]


def uses(home: Path, work: Path) -> Iterator[list[object]]:
    shutil.copytree(_RELEASE, work)
    whole = [sys.executable, "-m", "emodels_pipeline"]
    at_home = os.environ | {"EMODELS_REPOSITORY": str(work / "repository")}
    by_model = ["extract", "unseen.jsonl.gz", "--model", "./exported", "--no-wrappers", "-o"]
    for arguments in (["export", "shop", "-o", "exported"], [*by_model, "whole.jsonl"]):
        subprocess.run([*whole, *arguments], cwd=work, env=at_home, check=True, capture_output=True)
    shutil.rmtree(work / "encoder")
    elsewhere = {"EMODELS_REPOSITORY": str(work / "empty"), "HF_HOME": str(work / "no cache")}

    def run(program: str, *arguments: object, **more: str) -> str:
        environment = offline_environment(work / "connections.log") | elsewhere | more
        command = [home / "bin" / program, *map(str, arguments)]
        done = subprocess.run(command, cwd=work, env=environment, capture_output=True, text=True, check=False)
        return f"exit {done.returncode}: {done.stderr.strip().rpartition(os.linesep)[2]}"

    yield ["An exported model with a reader", run("emodels", *by_model, "light.jsonl")]
    light, full = (
        [json.loads(line)["item"] for line in (work / f"{name}.jsonl").open()] for name in ("light", "whole")
    )
    yield ["Its items equal the whole product's", light == full]
    wrapper = ("--wrapper", "wrappers/dom.json")
    yield ["A wrapper, to Parquet", run("emodels", "extract", "offers.jsonl.gz", *wrapper, "-o", "offers.parquet")]
    product = ("--page-type", "product", "-o", "products.csv")
    yield ["`product`, on real pages in Parquet", run("emodels", "extract", corpus_path("products"), *product)]
    (work / "scrapy.cfg").write_text("[settings]\ndefault = shop_settings\n")
    (work / "shop_settings.py").write_text(_PROJECT_SETTINGS)
    with serve_shops() as server:
        server.publish(_SHOP, 5)
        crawled = run("scrapy", "crawl", _SPIDER, "-L", "ERROR", http_proxy=server.proxy, no_proxy="")
    yield ["`scrapy crawl` with the add-on", f"{crawled}{len(list(work.glob('empty/items/*/[!.]*')))} file landed"]
    yield ["`emodels status`", run("emodels", "status")]
    yield ["`emodels train`", run("emodels", "train", "tuned")]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="leave the environment here")
    keep = parser.parse_args().keep
    with tempfile.TemporaryDirectory(prefix="emodels-") as scratch:
        home = install(keep.absolute() if keep else Path(scratch))
        print_table(["What", "Result"], [*sizes(home), *uses(home, Path(scratch, "work"))])


if __name__ == "__main__":
    main()
