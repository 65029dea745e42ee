"""What a model reads on a spider's pages, under the spider's own field names."""

import re
from collections.abc import Collection, Hashable, Iterable, Iterator, Sequence
from functools import cache, cached_property, lru_cache
from itertools import islice
from typing import Any, NamedTuple

from emodels_pipeline.config.settings import Settings
from emodels_pipeline.document import Document, Result
from emodels_pipeline.document.align import leaves
from emodels_pipeline.document.dates import date_readings
from emodels_pipeline.document.result import evidence_in
from emodels_pipeline.document.structured import plain_text
from emodels_pipeline.document.values import NUMBER, parse_price, stated_number
from emodels_pipeline.extraction import Extractor
from emodels_pipeline.metrics import answer_key
from emodels_pipeline.models.registry import champions
from emodels_pipeline.store.batches import live_batches
from emodels_pipeline.store.catalog import all_datasets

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


ModelRow = dict[str, list[ModelValue]]


class SecondOpinion:
    """Reads some fields with the first of some models that knows each, and the others with the shipped weights.

    Each model is a dataset's name or an exported folder.
    """

    def __init__(self, fields: Collection[str], models: Sequence[str] = (), *, is_list: bool = False) -> None:
        self.fields, self._models, self._is_list = list(fields), models, is_list

    @cached_property
    def trained(self) -> dict[str, Extractor]:
        """The trained model of each field that has one."""
        known: dict[str, Extractor] = {}
        for extractor in (load_model(model) for model in self._models):
            if extractor.is_list == self._is_list:
                types = dict(extractor.types[extractor.rows_key].fields) if extractor.rows_key else extractor.types
                known = {name: extractor for name in self.fields if name in types} | known
        return known

    def rows(self, document: Document, field: str) -> list[ModelRow]:
        """Return the page's item, or its list's rows, as the model that knows a field reads them."""
        extractor = self.trained.get(field) or self._shipped(field)
        readings: dict[Extractor, list[ModelRow]] = document.derived(_no_readings)
        if extractor not in readings:
            readings[extractor] = list(_rows(document, extractor.extract(document), extractor.rows_key))
        return readings[extractor]

    def _shipped(self, field: str) -> Extractor:
        """Some fields take far longer to read than others, so each is read alone. A row is known by all of them."""
        if self._is_list:
            return _for_fields(tuple(self.fields), is_list=True)
        if "price" in self.fields and field in product_reader().types:
            return product_reader()
        return _for_fields((field,), is_list=False)

    def values(self, document: Document, field: str) -> list[ModelValue]:
        return [value for row in self.rows(document, field) for value in row.get(field, [])]

    def agrees(self, document: Document, field: str, given: Sequence[str]) -> bool:
        """Tell whether the model reads most of what the spider gave for a page."""
        read = self.values(document, field)
        return sum(any(value.agrees_with(text) for value in read) for text in given) >= _RELIABLE_SHARE * len(given)

    def is_reliable(self, field: str, sound: Iterable[tuple[Document, Sequence[str]]]) -> bool:
        """Try the model on a few of the pages that the spider read while it worked."""
        pages = islice(((document, given) for document, given in sound if given), _TRIAL_PAGES)
        verdicts = [self.agrees(document, field, given) for document, given in pages]
        return sum(verdicts) >= _RELIABLE_SHARE * len(verdicts) > 0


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


def _no_readings(_: Document) -> dict[Extractor, list[ModelRow]]:
    return {}


def _rows(document: Document, result: Result, rows_key: str | None) -> Iterator[ModelRow]:
    # A product has its price and its stock in its first offer.
    wholes: list[dict[str, Any]] = [result.item, result.evidence]
    items, proofs = ([{**whole, **(whole.get("offers") or [{}])[0]}] for whole in wholes)
    if rows_key:
        items, proofs = (whole.get(rows_key) or [] for whole in wholes)
    for item, proof in zip(items, proofs, strict=False):
        row: ModelRow = {}
        for name, value in item.items():
            for text, found in zip(leaves(value), evidence_in(proof.get(name)), strict=False):
                shown = node = found.text
                if found.start is not None and found.end is not None and document.nodes:
                    start, end = document.text_range((found.start, found.end))
                    shown, node = document.text[start:end] or shown, document.nodes[document.node_at(start)].text
                row.setdefault(name, []).append(ModelValue(str(text), shown, node))
        yield row
