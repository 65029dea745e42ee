"""What a model reads on a spider's pages, under the spider's own field names."""

import re
from collections.abc import Hashable, Sequence
from datetime import datetime
from decimal import Decimal
from difflib import SequenceMatcher
from functools import cache, cached_property, lru_cache
from typing import Any, NamedTuple

from emodels_pipeline.config.settings import Settings
from emodels_pipeline.document import Document
from emodels_pipeline.document.align import leaves
from emodels_pipeline.document.dates import date_readings, parse_date
from emodels_pipeline.document.result import evidence_in
from emodels_pipeline.document.structured import plain_text
from emodels_pipeline.document.values import NUMBER, parse_price, stated_number
from emodels_pipeline.errors import EmodelsError
from emodels_pipeline.extraction import Extractor
from emodels_pipeline.metrics import answer_key
from emodels_pipeline.models.registry import champions
from emodels_pipeline.scrapyutils.values import format_of
from emodels_pipeline.store.batches import live_batches
from emodels_pipeline.store.catalog import all_datasets
from emodels_pipeline.store.spider_history import CallbackRun, SampledPage
from emodels_pipeline.terminal import say

_RELIABLE_SHARE = 0.7
_TRIAL_PAGES = 4
_AMOUNT = re.compile(rf"(?:[A-Z]{{0,3}} ?[^\w\s]?) ?(?:{NUMBER.pattern}) ?(?:[^\w\s]|[A-Z]{{3}}|kr\.?|zł|Kč)?")
_CAPTION = re.compile(r"[^\W\d][^:\d]{0,30}:\s+(?=\S)")


@lru_cache(maxsize=2**14)
def value_key(text: str) -> Hashable:
    """Return what the spellings of one value share: its amount, its day, or its letters and digits."""
    text = plain_text(text)
    if len(text) < 40 and (days := date_readings(text)):
        return days[0]
    if _AMOUNT.fullmatch(text) and not re.match(r"[A-Z]{1,3}-?\d+$|0\d", text):
        return stated_number(text) or parse_price(text)
    return answer_key(text) or text


def without_caption(text: str) -> str:
    """`SKU: K-7` gives `K-7`."""
    return text[match.end() :] if (match := _CAPTION.match(text)) else text


class ModelValue(NamedTuple):
    """A value as the model spells it, the `text` that shows it, and the whole text `node` that this starts in."""

    value: str
    text: str
    node: str

    @property
    def keys(self) -> set[Hashable]:
        return {value_key(self.value), value_key(self.text)}

    def agrees_with(self, text: str) -> bool:
        return not self.keys.isdisjoint(map(value_key, (text, without_caption(text)))) or text == self.node

    def converted(self, kind: str, formats: Sequence[str]) -> object:
        """Give the value a Python type, or as a string the likest of some formats. Raises `ValueError` if it cannot."""
        if number_type := {"Decimal": Decimal, "float": float, "int": int}.get(kind):
            if (amount := stated_number(self.value)) is None:
                raise ValueError(f"{self.value!r} is no number")
            return number_type(amount)
        if kind in ("date", "datetime"):
            time = datetime.fromisoformat(self.value if "T" in self.value else str(parse_date(self.value)))
            return time.date() if kind == "date" else time
        return self.value.lower() in ("true", "instock") if kind == "bool" else self._likest_text(formats)

    def _likest_text(self, formats: Sequence[str]) -> str:
        """Choose among `12.5`, `12.50`, `$12.50` and `Price: $12.50`."""
        texts = [self.value, self.text]
        if (digits := NUMBER.search(self.text)) and not self.value[:1].isalpha():
            texts += [digits[0], f"{parse_price(self.text):f}"]
        if self.text in self.node:
            texts.append(self.node)

        def fit(text: str) -> float:
            likeness = max((SequenceMatcher(None, format_of(text), known).ratio() for known in {*formats}), default=0)
            # The words of a name take any format, so only a clear difference counts against the model's own.
            return likeness + 0.1 * (text == self.value and likeness < 1 and text[:1].isalpha())

        return max(texts, key=fit)


ModelRow = dict[str, list[ModelValue]]


