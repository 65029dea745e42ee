"""What the shipped tagger learns from: the corpora's labels, pages' own markup and captions, and made-up pages."""

import json
import random
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

import numpy as np
import pyarrow.parquet as pq

from benchmarks.harness import VERTICALS, corpus_path, is_test_site
from benchmarks.made_up_fields import KINDS
from benchmarks.made_up_pages import made_up_pages
from benchmarks.pretraining_data import brand, scored_brands, sites_of
from emodels_pipeline.document import Document, Page
from emodels_pipeline.document.align import Slice, leaves
from emodels_pipeline.document.vocabulary import name_words
from emodels_pipeline.fields.field import Field, name_as_words
from emodels_pipeline.fields.layout import layout_of
from emodels_pipeline.models.tagging.inputs import TokenEncoder, WindowTokens
from emodels_pipeline.models.tagging.marking import Mentions, mentions_of, spans_in
from emodels_pipeline.models.tagging.training import MarkedWindow
from emodels_pipeline.models.tagging.windows import Window, windows_of

# The kinds of page that show how the tagger does on one that it has never seen. It learns them in a second stage.
NEW_KINDS = ("places", "events", "jobs")
_PAGES = {"articles": 1100, "recipes": 330, "stories": 150, "shops": 70, "stores": 75, "products": 60, "homes": 22}
_PAGES |= {"directories": 48, "lists": 60, "results": 60}
_SYNONYMS = [
    names.split("|")
    for names in (
        "title|name|headline",
        "author|writer|byline|author name",
        "date|date published|published|publication date",
        "date modified|last updated|updated",
        "phone|telephone|phone number|tel",
        "fax|fax number",
        "email|e-mail|email address",
        "street|street address",
        "city|address locality|town|locality",
        "postcode|postal code|zip|zip code",
        "state|address region|region",
        "country|address country",
        "company|employer|company name|hiring organization",
        "venue|venue name|location",
        "start time|time|starts at",
        "date posted|posted|posting date",
        "employment type|job type|contract type",
        "salary|pay|compensation|salary range",
        "price|current price|cost",
        "regular price|old price|original price|list price",
        "brand|manufacturer|maker",
        "sku|product code|item number",
        "rating|rating value|score|stars",
        "review count|rating count|number of reviews|votes",
        "servings|recipe yield|yield",
        "ingredients|recipe ingredient|ingredient",
        "instructions|steps|directions|method",
        "category|article section|section|recipe category",
        "publisher|site name|organization",
    )
]
_SYNONYMS_OF = {name: names for names in _SYNONYMS for name in names}
# Many pages show these with no label, so only a page that labels them says where they are not.
_COMMON = re.compile(
    r"name|title|date|time|phone|tel|fax|mail|address|street|city|town|local|zip|post|state|region|country|price|cost|web|home|categ|topic|section|author|publi|compan|organi|year|locat|place|hour|contact|rating|review|lang|updat|day|writer|byline|headline"
)
_CAPTIONED = re.compile(r"^([^\W\d][^\d:：\n]{1,28}?) ?[:：][ \n](\S[^:\n]{0,70})$", re.MULTILINE)
_UNTOLD = re.compile(
    r"Breadcrumb|Image|Action|WebPage|ItemList|Question|\.(?:image|logo|review|comment|video|itemListElement|recipeInstructions|description|keywords|articleBody)"
)
_TIME = Field("time", normalised=True)


@dataclass
class Sample:
    """A window, the spans of the fields that are known on its page, and those of captions that may be left out."""

    site: str
    tokens: WindowTokens
    spans: Mapping[str, Sequence[Slice]]
    ambiguous: Mapping[str, Sequence[Slice]]
    captions: Sequence[Slice] = ()
    aliases: Mapping[str, Sequence[str]] = field(default_factory=dict)


def training_rows(corpus: str, per_site: int = 3) -> Iterator[dict[str, Any]]:
    """Yield a corpus's pages, less those of test sites, and of sites that another corpus scores in folds."""
    seen: Counter[str] = Counter()
    in_folds = {brand(site) for kind in NEW_KINDS if corpus not in NEW_KINDS for site in sites_of(kind)}
    for batch in pq.ParquetFile(corpus_path(corpus)).iter_batches(32):
        for row in batch.to_pylist():
            seen[row["site"]] += 1
            is_scored = is_test_site(row["site"]) if corpus in NEW_KINDS else brand(row["site"]) in scored_brands()
            if seen[row["site"]] <= per_site and not is_scored and brand(row["site"]) not in in_folds:
                yield row


