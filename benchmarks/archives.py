"""Archives: output and speed against cmoncrawl 1.1.8, memory on an archive ten times the size, and the real samples.

python -m benchmarks.archives [--pages N] [--memory-pages N]
"""

import argparse
import io
import json
import os
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, repeat
from pathlib import Path
from typing import Any

from warcio import ArchiveIterator, StatusAndHeaders, WARCWriter

from benchmarks.harness import SHARED, Usage, corpus_rows, emodels, measure, peer_python, print_table
from emodels_pipeline.config.fetch import CommonCrawlSettings, FetchSettings
from emodels_pipeline.sources.commoncrawl import CommonCrawlClient
from emodels_pipeline.sources.warc import read_archive
from tests.mockserver import MockServer, Reply

PLUGIN = """
from {extractors} import PageExtractor
from {transforms} import get_attribute_transform, get_tags_transform, get_text_list_transform, get_text_transform

extractor = PageExtractor(
    header_css_dict={{"title": "title", "description": "meta[name='description']"}},
    header_extract_dict={{"title": get_text_transform, "description": get_attribute_transform("content")}},
    content_css_dict={{"headline": "h1", "author": ".author, [rel='author']", "text": "article"}},
    content_extract_dict={{
        "headline": [get_text_transform, str.strip],
        "author": lambda tag: tag.get_text(" ", strip=True),
        "text": [get_tags_transform("p"), get_text_list_transform("\\n")],
    }},
)
"""

# `cmon` has no mode for local archives, so the peer is run through its own pipeline.
PEER = """
import asyncio, logging, sys
from pathlib import Path
from cmoncrawl.integrations.extract import create_router, load_config
from cmoncrawl.processor.pipeline.downloader import WarcIterator
from cmoncrawl.processor.pipeline.pipeline import ProcessorPipeline
from cmoncrawl.processor.pipeline.streamer import StreamerFileJSON
logging.disable()
routes, output, archive = map(Path, sys.argv[1:])
with WarcIterator(archive) as pages:
    pipeline = ProcessorPipeline(create_router(load_config(routes)), pages, StreamerFileJSON(output, None, 500_000))
    asyncio.run(pipeline.process_domain_record(None, {}))
"""


def write_archive(path: Path, rows: Iterable[dict[str, Any]]) -> Path:
    with path.open("wb") as file:
        writer = WARCWriter(file)
        for row in rows:
            http = StatusAndHeaders("200 OK", [("Content-Type", "text/html")], protocol="HTTP/1.1")
            body = io.BytesIO(row["body"])
            writer.write_record(writer.create_warc_record(row["url"], "response", body, http_headers=http))
    return path


def write_routes(folder: Path, extractors: str, transforms: str) -> Path:
    folder.mkdir()
    (folder / "five.py").write_text(PLUGIN.format(extractors=extractors, transforms=transforms))
    routes = {"extractors_path": str(folder), "routes": [{"regexes": [".*"], "extractors": [{"name": "five"}]}]}
    (folder / "routes.json").write_text(json.dumps(routes))
    return folder / "routes.json"


def extract(routes: Path, archive: Path) -> Usage:
    output = archive.with_suffix(".ours")
    return emodels("archive", "extract", routes, output, archive, "warc")


def read_output(folder: Path) -> list[dict[str, Any]]:
    with (folder / "0_file.jsonl").open(encoding="utf-8") as file:
        lines = [json.loads(line) for line in file]
    # The peer's offset is how far its buffer had read, not where the record is.
    return [line | {"domain_record": line["domain_record"] | {"offset": None}} for line in lines]


def compare(ours: dict[str, Any], theirs: dict[str, Any], body: bytes) -> str:
    if ours == theirs:
        return "same"
    try:
        body.decode()
    except UnicodeDecodeError:
        return "differs: not UTF-8, and the peer ignores <meta charset>"
    fields = ", ".join(name for name in ours | theirs if ours.get(name) != theirs.get(name))
    return f"differs in {fields}: {ours['url']}"


