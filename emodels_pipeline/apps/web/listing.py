"""Searching and sorting a table's rows as a person reads them."""

import re
from collections.abc import Sequence
from decimal import Decimal

from pydantic import BaseModel, NonNegativeInt

from emodels_pipeline.document.dates import parse_date
from emodels_pipeline.document.nested import addressed
from emodels_pipeline.document.values import NUMBER, PLAIN_NUMBER, parse_price
from emodels_pipeline.extraction.corrections.items import ItemRow
from emodels_pipeline.fields.inference import infer_field
from emodels_pipeline.wrappers.contract import spread

_TOKEN = re.compile(rf"({NUMBER.pattern})|[^\W\d]+")
_NEGATIVE = re.compile(r"\W?[-−]\W?\d")
_TYPE_SAMPLE = 50


class TableQuery(BaseModel):
    search: str = ""
    sort: str = ""
    descending: bool = False
    offset: NonNegativeInt = 0

    def of(self, rows: Sequence[ItemRow]) -> list[ItemRow]:
        """Return the rows that have all the words, in order. Empty cells come last either way."""
        found = list(rows)
        for word in self.search.casefold().split():
            found = [row for row in found if word in " ".join(map(_text, [row.url, *row.values.values()])).casefold()]
        texts = {row.key: text for row in found if (text := _text(row.values.get(self.sort)))}
        if infer_field(spread(list(texts.values()), _TYPE_SAMPLE)).kind == "date":
            texts = {key: f"{parse_date(text) or ''} {text}" for key, text in texts.items()}
        filled = [row for row in found if row.key in texts]
        filled.sort(key=lambda row: _natural_key(texts[row.key]), reverse=self.descending)
        return filled + [row for row in found if row.key not in texts]


def number_in(value: object) -> Decimal | None:
    """Return the amount of `$1,874.15` or `1.874,15 €`. A plain number's dot is a decimal point."""
    if PLAIN_NUMBER.fullmatch(text := _text(value)):
        return Decimal(text)
    amount = parse_price(text)
    return -abs(amount) if amount and _NEGATIVE.match(text) else amount


def _natural_key(text: str) -> list[tuple[str, Decimal]]:
    """Words go by the alphabet and numbers by their size. Marks, such as a currency's sign, do not count."""
    key = [
        ("", parse_price(token[0]) or Decimal()) if token[1] else (token[0].casefold(), Decimal())
        for token in _TOKEN.finditer(text)
    ]
    return [("", number_in(text) or Decimal()), *key[1:]] if key and not key[0][0] else key


def _text(value: object) -> str:
    return " ".join(str(leaf) for _, leaf in addressed(value))