class Samples:
    """The windows of each source, by the field that they show, or under "" if they show none."""

    def __init__(self) -> None:
        self.by_source: dict[str, dict[str, list[Sample]]] = {}

    def add(self, source: str, sample: Sample) -> None:
        by_field = self.by_source.setdefault(source, {})
        for name in [name for name, spans in sample.spans.items() if spans] or [""]:
            by_field.setdefault(name, []).append(sample)

    def add_page(
        self,
        source: str,
        site: str,
        windows: Sequence[Window],
        labels: Mapping[str, Mentions],
        encoder: TokenEncoder,
        **more: Any,
    ) -> None:
        marked = [(window, *spans_in(window, labels)) for window in windows]
        empty = sorted((entry for entry in marked if not any(entry[1].values())), key=lambda entry: -entry[0].closeness)
        if source not in NEW_KINDS:
            empty = empty[:2] + random.Random(site).sample(empty[2:], min(len(empty[2:]), 2))
        for window, spans, ambiguous in (*(entry for entry in marked if any(entry[1].values())), *empty):
            if spans:
                self.add(source, Sample(site, encoder.window(window), spans, ambiguous, **more))


def collect(encoder: TokenEncoder) -> Samples:
    samples, prose = Samples(), []
    corpora = _PAGES | {f"swde/{vertical}": 24 for vertical in VERTICALS} | dict.fromkeys(NEW_KINDS, 100)
    for corpus, pages in corpora.items():
        for row in islice(training_rows(corpus, 8 if corpus.startswith("swde") else 3), pages):
            document = Document(Page(row["url"], row["body"], site=row["site"]))
            windows = windows_of(layout_of(document))
            if corpus not in ("directories", "lists", "results"):
                samples.add_page(corpus, row["site"], windows, _labels(document, row), encoder)
            if corpus in _PAGES and not layout_of(document).markup.objects("event", "jobposting"):
                visible = [window for window in windows if not window.markup]
                samples.add_page("markup", row["site"], visible, _from_markup(document), encoder)
                for sample in _from_captions(document, visible, encoder):
                    samples.add("captions", sample)
                prose += [line for line in document.table.line_texts if 60 < len(line) < 160][:3]
    for kind in KINDS:
        for document, fields in made_up_pages(kind, prose, 700 if kind in NEW_KINDS else 350):
            labels = {made_up.names[-1]: Mentions((), places) for made_up, places in fields}
            aliases = {made_up.names[-1]: made_up.names for made_up, _ in fields}
            windows = [window for window in windows_of(layout_of(document)) if not window.markup]
            samples.add_page(f"made-up {kind}", "", windows, labels, encoder, aliases=aliases)
    return samples


def _labels(document: Document, row: Mapping[str, Any]) -> dict[str, Mentions]:
    accepted, labels = json.loads(row.get("accept") or "{}"), {}
    for name, label in json.loads(row["labels"]).items():
        kind = _TIME if name.endswith("time") else Field()
        own = mentions_of(document, [text.strip(" :|") for text in leaves(label)], kind)
        others = mentions_of(document, accepted.get(name, []), kind)
        labels[name_as_words(name)] = Mentions(
            own.texts, own.certain or others.certain, [*own.ambiguous, *others.ambiguous]
        )
    return labels


def _from_markup(document: Document) -> dict[str, Mentions]:
    """Label a page by those of its markup's values that it also shows."""
    texts = defaultdict(list)
    for datum in islice(layout_of(document).markup.values(), 300):
        if (
            datum.source != "meta"
            and len(datum.text) < 100
            and "/" not in datum.text[:8]
            and not _UNTOLD.search(datum.key)
        ):
            *_, owner, name = ["", *datum.key.split(".")]
            if name in ("name", "value") and owner not in ("Product", "Recipe", "Article"):
                name = {"WebSite": "siteName", "Person": "author"}.get(owner, owner)
            texts[" ".join(name_words(name))].append(re.sub(r"(?<=^\d{4}-\d\d-\d\d)T.*", "", datum.text))
    labels = {name: mentions_of(document, list(dict.fromkeys(found))[:12], Field()) for name, found in texts.items()}
    return {name: label for name, label in labels.items() if name and label.certain}


