"""The error for a missing API key."""

from emodels_pipeline.errors import EmodelsError

__all__ = ["NoApiKey"]


class NoApiKey(EmodelsError):
    """The server asks for a key, and the client has none. A server on loopback may need none."""
