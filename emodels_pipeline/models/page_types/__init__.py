"""The page types that need no training, in AutoExtract's schemas. A new one is a module, listed here."""

from emodels_pipeline.document import Document, Result
from emodels_pipeline.models.page_types import article, item_lists, job_posting, posts, product, real_estate, vehicle
from emodels_pipeline.models.page_types.page_type import PageType

PAGE_TYPES: dict[str, PageType] = {
    page_type.name: page_type
    for page_type in (
        *(article.PAGE_TYPE, product.PAGE_TYPE, job_posting.PAGE_TYPE, real_estate.PAGE_TYPE, vehicle.PAGE_TYPE),
        *(item_lists.PRODUCT_LIST, item_lists.ARTICLE_LIST, posts.FORUM_POSTS, posts.COMMENTS, posts.REVIEWS),
    )
}


def extract_page(document: Document, page_type: str) -> Result:
    return PAGE_TYPES[page_type].read(document)
