"""`emodels serve` under load, beside `emodels extract` on the same URLs, and the client's memory on a long input.

Arguments: the number of queries for the demo's small pages (5,000), and the page type (product). The real pages of
`shops` get a twentieth as many. Linux only.
"""

import asyncio
import json
import re
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import quantiles
from tempfile import TemporaryDirectory

import psutil

from benchmarks.harness import corpus_rows, emodels, print_table
from emodels_pipeline.autoextract import Request, aio
from emodels_pipeline.autoextract.stats import AggStats
from emodels_pipeline.spiders.demo import SHOPS
from tests.mockserver import MockServer
from tests.server.serving import answering

CONNECTIONS = 20
WARM_UP = 60


@contextmanager
def server() -> Iterator[tuple[str, psutil.Process]]:
    command = [sys.executable, "-m", "emodels_pipeline", "serve", "--port", "0", "--allow-private"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            yield re.findall(r"http://\S+/v1/extract", process.stderr.readline())[0], psutil.Process(process.pid)
        finally:
            process.terminate()


def family(process: psutil.Process) -> list[psutil.Process]:
    return [process, *process.children(recursive=True)]


async def load(urls: list[str], page_type: str, endpoint: str, process: psutil.Process) -> dict[str, object]:
    stats, latencies, megabytes = AggStats(), [], []
    queries = (Request(url, page_type) for url in urls)
    async with aio.create_session(CONNECTIONS) as session:
        options = {"endpoint": endpoint, "session": session, "n_conn": CONNECTIONS, "agg_stats": stats}
        for waiting in aio.request_parallel_as_completed(queries, **options):
            latencies.append((await waiting).response_stats[-1].time_total)
            if len(latencies) in (len(urls) // 5, len(urls)):
                megabytes.append(round(sum(member.memory_info().rss for member in family(process)) / 2**20))
    percentiles = quantiles(latencies, n=100)
    return {
        "Queries with an item": f"{stats.n_extracted_queries} of {len(urls)}",
        "Retries": stats.n_attempts - len(urls),
        "Latency, median": f"{percentiles[49] * 1000:.0f} ms",
        "Latency, 99th percentile": f"{percentiles[98] * 1000:.0f} ms",
        "Server and workers, after a fifth and at the end": f"{megabytes[0]} MB, {megabytes[1]} MB",
    }


def cpu_seconds(process: psutil.Process) -> float:
    return sum(sum(member.cpu_times()[:2]) for member in family(process))


def against_extract(bodies: list[bytes], count: int, page_type: str, folder: Path) -> dict[str, object]:
    """Compare a server that has started with the command less what it takes for one page."""
    with MockServer({f"/{number}": bodies[number % len(bodies)] for number in range(count)}) as site:
        urls = list(map(site.url, site.routes))
        (folder / "urls.txt").write_text("\n".join(urls))
        # The server learns no wrapper, and learning them for many shops on one host would only slow the command.
        options = ("--page-type", page_type, "--no-wrappers", "-o", folder / "items.jsonl")
        start, batch = (emodels("extract", source, *options) for source in (urls[0], folder / "urls.txt"))
        with server() as (endpoint, process):
            asyncio.run(load(urls[:WARM_UP], page_type, endpoint, process))
            started, cpu_to_start = time.perf_counter(), cpu_seconds(process)
            figures = asyncio.run(load(urls, page_type, endpoint, process))
            seconds, cpu = time.perf_counter() - started, cpu_seconds(process) - cpu_to_start
    return figures | {
        "CPU-seconds to start, serve and extract": f"{cpu_to_start:.1f}, {start.cpu_seconds:.1f}",
        "Pages a second, serve": count / seconds,
        "Pages a second, extract": count / (batch.seconds - start.seconds),
        "Throughput of serve to extract (target 0.85)": (batch.seconds - start.seconds) / seconds,
        "The same by CPU time": (batch.cpu_seconds - start.cpu_seconds) / cpu,
    }


def client_megabytes(count: int, folder: Path) -> int:
    """Return the command line's peak memory against a stand-in that answers at once."""
    source, output = folder / "many.txt", folder / "many.jsonl"
    with source.open("w") as file:
        file.writelines(f"https://shop.example/products/{number}\n" for number in range(count))
    with MockServer({"/": answering()}) as stand_in:
        options = ["-o", output, "--batch-size", "100", "--shuffle", "--api-endpoint", stand_in.url(), "-L", "ERROR"]
        with psutil.Popen([sys.executable, "-m", "emodels_pipeline.autoextract", source, *options]) as client:
            peak = 0
            while client.poll() is None:
                peak = max(peak, client.memory_info().rss)
                time.sleep(0.05)
    with output.open() as rows:
        if client.returncode or sum("article" in json.loads(row) for row in rows) != count:
            raise RuntimeError("The client did not write a result for every line.")
    return round(peak / 2**20)


def main(count: str = "5000", page_type: str = "product") -> None:
    small = [labelled.page.body for shop in SHOPS for labelled in shop.pages(20)]
    real = [row["body"] for row in corpus_rows("shops")]
    with TemporaryDirectory() as folder:
        demo = against_extract(small, int(count), page_type, Path(folder))
        shops = against_extract(real, int(count) // 20, page_type, Path(folder))
        header = (f"{page_type}, {CONNECTIONS} connections", "The demo's pages", "Real pages")
        print_table(header, [(name, figure, shops[name]) for name, figure in demo.items()])
        sizes = (20 * int(count), 200 * int(count))
        print_table(("Client, lines", "MB"), [(f"{lines:,}", client_megabytes(lines, Path(folder))) for lines in sizes])


if __name__ == "__main__":
    main(*sys.argv[1:])
