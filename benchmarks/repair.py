"""Spiders that break: `python -m benchmarks.repair [PART...]`, where a part is one of the functions in `PARTS`."""

import json
import os
import re
import tempfile
from collections.abc import Callable, Iterator
from contextlib import chdir, contextmanager
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlsplit

from benchmarks.harness import SHARED, score_module
from benchmarks.repair_spiders import OPENCART, source
from emodels_pipeline.terminal import say
from tests.repair.crawls import FILE, crawl, repair

ORIGIN = "http://shop.test"

Site = Callable[[str], Any]


@contextmanager
def project(spider: str) -> Iterator[None]:
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        os.environ["EMODELS_REPOSITORY"] = str(Path("repository").absolute())
        FILE.write_text(spider)
        yield


@cache
def recording(name: str, day: int = 1) -> Site:
    """Answer as `replay.py` does, with no server."""
    score_module()
    replay = import_module("replay")
    server = replay.Replay.__new__(replay.Replay)
    server.switch(name, day)
    forms = {"JSON_": ORIGIN.replace("/", "\\/"), "QUOTED_": quote(ORIGIN, ""), "BARE_": "shop.test", "": ORIGIN}

    def answer(url: str) -> Any:
        path = url.removeprefix(ORIGIN)
        page = server.pages.get(path) or next(
            (server.pages[at] for at in replay.addresses(path) if at in server.pages), None
        )
        if not page or urlsplit(url).hostname != "shop.test":
            return None
        headers, body = page["headers"], page["body"].decode(errors="replace")
        for form, text in forms.items():
            headers, body = (part.replace(f"__{form}ORIGIN__", text) for part in (headers, body))
        return page["status"], json.loads(headers), body

    return answer


def right_values(name: str, items: list[dict[str, Any]], fields: list[str]) -> tuple[int, int]:
    """Count the values of a recording's database that each product's first item has right, and all those values."""
    truth, replay = json.loads((SHARED / "sites" / f"{name}.json").read_bytes())["days"]["1"], import_module("replay")
    marks = []
    for product in truth:
        own = next(
            (item for item in items if re.search(product["match"], (item.get("url") or "").removeprefix(ORIGIN))), {}
        )
        # The database has only two states, where the pages also say "2-3 Days" or "Pre-Order".
        marks += [replay.is_right(product, field, own.get(field)) for field in fields if field in product["values"]]
    return sum(marks), len(marks)


def opencart(style: str, verbose: bool = False) -> list[object]:
    """Crawl version 3 and then 4. Mend and crawl until all works, since a dead link hides the pages behind it."""
    with project(source(OPENCART[style])):
        sound = crawl(recording("opencart3")).items
        fields = sorted({field for item in sound for field in item})
        from tests.repair.crawls import judge

        judge()
        noticed, rounds = set(), 0
        broken = crawl(recording("opencart4")).items
        while (breaks := judge()) and rounds < 2:
            noticed |= {f"{found.kind} {found.field}".strip() for found in breaks}
            proposed, rounds = repair(), rounds + 1
            if verbose:
                say(
                    "\n".join(
                        [
                            *(found.with_example for found in breaks),
                            proposed.proof,
                            *re.findall(r"(?m)^[-+] .*|^[-+][A-Z].*", proposed.diff),
                        ]
                    )
                )
            mended = crawl(recording("opencart4")).items
        scores = [
            right_values("opencart3", sound, fields),
            *(right_values("opencart4", items, fields) for items in (broken, mended if rounds else broken)),
        ]
    return [style, ", ".join(sorted(noticed)), rounds, *(f"{right}/{values}" for right, values in scores)]