def against_peer(folder: Path, routes: Path, rows: list[dict[str, Any]]) -> Iterator[tuple[object, ...]]:
    archive = write_archive(folder / "articles.warc.gz", rows)
    modules = "cmoncrawl.processor.pipeline.extractor", "cmoncrawl.processor.extraction.utils"
    python, output = peer_python("cmoncrawl", "cmoncrawl==1.1.8"), folder / "peer-output"
    theirs = measure([python, "-W", "ignore", "-c", PEER, write_routes(folder / "peer", *modules), output, archive])
    ours = extract(routes, archive)
    for name in ("seconds", "cpu_seconds"):
        mine, peer = getattr(ours, name), getattr(theirs, name)
        yield f"Speed-up in {name.replace('cpu_', 'CPU-')} ({peer:.1f} / {mine:.1f})", peer / mine, "2 or more"
    pairs = zip(read_output(archive.with_suffix(".ours")), read_output(output), rows, strict=True)
    verdicts = Counter(compare(mine, peer, row["body"]) for mine, peer, row in pairs)
    for verdict, count in verdicts.most_common():
        yield f"Pages of {len(rows)} whose line is the same" if verdict == "same" else f"... {verdict}", count, ""


def memory(folder: Path, routes: Path, rows: list[dict[str, Any]]) -> tuple[object, ...]:
    archives = [write_archive(folder / f"{n}.warc.gz", chain(*repeat(rows, n))) for n in (1, 10)]
    small, large = (extract(routes, archive).peak_megabytes for archive in archives)
    return f"Peak memory, {10 * len(rows)} / {len(rows)} pages ({large:.0f} / {small:.0f} MB)", large / small, "flat"


def sample_archives() -> Iterator[tuple[object, ...]]:
    for path in sorted((SHARED / "samples" / "warc").iterdir()):
        with path.open("rb") as file:
            records = ArchiveIterator(file, arc2warc=True)
            bodies = [
                record.content_stream().read() for record in records if record.rec_type in ("response", "resource")
            ]
        same = [getattr(page, "body", None) for page in read_archive(path)] == bodies
        yield f"{path.name}: {len(bodies)} page, as warcio reads it", same, True


def sample_replies() -> Iterator[tuple[object, ...]]:
    """Replay the index's recorded replies on loopback."""
    paths = sorted((SHARED / "samples" / "cdx").iterdir())
    (crawls, *replies) = [json.loads(line) for path in paths for line in path.read_text().splitlines()]

    def answer(request: Any) -> Reply:
        if "showNumPages" in request.query:
            return Reply(json.dumps({"pages": len(replies)}))
        reply = replies[int(request.query["page"][0])]
        return Reply(reply["response_text"], reply["response_status_code"])

    with MockServer({"/collinfo.json": crawls["response_text"], "*": answer}) as server:
        query = CommonCrawlSettings(urls=["commoncrawl.org/*"], index_url=server.url(), max_requests_per_second=1000)
        with CommonCrawlClient(query, FetchSettings()) as client:
            listed = client.crawls()
        with CommonCrawlClient(query.model_copy(update={"crawls": [listed[0].id]}), FetchSettings()) as client:
            captures = list(client.search())
    yield "Crawls read from the recorded list", len(listed), crawls["response_text"].count('"cdx-api"')
    expected = sum(reply["response_text"].count('"urlkey"') for reply in replies)
    yield f"Captures read from {len(replies)} recorded replies", len(captures), expected


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pages", type=int, help="how many of the articles to compare on (all)")
    parser.add_argument("--memory-pages", type=int, default=200, help="the pages of the smaller archive")
    given, rows = parser.parse_args(), corpus_rows("articles")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        os.environ["EMODELS_REPOSITORY"] = name
        routes = write_routes(folder / "plugins", "emodels_pipeline.plugins", "emodels_pipeline.plugins")
        table = [
            *against_peer(folder, routes, rows[:: len(rows) // (given.pages or len(rows))][: given.pages]),
            memory(folder, routes, rows[: given.memory_pages]),
            *sample_archives(),
            *sample_replies(),
        ]
    print_table(("Measure", "Result", "Target"), table)


if __name__ == "__main__":
    main()
