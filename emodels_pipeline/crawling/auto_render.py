"""`render = "auto"` in a crawl."""

from collections.abc import Sequence

from emodels_pipeline.crawling.links import page_links
from emodels_pipeline.crawling.reading import Fetched, SiteReader
from emodels_pipeline.crawling.urls import address_of
from emodels_pipeline.crawling.visits import Visitor
from emodels_pipeline.sources.rendering import is_empty_shell, url_template


def rendered_where_better(pages: Sequence[Fetched], visitor: Visitor, reader: SiteReader) -> list[Fetched]:
    """Replace each page that shows no item with its rendering, if that shows one, or links to more pages."""
    choice = visitor.rendering
    plain = {page.visit.url: page for page in pages}
    orders = [
        visitor.order_rendered(url)
        for url, page in plain.items()
        if not (page.error or page.visit.is_rendered)
        and (page.seems_item or page.document.tree.find(".//script") is not None)
        and choice.worth_rendering(url_template(url), page.document.page, page.seems_item)
    ]
    rendered = []
    for order in orders:
        if not isinstance(page := visitor.collect(order), str):
            rendered.append(page)
        elif is_empty_shell(plain[order.url].document):
            plain[order.url].error = f"it cannot be rendered: {page}"
    reader.read(rendered)
    for page in rendered:
        url = page.visit.url
        is_better = not page.error and bool(page.seems_item or _links(page) - _links(plain[url]))
        choice.record(url_template(url), is_better)
        if is_better:
            plain[url] = page
    return list(plain.values())


def _links(page: Fetched) -> set[str]:
    return {link.url for link in page_links(page.document, address_of(page.visit.final_url).origin)}
