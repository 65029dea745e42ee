"""What the page types of lists share: their model, their rows, and the links to the pages before and after."""

from collections.abc import Callable, Iterator, Mapping
from functools import cache, partial

from emodels_pipeline.document import Evidence, Proof, Result
from emodels_pipeline.document.mention import Mention
from emodels_pipeline.document.result import evidence_in
from emodels_pipeline.document.values import NUMBER, stated_number
from emodels_pipeline.fields.field import Field
from emodels_pipeline.fields.layout import Layout
from emodels_pipeline.models.lists.finding import ListKind
from emodels_pipeline.models.lists.model import ListModel
from emodels_pipeline.models.lists.pager import previous_link
from emodels_pipeline.models.model import Model
from emodels_pipeline.models.page_types.item import Answer, Parts, answers, first
from emodels_pipeline.models.page_types.moments import moments

Read = Mapping[str, Answer]

_HIGHEST_SCORE = 10


def list_model(wanted: ListKind, **fields: Field) -> Callable[[], Model]:
    return cache(partial(ListModel.pretrained, fields, wanted))


def rows_of(result: Result) -> Iterator[tuple[Read, float]]:
    """Yield each row's values, and the probability that it is a row of the list."""
    proofs = result.evidence.get("records")
    for record, proof in zip(result.item.get("records") or (), proofs if isinstance(proofs, list) else (), strict=True):
        evidence: dict[str, Proof] = proof if isinstance(proof, dict) else {}
        probability = max((leaf.confidence for leaf in evidence_in(proof)), default=0.0)
        yield answers(Result(result.url, record, evidence)), probability


def dates(layout: Layout, row: Read) -> dict[str, Parts]:
    """A date that is shown only as "2 days ago" has no `datePublished`."""
    day = row.get("date")
    moment = first(moments(layout, [Mention(day.value)])) if day else None
    return {"datePublished": day and moment and day.meaning(moment.value), "datePublishedRaw": row.get("date_text")}


def rating(row: Read) -> dict[str, Parts]:
    score = row.get("rating")
    proof = score and score.result.evidence.get(score.field)
    # A row that nobody has rated may show 0, and a large number beside the stars counts the reviews.
    if not score or not 0 < (value := stated_number(score.value) or 0) <= _HIGHEST_SCORE:
        return {}
    text = proof.text if isinstance(proof, Evidence) else ""
    best = next((float(number) for number in NUMBER.findall(text)[1:2] if number in ("5", "10")), None)
    return {"ratingValue": score.meaning(float(value)), "bestRating": score.meaning(best)}


def count(row: Read, *names: str) -> Answer | None:
    counted = (row[name] for name in names if name in row and row[name].value.lstrip("-").isdecimal())
    return next((answer.meaning(int(answer.value)) for answer in counted), None)


def pagination(layout: Layout, result: Result) -> dict[str, Parts]:
    links: dict[str, Parts] = {}
    if following := answers(result).get("next"):
        links["paginationNext"] = {"url": following, "text": _link_text(layout, following.mention(layout.document))}
    if (previous := previous_link(layout.document, result.item.get("next"))) is not None:
        url = layout.absolute(layout.attribute(previous, "href"))
        links["paginationPrevious"] = {"url": url, "text": layout.text_of(previous)}
    return links


def _link_text(layout: Layout, url: Mention) -> Mention | None:
    links = (link for link in layout.document.tree.iter("a") if link.get("href", "").strip() == url.text)
    texts = [layout.text_of(link) for link in links]
    # Both "Next" and the page's number lead there.
    return first((text for text in texts if not text.value.isdigit()), texts)
