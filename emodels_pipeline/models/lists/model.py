"""The list model: pages in, and for each its records, its next page and their evidence out."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import Self

from emodels_pipeline.document import Document, Evidence, Page, Proof, Result, Value
from emodels_pipeline.document.error_page import is_error_page
from emodels_pipeline.document.mention import Mention
from emodels_pipeline.errors import PageError
from emodels_pipeline.fields.field import Field
from emodels_pipeline.models.calibration import Calibration
from emodels_pipeline.models.lists.finding import ListKind, find_list
from emodels_pipeline.models.lists.listing import FoundList, field_value
from emodels_pipeline.models.lists.pager import describe_links
from emodels_pipeline.models.lists.picking import FieldColumn, asked_columns, every_column, under_header
from emodels_pipeline.models.lists.shown import ShownList
from emodels_pipeline.models.lists.tagged import tagged_columns
from emodels_pipeline.models.lists.weights import ListWeights, shipped_weights
from emodels_pipeline.models.model import Model, TaggerMode
from emodels_pipeline.models.ranking.ranker import choice_probabilities

# Many pages have a form for comments or reviews and none to show. At a lower threshold its fields pass for rows.
_OF_REPLIES = Calibration(threshold=0.3)


class ListModel(Model):
    """Reads `{"records": [...], "next": URL}`. With no fields, a record has every column that the rows show."""

    def __init__(self, weights: ListWeights, wanted: ListKind = "rows", heading: str = "") -> None:
        self.weights = weights
        self.wanted: ListKind = wanted
        self._heading = heading
        self.fields = {
            "records": Field("records", is_list=True, fields=tuple(weights.fields.items())),
            "next": Field("url", normalised=True),
        }

    @classmethod
    def pretrained(cls, schema: Mapping[str, Field] | None = None, wanted: ListKind = "rows") -> Self:
        """Return the shipped model. The schema is that of one row, or has a single field of the type `records`."""
        fields = dict(schema or {})
        nested = [field for field in fields.values() if field.kind == "records"]
        if len(nested) == 1 == len(fields.keys() - {"next"}):
            fields = dict(nested[0].fields)
        return cls(replace(shipped_weights(), fields=fields), wanted)

    def warm(self) -> None:
        """Load now what the first page would, so that processes forked later share it."""
        rows = "".join(f'<li><a href="/{day}">Name</a> $1, {day} May 2020</li>' for day in (1, 2, 3))
        self.read([Document(Page.from_html(f"<ul>{rows}</ul>"))], thresholds={"records": 0})

    def thresholds(self, precision: float | None = None) -> dict[str, float]:
        """Return the confidence that a value needs: for the best F1, or else for a precision."""
        names = ("records", *(f"records.{name}" for name in self.weights.fields), "next")
        calibrations = {name: self.weights.calibration(name) for name in names}
        if self.wanted in ("comments", "reviews"):
            calibrations["records"] = _OF_REPLIES
        return {name: calibration.threshold_for(precision) for name, calibration in calibrations.items()}

    def read(
        self,
        documents: Sequence[Document],
        *,
        thresholds: Mapping[str, float] | None = None,
        tagger_mode: TaggerMode = "tuned",
        vote: bool = True,
    ) -> list[Result]:
        """Read each page by itself: it is a page's rows that vote, and there is no reader."""
        limits = self.thresholds() | dict(thresholds or {})
        results = []
        for document in documents:
            try:
                results.append(self._read(document, limits))
            except PageError as error:
                results.append(Result(document.url, error=str(error)))
        return results

    def _read(self, document: Document, thresholds: Mapping[str, float]) -> Result:
        item: dict[str, Value] = {"records": [], "next": None}
        evidence: dict[str, Proof] = {}
        if is_error_page(document):
            return Result(document.url, item)
        listing = find_list(document, self.weights, self.wanted, self._heading)
        if listing and (rows := self._rows(document, listing, thresholds)):
            item["records"], evidence["records"] = [row.item for row in rows], [row.evidence for row in rows]
        if link := _next_link(document, self.weights, thresholds["next"]):
            item["next"], evidence["next"] = link
        return Result(document.url, item, evidence)

    def _columns(self, listing: FoundList) -> dict[str, FieldColumn]:
        fields = self.weights.fields
        if not fields:
            return every_column(listing)
        trained = {}
        if isinstance(listing, ShownList):
            for name, trees in self.weights.own.items():
                if not under_header(listing, name, fields[name]):
                    trained[name] = FieldColumn(fields[name], listing.trained_column(fields[name], trees))
        untrained = {name: field for name, field in fields.items() if name not in trained}
        found = trained | asked_columns(listing, untrained)
        if self.wanted == "rows" and isinstance(listing, ShownList):
            found |= tagged_columns(listing, fields, found)
        return {name: found.get(name, FieldColumn(field, {})) for name, field in fields.items()}

    def _rows(self, document: Document, listing: FoundList, thresholds: Mapping[str, float]) -> list[Result]:
        """Return each row that has a value, if the page is likely enough to have a list."""
        if listing.confidence < thresholds["records"]:
            return []
        columns = self._columns(listing)
        rows = {number: Result(document.url, dict.fromkeys(columns)) for number in _without_copies(listing)}
        for name, (field, by_row) in columns.items():
            calibrated = cache(self.weights.calibration(f"records.{name}").confidence)
            threshold = thresholds.get(f"records.{name}", thresholds["records"])
            for number in rows.keys() & by_row.keys():
                confidence = calibrated(min(by_row[number].confidence, listing.confidence))
                mentions = by_row[number].mentions if field.is_list else _as_one(by_row[number].mentions)
                valid = [(value, mention) for mention in mentions if (value := field_value(document, field, mention))]
                if valid and confidence >= threshold:
                    values = [value for value, _ in valid]
                    proofs: list[Proof] = [mention.evidence(document, confidence, "model") for _, mention in valid]
                    rows[number].item[name] = values if field.is_list else values[0]
                    rows[number].evidence[name] = proofs if field.is_list else proofs[0]
        return [row for row in rows.values() if row.evidence]


