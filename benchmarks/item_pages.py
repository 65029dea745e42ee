"""Which real pages give a crawl a row: `python -m benchmarks.item_pages`.

Each page of WCXB's test sites is read alone, as the first page of a crawl is.
"""

import os
from collections import Counter
from tempfile import TemporaryDirectory

from benchmarks.fit_page_types import typed_rows
from benchmarks.harness import print_table
from emodels_pipeline.config.targets import TargetSettings
from emodels_pipeline.crawling.reading import Fetched, SiteReader
from emodels_pipeline.document import Document, Page
from emodels_pipeline.store.visit import Visit

PAGE_TYPES = ("product", "article")


def gives_row(page: Page, page_type: str) -> bool:
    fetched = Fetched(Visit.of(page.url, page), Document(page))
    SiteReader(TargetSettings(url=page.url, page_type=page_type)).read([fetched])
    return bool(fetched.line)


def main() -> None:
    pages: Counter[str] = Counter()
    rows: Counter[tuple[str, str]] = Counter()
    with TemporaryDirectory() as folder:
        os.environ["EMODELS_REPOSITORY"] = folder
        for row in typed_rows(test=True):
            pages[row["page_type"]] += 1
            for page_type in PAGE_TYPES:
                rows[row["page_type"], page_type] += gives_row(Page(row["url"], row["body"]), page_type)
    table = [[kind, count, *(rows[kind, name] for name in PAGE_TYPES)] for kind, count in sorted(pages.items())]
    print_table(["Kind of page", "Pages", *(f"Rows as `{name}`" for name in PAGE_TYPES)], table)


if __name__ == "__main__":
    main()
