"""A dataset's records as a table to correct, and the labels in it that its champion disputes."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

from emodels_pipeline.config.settings import Settings
from emodels_pipeline.document import Document, Result
from emodels_pipeline.document.result import evidence_in
from emodels_pipeline.errors import PageError
from emodels_pipeline.extraction import Extractor
from emodels_pipeline.extraction.corrections.correctable import Correctable, OpenPage
from emodels_pipeline.extraction.corrections.items import Columns, ItemRow, PageItems
from emodels_pipeline.extraction.corrections.places import shown_at
from emodels_pipeline.fields.inference import infer_field
from emodels_pipeline.metrics import compare
from emodels_pipeline.models import registry
from emodels_pipeline.store.batches import StoredBatch, live_batches
from emodels_pipeline.store.bodies import Bodies
from emodels_pipeline.store.catalog import dataset_settings
from emodels_pipeline.store.corrections import Log
from emodels_pipeline.store.records import PERSON, labelled_page
from emodels_pipeline.store.views import latest_records, select_members
from emodels_pipeline.wrappers.examples import quote

_MEMORY = "1GB"
_ROWS = "records"
_CONFIDENT = 0.9
_PAGES_AT_ONCE = 10
_COLUMNS = "url, site, body_hash, content_type, status, item_class, labelled_by, labels, parts, renderer"


class DatasetItems(Correctable):
    """Records without a URL are left out, since a correction is of one URL."""

    kind = "datasets"

    def __init__(self, name: str, settings: Settings) -> None:
        super().__init__(name, settings, dataset=name)
        dataset_settings(name, settings)
        self._batches: list[StoredBatch] | None = None
        self._by_url: dict[str, list[dict[str, Any]]] = {}
        self._answers: dict[str, Result] = {}
        self._rows: list[ItemRow] | None = None

    @cached_property
    def extractor(self) -> Extractor | None:
        return Extractor.load(self.name, wrappers=False) if registry.find_champion(self.name) else None

    def rows(self) -> list[ItemRow]:
        by_url = self._records()
        if self._rows is None:
            self._rows = [row for url, records in by_url.items() for row in self._rows_of(url, records)]
        return self._rows

    def _rows_of(self, url: str, records: Sequence[Mapping[str, Any]]) -> Iterator[ItemRow]:
        for key, record in zip(_keys(url, len(records)), records, strict=True):
            labels, by = json.loads(record["labels"]), record["labelled_by"]
            disputes = {} if by == PERSON else _disputes(labels, self._answers.get(url, Result(url)))
            yield ItemRow(key, url, url, record["site"], labels, {}, dict.fromkeys(labels, by), disputes)

    def open(self, page_url: str) -> OpenPage:
        if not (records := self._records().get(page_url)):
            raise PageError("the page is no longer in the dataset")
        body = Bodies()[records[0]["body_hash"]]
        labelled = [labelled_page(record, body) for record in records]
        document, by = Document(labelled[0].page), records[0]["labelled_by"]
        items = [dict(one.labels) for one in labelled]
        proofs = [{at: shown_at(document, one.labels[at], one.spans[at], by) for at in one.spans} for one in labelled]
        types = {name: infer_field(item.get(name) for item in items) for item in items for name in item}
        keys = _keys(page_url, len(records))

        def page_with(values: list[dict[str, Any]]) -> PageItems:
            if len(values) == 1:
                return PageItems(document, Result(page_url, values[0], proofs[0]), Columns(types))
            columns = Columns(types, rows=_ROWS, keys=lambda _: keys)
            return PageItems(document, Result(page_url, {_ROWS: values}, {_ROWS: [*proofs]}), columns)

        # A corrected page is shown with its corrections, and the log has its labels from before them.
        logged = (one.page.labels for one in self.log().active() if one.page.saved.url == page_url)
        return OpenPage(page_with(next((old for old in logged if len(old) == len(items)), items)), page_with(items))

    def check_some(self) -> int:
        """Have the champion read a few more pages, to dispute their labels. Return how many it has yet to read."""
        waiting = [own[0] for url, own in self._records().items() if len(own) == 1 and url not in self._answers]
        if not (waiting and self.extractor):
            return 0
        records, bodies = [one for one in waiting[:_PAGES_AT_ONCE] if one["site"] == waiting[0]["site"]], Bodies()
        pages = [labelled_page(record, bodies[record["body_hash"]]).page for record in records]
        self._answers |= {result.url: result for result in self.extractor.extract_many(pages)}
        self._rows = None
        return len(waiting) - len(records)

    def _labels(self, page: OpenPage) -> dict[str, Any]:
        own = page.own.result
        labels = own.item[_ROWS] if page.own.columns.rows else [own.item]
        return {"item_class": self._records()[own.url][0]["item_class"], "labels": labels}

    def _rows_after(self, log: Log, rows: Sequence[ItemRow], edited: set[str]) -> Iterable[ItemRow]:
        items = (item for page in log.entries[-1].pages for item in page.items)
        values = {item.key: {one.field: one.value for one in item.corrections} for item in items}
        return (row._replace(values={**row.values, **values.get(row.key, {})}) for row in rows)

    def _records(self) -> dict[str, list[dict[str, Any]]]:
        """Return each page's current records. Of a page with several classes of item, those of the first."""
        dataset = dataset_settings(self.name, self.settings)
        batches = [batch for batch in live_batches() if batch.holds(dataset.item_classes)]
        if batches != self._batches:
            with latest_records(batches, _MEMORY) as connection:
                members, _ = select_members(connection, dataset)
                sql = f"SELECT {_COLUMNS} FROM ({members}) WHERE url <> '' ORDER BY site, url, item_class, position"
                records = connection.sql(sql).to_arrow_table().to_pylist()
            by_url: dict[str, list[dict[str, Any]]] = {}
            for record in records:
                own = by_url.setdefault(record["url"], [])
                if not own or own[0]["item_class"] == record["item_class"]:
                    own.append(record)
            self._by_url, self._batches, self._rows = by_url, batches, None
        return self._by_url


def _keys(url: str, count: int) -> list[str]:
    return [url] if count == 1 else [f"{url} {position}" for position in range(count)]


def _disputes(labels: Mapping[str, Any], answer: Result) -> dict[str, str]:
    return {
        name: f"the model reads {name} as {quote(answer.item[name])}"
        for name, label in labels.items()
        if min((at.confidence for at in evidence_in(answer.evidence.get(name))), default=0) >= _CONFIDENT
        and compare(label, answer.item[name]).f1 < 0.5
    }