def _without_copies(listing: FoundList) -> list[int]:
    """Return the rows' numbers, less those that repeat all of a linked row, as pages do for each size of screen."""
    if listing.are_posts or listing.has_headers:
        return list(range(listing.size))
    urls, images = listing.role("url"), listing.role("image")
    firsts: dict[object, int] = {}
    for row in range(listing.size):
        addresses = (column[row].mentions[0].value for column in (urls, images) if row in column)
        firsts.setdefault((listing.content(row), *addresses) if row in urls else row, row)
    return list(firsts.values())


def _as_one(mentions: list[Mention]) -> list[Mention]:
    """Return several values, such as a row's tags, as one text."""
    if len(mentions) < 2:
        return mentions
    first, last = mentions[0], mentions[-1]
    text = ", ".join(mention.text or mention.value for mention in mentions)
    if first.place and last.place:
        return [Mention(text, (first.place[0], last.place[1]))]
    return [Mention(text, path=(first.path or "").rpartition("[")[0], text=text)]


def _next_link(document: Document, weights: ListWeights, threshold: float) -> tuple[str, Evidence] | None:
    links, features = describe_links(document)
    if not links:
        return None
    probabilities = choice_probabilities(weights.next.scores(features))
    confidence = weights.calibration("next").confidence(probabilities.max())
    if confidence < threshold:
        return None
    url, element = list(links.items())[probabilities.argmax()]
    href = document.table.elements[element].get("href", "").strip()
    return url, Evidence(href, confidence, "model", path=f"{document.table.xpath(element)}/@href")


def next_page(document: Document) -> str | None:
    """Return the address of the page that continues this one's list."""
    weights = shipped_weights()
    found = _next_link(document, weights, weights.calibration("next").threshold)
    return found and found[0]