def _from_captions(document: Document, windows: Sequence[Window], encoder: TokenEncoder) -> Iterator[Sample]:
    """A caption names the value after it, behind a colon or in the next cell."""
    table, pairs = document.table, defaultdict(list)
    for match in _CAPTIONED.finditer(document.text):
        pairs[match[1].lower()].append(((match.start(), match.start(2)), match.span(2)))
    for row in np.flatnonzero(table.tagged("dt", "th", "td") & (table.twins[0] == 0) | table.tagged("dt")).tolist():
        value, caption = min(table.ends[row], len(table) - 1), table.text_of(row)
        is_pair = table.tags[value] == "dd" or (table.tags[value] == "td" and table.twins[1][value] <= 2)
        if is_pair and re.fullmatch(r"[^\W\d][^\d:\n]{1,28}", caption) and 0 < len(table.text_of(value)) < 70:
            pairs[caption.lower()].append((table.place(row), table.place(value)))
    labels = {name: Mentions((), [value for _, value in found]) for name, found in pairs.items() if name.count(" ") < 3}
    dense = (window for window in windows if sum(map(bool, spans_in(window, labels)[0].values())) > 1)
    for window in islice(dense, 5):
        spans = {name: found for name, found in spans_in(window, labels)[0].items() if found}
        captions = [(a - window.offset, b - window.offset) for name in spans for (a, b), _ in pairs[name]]
        yield Sample(document.page.site, encoder.window(window), spans, {}, captions)


class Mixture:
    """Draws windows from the sources in some shares, and words each one's questions anew."""

    def __init__(self, samples: Samples, shares: Mapping[str, float], left_out: Sequence[str] = ()) -> None:
        self._shares, self._fields = shares, {}
        for source in shares:
            kept = {
                name: [s for s in found if s.site not in left_out] for name, found in samples.by_source[source].items()
            }
            groups = [found for name, found in kept.items() if found and name]
            # A rare field is drawn more often than its share of the windows.
            weights = [len({sample.site or id(sample) for sample in found}) ** 0.6 for found in groups]
            self._fields[source] = groups, list(np.cumsum(weights)), kept.get("", [])
        made_up = (KINDS[source[8:]] for source in shares if source.startswith("made-up"))
        self._rare = sorted({n for kind in made_up for f in kind for n in f.names if not _COMMON.search(n)})

    def __call__(self, chance: random.Random) -> MarkedWindow:
        [source] = chance.choices(list(self._shares), list(self._shares.values()))
        groups, weights, empty = self._fields[source]
        sample = chance.choice(
            empty if empty and chance.random() < 0.25 else chance.choices(groups, cum_weights=weights)[0]
        )
        asked = {name: self._worded(name, sample, chance) for name in sample.spans}
        spans = {asked[name]: found for name, found in sorted(sample.spans.items(), key=lambda pair: len(pair[1]))}
        known = {alias for name in sample.spans for alias in sample.aliases.get(name, _SYNONYMS_OF.get(name, [name]))}
        if not sample.captions:
            spans |= {name: [] for name in chance.sample(self._rare, 2) if name not in known}
        tokens = sample.tokens
        if sample.captions and chance.random() < 0.3:
            start, end = chance.choice(sample.captions)
            tokens = tokens.take(
                (tokens.offsets[:, 0] < start) | (tokens.offsets[:, 1] > end) | (tokens.offsets[:, 1] == 0)
            )
        return MarkedWindow(tokens, spans, {asked[name]: found for name, found in sample.ambiguous.items()})

    def _worded(self, name: str, sample: Sample, chance: random.Random) -> str:
        names = sample.aliases.get(name) or _SYNONYMS_OF.get(name, [name])
        first = names[0] if sample.aliases else name
        asked = first if chance.random() < 0.5 else chance.choice(names)
        return f"{asked}: the {chance.choice(names)} of the item" if chance.random() < 0.04 else asked