class SecondOpinion:
    """Reads the fields of a callback's `sound` run: with the first model that knows each, else the shipped weights.

    Each model is a dataset's name or an exported folder.
    """

    def __init__(self, sound: CallbackRun, models: Sequence[str]) -> None:
        self._sound, self._models = sound, models
        self.is_reliable, self.usual_fields = cache(self._is_reliable), cache(self._usual_fields)

    @cached_property
    def trained(self) -> dict[str, Extractor]:
        """The trained model of each field that has one."""
        known: dict[str, Extractor] = {}
        for extractor in map(load_model, self._models):
            if extractor.is_list == self._sound.is_list:
                types = dict(extractor.types[extractor.rows_key].fields) if extractor.rows_key else extractor.types
                known = dict.fromkeys(types, extractor) | known
        return known

    def rows(self, document: Document, field: str) -> list[ModelRow]:
        """Return the page's item, or its list's rows, as the model that knows a field reads them."""
        return document.derived(_rows, self.trained.get(field) or self._shipped(field))

    def _shipped(self, field: str) -> Extractor:
        """Some fields take far longer to read than others, so each is read alone. A row is known by all of them."""
        if self._sound.is_list:
            return _for_fields(tuple(self._sound.fields), is_list=True)
        if "price" in self._sound.fields and field in product_reader().types:
            return product_reader()
        return _for_fields((field,), is_list=False)

    def values(self, document: Document, field: str) -> list[ModelValue]:
        return [value for row in self.rows(document, field) for value in row.get(field, [])]

    def agrees(self, document: Document, field: str, given: Sequence[str]) -> bool:
        """Tell whether the model reads most of what the spider gave for a page."""
        read = self.values(document, field)
        return sum(any(value.agrees_with(text) for value in read) for text in given) >= _RELIABLE_SHARE * len(given)

    def _is_reliable(self, field: str) -> bool:
        """Try the model on a few of the pages that the spider read while it worked."""
        try:
            verdicts = [self.agrees(page.document, field, page.values(field)) for page in self._trial_pages(field)]
        except EmodelsError as error:
            say(f"No model gives a second opinion on {field}. {error}")
            return False
        return sum(verdicts) >= _RELIABLE_SHARE * len(verdicts) > 0

    def _usual_fields(self, field: str) -> set[str]:
        """Name what the model finds in every row of the sound pages, even if that is not the spider's value."""
        rows = [row for page in self._trial_pages(field) for row in self.rows(page.document, field)]
        return {name for name in self._sound.fields if sum(name in row for row in rows) > 0.9 * len(rows)}

    def _trial_pages(self, field: str) -> list[SampledPage]:
        return [page for page in self._sound.sample if page.values(field)][:_TRIAL_PAGES]


def champions_of(source: str, settings: Settings) -> list[str]:
    """Name the datasets that have a champion and hold a source's records."""
    classes = {item_class for batch in live_batches(source) for item_class in batch.coverage}
    datasets = all_datasets(settings) if classes and champions() else {}
    return [name for name, dataset in datasets.items() if name in champions() and classes & {*dataset.item_classes}]


@lru_cache(maxsize=4)
def load_model(model: str) -> Extractor:
    """A wrapper was taught by the site's old design, so the model reads alone."""
    return Extractor.load(model, wrappers=False)


@cache
def product_reader() -> Extractor:
    return Extractor.for_page_type("product", wrappers=False)


@lru_cache(maxsize=32)
def _for_fields(fields: tuple[str, ...], *, is_list: bool) -> Extractor:
    typed = [f"{name}:price" if "price" in name.lower() else name for name in fields]
    return Extractor.for_fields(typed, records=is_list, wrappers=False)


def _rows(document: Document, extractor: Extractor) -> list[ModelRow]:
    result = extractor.extract(document)
    wholes: list[dict[str, Any]] = [result.item, result.evidence]
    # A product has its price and its stock in its first offer.
    items, proofs = ([{**whole, **(whole.get("offers") or [{}])[0]}] for whole in wholes)
    if extractor.rows_key:
        items, proofs = (whole.get(extractor.rows_key) or [] for whole in wholes)
    rows: list[ModelRow] = [{} for _ in items]
    for row, item, proof in zip(rows, items, proofs, strict=False):
        for name, value in item.items():
            for text, found in zip(leaves(value), evidence_in(proof.get(name)), strict=False):
                shown = node = found.text
                if found.start is not None and found.end is not None and document.nodes:
                    start, end = document.text_range((found.start, found.end))
                    shown, node = document.text[start:end] or shown, document.nodes[document.node_at(start)].text
                row.setdefault(name, []).append(ModelValue(str(text), shown, node))
    return rows
