"""Filling a broken spider's fields from a model, while it crawls. No model is loaded until something is broken."""

import logging
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import date, datetime
from decimal import Decimal
from difflib import SequenceMatcher
from pathlib import Path
from typing import TYPE_CHECKING, Any

from itemadapter import ItemAdapter
from scrapy.crawler import Crawler
from scrapy.http import HtmlResponse, Response
from scrapy.utils.misc import load_object

from emodels_pipeline.errors import UsageError
from emodels_pipeline.scrapyutils.private import sources_of, state_of
from emodels_pipeline.scrapyutils.spelling import format_of
from emodels_pipeline.scrapyutils.watching import PageOutput
from emodels_pipeline.store.scrape_files import unpack
from emodels_pipeline.store.spider_history import (
    CallbackHabits,
    CallbackRun,
    FieldHabit,
    Row,
    SpiderSamples,
    SpiderState,
)

if TYPE_CHECKING:
    from emodels_pipeline.document import Document
    from emodels_pipeline.scrapyutils.opinion import ModelRow, ModelValue, SecondOpinion

logger = logging.getLogger(__name__)

# A field is taken for broken once a run of misses this long would have been this unlikely.
_UNLIKELY = 0.05
# One that has had values in this crawl works, and needs at least this many misses in a row.
_MISSES_AFTER_VALUES = 10
_SWITCHES = {"true": True, "1": True, "yes": True, "on": True, "false": False, "0": False, "no": False, "off": False}


class Rescuer:
    """`folder` is an exported model's. Without one, the source's champion reads, or else the shipped weights."""

    def __init__(self, crawler: Crawler, folder: Path | None) -> None:
        assert crawler.spider
        self._stats, self._folder = crawler.stats, folder
        self._source, self._state = state_of(crawler.spider)
        if folder and not (folder / "model.json").is_file():
            raise UsageError(f"EMODELS_RESCUE is {folder}. Set it to True, or to a folder that `emodels export` wrote.")
        if folder and not self._state:
            states = map(SpiderState.read, folder.glob("spiders/*.json"))
            name = f".{type(crawler.spider).__name__}"
            self._state = next((state for state in states if state.spider_class.endswith(name)), None)
        self._misses: Counter[tuple[str, str]] = Counter()
        self._readers: dict[tuple[str, str], SecondOpinion | None] = {}
        self._page: tuple[Response, Document] | None = None

    @classmethod
    def if_wanted(cls, crawler: Crawler) -> "Rescuer | None":
        """The Scrapy setting overrules the source's."""
        wish = crawler.settings["EMODELS_RESCUE"]
        if wish is None:
            wish = next((source.rescue for _, source in sources_of(crawler.spider) if source.rescue), False)
        wish = _SWITCHES.get(str(wish).strip().lower(), wish)
        return cls(crawler, None if wish is True else Path(wish).expanduser()) if wish else None

    def fill(self, item: Any, row: Row, page: PageOutput, response: Response) -> list[str]:
        """Give an item the model's values for its broken fields, and name those."""
        habits = self._habits(page.run, row)
        broken = [name for name, habit in habits.fields.items() if self._is_broken(page.run, name, habit, row)]
        sound = {name: texts for name, texts in row.items() if name not in broken}
        filled, adapter = [], ItemAdapter(item)
        for name in broken:
            rows = self._read(page.run, habits, response, name)
            own = max(rows, key=lambda read: _likeness(read, sound), default={})
            if own.get(name) and (not habits.is_list or _likeness(own, sound)):
                # An item may be frozen, or refuse the value.
                with suppress(AttributeError, LookupError, ValueError):
                    adapter[name] = _normalised(own[name], habits.fields[name])
                    filled.append(name)
        self._count("fields", filled, response)
        return filled

    def items(self, page: PageOutput, response: Response) -> Iterator[Any]:
        """Yield the items of a page whose callback raised, less those that it gave before it did."""
        habits = self._habits(page.run, {})
        names = [name for name, habit in habits.fields.items() if habit.type != "url"]
        readings = {name: self._read(page.run, habits, response, name) for name in names}
        blank = {name: response.url if habit.type == "url" else None for name, habit in habits.fields.items()}
        usual = sum(habits.fields[name].share > 0.9 for name in names if readings[name])
        longest: list[ModelRow] = max([[], *readings.values()], key=len)
        for number, first in enumerate(longest):
            found = {
                name: read for name, rows in readings.items() if rows[number:] and (read := rows[number].get(name))
            }
            is_given = any(not habits.is_list or 2 * _likeness(first, row) > len(first) for row in page.items)
            # A row must have all the usual fields, or a menu would pass for a list.
            if is_given or (len(found) < usual if habits.is_list else 2 * len(found) <= usual):
                continue
            try:
                values = {name: _normalised(read, habits.fields[name]) for name, read in found.items()}
                item = load_object(habits.item_class or "builtins.dict")(**blank | values)
            except (ImportError, LookupError, NameError, TypeError, ValueError) as error:
                logger.warning("No item was rescued from %s: %s", response.url, error)
            else:
                self._count("items", list(values), response)
                yield item

    def was_noticed(self, run: CallbackRun, kind: str, field: str = "") -> bool:
        """Tell whether the last crawl had a break, and the spider has not been edited since."""
        wanted = (kind, run.site, run.callback, field, run.code)
        breaks = self._state.breaks if self._state else []
        return any((old.kind, old.site, old.callback, old.field, old.code) == wanted for old in breaks)

    def summary(self) -> str:
        prefix = "emodels/rescued/field/"
        stats = self._stats.get_stats()
        counts = [f"{key.removeprefix(prefix)} {count:,}" for key, count in stats.items() if key.startswith(prefix)]
        return ", ".join(counts)

    def _habits(self, run: CallbackRun, row: Row) -> CallbackHabits:
        """With no history, an exported model tells which fields an item should have."""
        if self._state or not self._folder:
            return (self._state.habits if self._state else {}).get(run.key) or CallbackHabits()
        names = row or self._exported_fields(run)
        return CallbackHabits(fields={name: FieldHabit(share=1, type=run.types.get(name, "str")) for name in names})

    def _exported_fields(self, run: CallbackRun) -> list[str]:
        from emodels_pipeline.scrapyutils.opinion import load_model

        return [] if run.linking and not run.items else list(load_model(str(self._folder)).fields)

    def _is_broken(self, run: CallbackRun, name: str, habit: FieldHabit, row: Row) -> bool:
        if row.get(name) or (name not in row and any(key.startswith(f"{name}.") for key in row)):
            self._misses[run.key, name] = 0
            return self.was_noticed(run, "wrong", name)
        self._misses[run.key, name] += 1
        misses, least = self._misses[run.key, name], _MISSES_AFTER_VALUES if run.filled[name] else 1
        is_unlikely = misses >= least and habit.share >= 0.5 and (1 - habit.share) ** misses < _UNLIKELY
        return is_unlikely or self.was_noticed(run, "emptied", name)

    def _read(self, run: CallbackRun, habits: CallbackHabits, response: Response, name: str) -> "list[ModelRow]":
        from emodels_pipeline.document import Document
        from emodels_pipeline.sources.responses import page_of

        if not self._page or self._page[0] is not response:
            self._page = response, Document(page_of(response))
        try:
            if (run.key, name) not in self._readers:
                self._readers[run.key, name] = None
                self._readers[run.key, name] = self._reader(run, habits, name)
            reader = self._readers[run.key, name]
            return reader.rows(self._page[1], name) if reader and isinstance(response, HtmlResponse) else []
        except Exception as error:  # Whatever goes wrong here must not cost the spider its item.
            logger.warning("%s was not rescued on %s. %s", name, response.url, error)
            return []

    def _reader(self, run: CallbackRun, habits: CallbackHabits, name: str) -> "SecondOpinion | None":
        """The shipped weights fill only a field that they read rightly on the spider's sound pages."""
        from emodels_pipeline.config.settings import load_settings
        from emodels_pipeline.document import Document, Page
        from emodels_pipeline.scrapyutils.opinion import SecondOpinion, champions_of

        models = [str(self._folder.absolute())] if self._folder else champions_of(self._source, load_settings())
        names = [field for field, habit in habits.fields.items() if habit.type != "url"]
        reader = SecondOpinion(names, models, is_list=habits.is_list)
        if name in reader.trained:
            return reader
        samples = SpiderSamples.of(self._source)
        sound = samples.sound[run.key].sample if samples and run.key in samples.sound else []
        trials = ((Document(Page.from_html(unpack(page.packed), page.url)), page.values(name)) for page in sound)
        return reader if reader.is_reliable(name, trials) else None

    def _count(self, kind: str, names: list[str], response: Response) -> None:
        if names:
            self._stats.inc_value(f"emodels/rescued/{kind}", len(names) if kind == "fields" else 1)
        for name in names:
            if not self._stats.get_value(key := f"emodels/rescued/field/{name}"):
                logger.warning("The field %s is broken, so a model fills it, from %s on.", name, response.url)
            self._stats.inc_value(key)


