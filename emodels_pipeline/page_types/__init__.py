"""The page types that need no training, in AutoExtract's schemas."""

from emodels_pipeline.document import Document, Page, Result
from emodels_pipeline.page_types import article, job_posting, product
from emodels_pipeline.page_types.findings import as_result
from emodels_pipeline.page_types.page_fields import page_language as page_language
from emodels_pipeline.page_types.probability import probability
from emodels_pipeline.page_types.survey import Survey

_READERS = {"article": article, "product": product, "jobPosting": job_posting}

# Each page type's fields.
PAGE_TYPES: dict[str, tuple[str, ...]] = {
    name: ("url", "probability", *reader.FIELDS) for name, reader in _READERS.items()
}


def extract_page(document: Document, page_type: str) -> Result:
    """Read a page as one of the `PAGE_TYPES`. A page of another kind has a low `probability`."""
    reader = _READERS[page_type]
    survey = Survey(document, reader.KINDS)
    fields = {"url": document.url, "probability": probability(survey, page_type), **reader.read(survey)}
    return as_result(document, fields, survey.centre)


def load_page_type(page_type: str) -> None:
    """Load now what the first page would, so that its time is not the page's and forked workers share it."""
    extract_page(
        Document(Page.from_html("<h1>A title</h1><p>A text that is long enough to have a language.")), page_type
    )
