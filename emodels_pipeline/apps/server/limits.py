"""What one server takes on. A page's size, redirects and download time are limited where it is fetched."""

from dataclasses import dataclass

from emodels_pipeline.autoextract.constants import API_TIMEOUT
from emodels_pipeline.sources.fetch import REQUESTS_PER_HOST


@dataclass(frozen=True)
class Limits:
    request_bytes: int = 32 * 2**20
    request_seconds: float = 60.0
    # Over all the requests that are open.
    held_bytes: int = 256 * 2**20
    queued_queries: int = 2000
    downloads_per_domain: int = REQUESTS_PER_HOST
    # Pages that are being downloaded, or wait for a worker.
    held_pages: int = 100
    extraction_seconds: float = 120.0
    query_seconds: float = API_TIMEOUT
