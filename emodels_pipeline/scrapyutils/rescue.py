"""Filling a broken spider's fields from a model, while it crawls. No model is loaded until something is broken."""

import logging
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from itemadapter import ItemAdapter
from scrapy.crawler import Crawler
from scrapy.http import HtmlResponse, Response
from scrapy.utils.misc import load_object

from emodels_pipeline.config.settings import load_settings
from emodels_pipeline.document import Document
from emodels_pipeline.errors import EmodelsError, PageError, UsageError
from emodels_pipeline.scrapyutils.private import sources_of, state_of
from emodels_pipeline.scrapyutils.watching import CallbackVisit
from emodels_pipeline.sources.responses import page_of
from emodels_pipeline.store.spider_history import CallbackRun, Row, SpiderHistory, SpiderState

if TYPE_CHECKING:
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
        self._filled: Counter[str] = Counter()
        self._opinions: dict[str, SecondOpinion] = {}
        self._has_no_model = False
        self._document = lru_cache(maxsize=1)(lambda response: Document(page_of(response)))

    @classmethod
    def if_wanted(cls, crawler: Crawler) -> "Rescuer | None":
        """The Scrapy setting overrules the source's."""
        wish = crawler.settings["EMODELS_RESCUE"]
        if wish is None:
            wish = next((source.rescue for _, source in sources_of(crawler.spider) if source.rescue), False)
        wish = _SWITCHES.get(str(wish).strip().lower(), wish)
        return cls(crawler, None if wish is True else Path(wish).expanduser()) if wish else None

    def fill(self, item: Any, row: Row, visit: CallbackVisit, response: Response) -> None:
        """Give an item the model's values for its broken fields."""
        sound = self._sound(visit.run, row)
        broken = [name for name in sound.types if self._is_broken(visit.run, sound, name, row)]
        working = {name: texts for name, texts in row.items() if name not in broken}
        for name in broken:
            own = max(self._read(sound, response, name), key=lambda read: _likeness(read, working), default={})
            if own.get(name) and (not sound.is_list or _likeness(own, working)):
                # An item may be frozen, or refuse the value.
                with suppress(AttributeError, LookupError, ValueError):
                    ItemAdapter(item)[name] = _converted(own[name], sound, name)
                    self._count("fields", [name], visit)

    def items(self, visit: CallbackVisit, response: Response) -> Iterator[Any]:
        """Yield the items of a page whose callback raised, less those that it gave first, or is known to give none."""
        if not visit.page.error and (visit.page.items or not self._was_noticed(visit.run, "no_items")):
            return
        sound = self._sound(visit.run, {})
        readings = {name: self._read(sound, response, name) for name in sound.fields if name in sound.types}
        blank = {name: response.url if kind == "url" else None for name, kind in sound.types.items()}
        usual = sum(sound.filled[name] > 0.9 * sound.items for name, rows in readings.items() if rows)
        for number in range(max(map(len, readings.values()), default=0)):
            found = {
                name: rows[number][name] for name, rows in readings.items() if rows[number:] and name in rows[number]
            }
            is_given = any(not sound.is_list or 2 * _likeness(found, row) > len(found) for row in visit.page.items)
            if is_given or (len(found) < max(usual, 1) if sound.is_list else 2 * len(found) <= usual):
                continue
            try:
                values = {name: _converted(read, sound, name) for name, read in found.items()}
                item = load_object(sound.item_class or "builtins.dict")(**blank | values)
            except (ImportError, LookupError, NameError, TypeError, ValueError) as error:
                logger.warning("No item was rescued from %s: %s", visit.page.url, error)
            else:
                self._count("items", list(values), visit)
                visit.rescued.update(blank)
                yield item

    def log_totals(self) -> None:
        if counts := ", ".join(f"{name} {count:,}" for name, count in self._filled.items()):
            logger.warning("A model filled these broken fields: %s. See `emodels repair`.", counts)

    def _sound(self, run: CallbackRun, row: Row) -> CallbackRun:
        """Return the callback's last sound run. With no history, its items should have an exported model's fields."""
        if self._state and run.key in self._state.sound:
            return self._state.sound[run.key]
        names: list[str] = []
        if self._folder and not self._state and (run.items or not run.linking):
            from emodels_pipeline.scrapyutils.opinion import load_model

            names = list(row or load_model(str(self._folder)).fields)
        types = {name: run.types.get(name, "str") for name in names}
        return run.model_copy(update={"items": 1, "productive_pages": 1, "filled": Counter(names), "types": types})

    def _is_broken(self, run: CallbackRun, sound: CallbackRun, name: str, row: Row) -> bool:
        if row.get(name) or (name not in row and any(key.startswith(f"{name}.") for key in row)):
            self._misses[run.key, name] = 0
            return self._was_noticed(run, "wrong", name)
        self._misses[run.key, name] += 1
        misses, share = self._misses[run.key, name], sound.filled[name] / sound.items
        is_unlikely = share >= 0.5 and (1 - share) ** misses < _UNLIKELY
        is_enough = misses >= _MISSES_AFTER_VALUES or not run.filled[name]
        return (is_unlikely and is_enough) or self._was_noticed(run, "emptied", name)

    def _was_noticed(self, run: CallbackRun, kind: str, field: str = "") -> bool:
        """Tell whether the last crawl had a break, and the spider has not been edited since."""
        breaks = self._state.breaks if self._state else []
        return any((old.key, old.code, old.kind, old.field) == (run.key, run.code, kind, field) for old in breaks)

    def _read(self, sound: CallbackRun, response: Response, name: str) -> "list[ModelRow]":
        """The shipped weights fill only a field that they read rightly on the spider's sound pages."""
        from emodels_pipeline.scrapyutils.opinion import SecondOpinion, champions_of

        if self._has_no_model:
            return []
        try:
            if sound.key not in self._opinions:
                models = [str(self._folder.absolute())] if self._folder else champions_of(self._source, load_settings())
                history = SpiderHistory.of(self._source)
                self._opinions[sound.key] = SecondOpinion(history.sound[sound.key] if history else sound, models)
            opinion = self._opinions[sound.key]
            if isinstance(response, HtmlResponse) and (name in opinion.trained or opinion.is_reliable(name)):
                # A menu would pass for a list, but that its rows lack some field.
                usual = opinion.usual_fields(name) if sound.is_list else set()
                return [row for row in opinion.rows(self._document(response), name) if usual <= row.keys()]
        except Exception as error:  # Whatever goes wrong here must not cost the spider its item.
            logger.warning("%s was not rescued on %s. %s", name, response.url, error)
            self._has_no_model = isinstance(error, EmodelsError) and not isinstance(error, PageError)
        return []

    def _count(self, kind: str, names: list[str], visit: CallbackVisit) -> None:
        self._stats.inc_value(f"emodels/rescued/{kind}")
        for name in names:
            if name not in self._filled:
                logger.warning("The field %s is broken, so a model fills it, from %s on.", name, visit.page.url)
            self._stats.inc_value(f"emodels/rescued/field/{name}")
        self._filled.update(names)
        visit.rescued.update(names)


def _likeness(read: "ModelRow", row: Row) -> int:
    """Count the fields on which the model's row and the spider's agree."""
    return sum(any(value.agrees_with(text) for value in read.get(name, ()) for text in row[name]) for name in row)


def _converted(values: "list[ModelValue]", sound: CallbackRun, name: str) -> object:
    """Give the model's values the type and the format of the spider's."""
    kind = sound.types[name].removeprefix("list[").removesuffix("]")
    converted = [value.converted(kind, sound.formats.get(name, [])) for value in values]
    return converted if sound.types[name].startswith("list[") else converted[0]
