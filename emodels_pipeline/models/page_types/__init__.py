"""The page types that need no training, in AutoExtract's schemas. A new one is a module, listed here."""

from emodels_pipeline.models.page_types import article, job_posting, lists, product, real_estate, vehicle

_OF_ONE_ITEM = (article.PAGE_TYPE, product.PAGE_TYPE, job_posting.PAGE_TYPE, real_estate.PAGE_TYPE, vehicle.PAGE_TYPE)
PAGE_TYPES = {page_type.name: page_type for page_type in (*_OF_ONE_ITEM, *lists.PAGE_TYPES)}
