"""What `emodels crawl` costs on a site of five pages, beside release 0.2.0: `python -m benchmarks.small_crawl`.

Nearly all of it is start-up. The figures are medians of CPU seconds, with the spider's process, of alternating runs.
"""

import argparse
import os
import sys
import tempfile
from contextlib import chdir
from pathlib import Path
from statistics import median

from benchmarks.harness import ROOT, measure, peer_python, print_table
from emodels_pipeline.spiders.demo import NEW_SHOP
from tests.mockserver import MockServer

RELEASE = "2601385"


def five_pages() -> dict[str, str]:
    products = {f"/product/{number}": labelled.page.decode() for number, labelled in enumerate(NEW_SHOP.pages(4))}
    links = "".join(f'<li><a href="{path}">A product</a></li>' for path in products)
    return {"/": f"<h1>Welcome</h1><ul>{links}</ul>", **products}


def two_crawls(python: Path, url: str) -> tuple[float, float]:
    """Return the cost of a crawl into an empty repository, and of the next one."""
    with tempfile.TemporaryDirectory(prefix="emodels-") as folder:
        environment = os.environ | {"EMODELS_REPOSITORY": f"{folder}/repository"}
        table = Path(folder, "items.csv")
        command = [python, "-P", "-m", "emodels_pipeline", "crawl", url, "--page-type", "product", "-o", table]
        first, second = (measure(command, environment).cpu_seconds for _ in range(2))
        assert len(table.read_text().splitlines()) == 5, "A crawl that finds less is no match."
    return first, second


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--release", type=Path, metavar="PYTHON", help="an interpreter that has release 0.2.0")
    parser.add_argument("--runs", type=int, default=5)
    options = parser.parse_args()
    lock = ("--constraint", str(ROOT / "requirements.lock"))
    release = options.release or peer_python("release", *lock, f"git+{ROOT.as_uri()}@{RELEASE}")
    # Both start from compiled modules, as after `pip install`. The first round makes those, and does not count.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    os.environ["PYTHONPYCACHEPREFIX"] = str(ROOT / ".peers" / "bytecode")
    sides = release.absolute(), Path(sys.executable)
    # The spider's process would import from the working folder.
    with MockServer(five_pages()) as site, tempfile.TemporaryDirectory() as elsewhere, chdir(elsewhere):
        _, *runs = ([two_crawls(python, site.url()) for python in sides] for _ in range(options.runs + 1))
    rows = []
    for number, name in enumerate(("Into an empty repository", "Again")):
        before, now = (median(run[side][number] for run in runs) for side in (0, 1))
        rows.append([name, before, now, now / before])
    print_table(["Crawl", "0.2.0", "Now", "Ratio"], rows)


if __name__ == "__main__":
    main()