def _likeness(read: "ModelRow", row: Row) -> int:
    """Count the fields on which the model's row and the spider's agree."""
    return sum(any(value.agrees_with(text) for value in read.get(name, ()) for text in row[name]) for name in row)


def _normalised(values: "list[ModelValue]", habit: FieldHabit) -> object:
    """Spell the model's values as the spider did, in their Python type. Raises `ValueError` if they do not fit it."""
    from emodels_pipeline.document.dates import parse_date
    from emodels_pipeline.document.values import stated_number

    def number(text: str) -> Decimal:
        if (amount := stated_number(text)) is None:
            raise ValueError(f"{text!r} is no number")
        return amount

    types: dict[str, Callable[[str], object]] = {
        "Decimal": number,
        "float": lambda text: float(number(text)),
        "int": lambda text: int(number(text)),
        "bool": lambda text: text.lower() in ("true", "instock"),
        "date": lambda text: date.fromisoformat(str(parse_date(text))),
        "datetime": lambda text: datetime.fromisoformat(text if "T" in text else str(parse_date(text))),
    }
    convert = types.get(habit.type.removeprefix("list[").removesuffix("]"))
    normalised = [convert(value.value) if convert else _likest_text(value, habit.shapes) for value in values]
    return normalised if habit.type.startswith("list[") else normalised[0]


def _likest_text(value: "ModelValue", shapes: list[str]) -> str:
    """Choose among `12.5`, `12.50`, `$12.50` and `Price: $12.50` by the shapes of what the spider gave."""
    from emodels_pipeline.document.values import NUMBER, parse_price

    texts = [value.value, value.text]
    if digits := NUMBER.search(value.text):
        texts += [digits[0], f"{parse_price(value.text):f}"] if not value.value[:1].isalpha() else []
    if value.text in value.node:
        texts.append(value.node)

    def fit(text: str) -> float:
        likeness = max((SequenceMatcher(None, format_of(text), shape).ratio() for shape in shapes), default=0)
        # The words of a name take any shape, so only a clear difference counts against the model's own spelling.
        return likeness + 0.1 * (text == value.value and likeness < 1 and text[:1].isalpha())

    return max(texts, key=fit)
