"""Keeping the secrets that a crawl is given out of its log, its errors and its stats."""

import io
import re
from collections.abc import Iterator, Mapping
from typing import Any
from urllib.parse import quote, quote_plus

from emodels_pipeline.errors import SECRET_NAME, without_passwords


class MaskedOutput(io.TextIOWrapper):
    """Standard error, with asterisks for each argument, setting and header whose name says that it is a secret."""

    def __init__(self, job: Mapping[str, Any]) -> None:
        super().__init__(io.FileIO(2, "w", closefd=False), "utf-8", "backslashreplace", write_through=True)
        spellings = {form for text in _secrets(job) for form in (text, quote(text), quote_plus(text), repr(text)[1:-1])}
        longest_first = sorted(spellings, key=len, reverse=True)
        self._secrets = re.compile(rf"(?<![^\W_])(?:{'|'.join(map(re.escape, longest_first)) or '(?!)'})(?![^\W_])")

    def write(self, text: str) -> int:
        return super().write(self.masked(text))

    def masked(self, text: str) -> str:
        return self._secrets.sub("***", without_passwords(text))


def _secrets(values: Mapping[str, Any]) -> Iterator[str]:
    for name, value in values.items():
        if isinstance(value, Mapping):
            yield from _secrets(value)
        elif value and isinstance(value, str) and SECRET_NAME.search(name):
            yield value
