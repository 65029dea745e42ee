"""The asyncio client."""

from emodels_pipeline.autoextract.aio.client import (
    RequestError,
    create_session,
    request_parallel_as_completed,
    request_raw,
)

__all__ = ["RequestError", "create_session", "request_parallel_as_completed", "request_raw"]
