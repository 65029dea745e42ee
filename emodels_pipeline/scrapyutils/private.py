"""What a crawl must not leave under `items/`: the fields that its source excludes, and secrets in URLs."""

import re
from collections.abc import Collection, Iterator, Mapping
from html import escape
from pathlib import Path
from urllib.parse import quote, quote_plus

from scrapy import Spider

from emodels_pipeline.config.settings import SourceSettings, sources_near
from emodels_pipeline.document import Value
from emodels_pipeline.errors import SECRET_NAME, without_passwords
from emodels_pipeline.scrapyutils.values import flattened
from emodels_pipeline.store.spider_history import SpiderState, spider_states

# A short value or a single word is as likely to stand for something else on its page.
_TOO_COMMON = re.compile(r".{0,5}|[^\W\d]+")
_PARAMETER = re.compile(r"(?<==)[^&#\s]+")
# A loader has no crawler to ask, so a process has one set of these.
_secrets: set[str] = set()


def sources_of(spider: Spider | None) -> Iterator[tuple[str, SourceSettings]]:
    """Yield the sources that a crawl may be of: the one that `emodels crawl` names, else those that run its spider."""
    if spider and (given := spider.settings["EMODELS_SOURCE"]):
        yield given["name"], SourceSettings.model_validate(given["settings"])
        return
    names = spider and (spider.name, class_path(type(spider)))
    for name, source in sources_near(Path.cwd()).items():
        if source.spider and (not names or source.spider in names):
            yield name, source


def state_of(spider: Spider) -> tuple[str, SpiderState | None]:
    """Return the name of the source whose history a spider's crawl continues, and its state."""
    names = [name for name, _ in sources_of(spider)]
    if len(names) == 1:
        return names[0], SpiderState.of(names[0])
    own = (entry for entry in spider_states() if entry[1].spider_class == class_path(type(spider)))
    return next(own, (spider.name, None))


def class_path(kind: type) -> str:
    return f"{kind.__module__}.{kind.__qualname__}"


def excluded_fields(spider: Spider | None) -> frozenset[str]:
    """Where no `emodels.toml` is near, the spider's history remembers what its source excludes."""
    given = spider.settings.getlist("EMODELS_EXCLUDE_FIELDS") if spider else []
    named = [source.exclude_fields for _, source in sources_of(spider)]
    if spider and not named and (state := state_of(spider)[1]):
        named = [state.exclude_fields]
    return frozenset(given).union(*named)


def storable(values: Mapping[str, Value], excluded: Collection[str], prefix: str = "") -> dict[str, Value]:
    """Return an item's values less those excluded. A dotted name, as `offer.cost`, reaches into objects and lists."""

    def kept(name: str, value: Value) -> Value:
        if isinstance(value, dict):
            return storable(value, excluded, f"{name}.")
        if isinstance(value, list):
            return [kept(name, part) for part in value]
        return value and without_secrets(value)

    return {key: kept(f"{prefix}{key}", value) for key, value in values.items() if f"{prefix}{key}" not in excluded}


def withheld_texts(values: Mapping[str, Value], excluded: Collection[str]) -> set[str]:
    """Return the strings that only an item's excluded fields have."""
    if not excluded:
        return set()
    kept = "\n".join(text for texts in flattened(storable(values, excluded)).values() for text in texts)
    texts = (without_secrets(text) for texts in flattened(values).values() for text in texts)
    return {text for text in texts if text not in kept and not _TOO_COMMON.fullmatch(text)}


def masked(source: str, withheld: Collection[str]) -> str:
    """Blank some texts out of a page's HTML or markdown. Each keeps its length, so that the spans of others hold."""
    for text in sorted(withheld, key=len, reverse=True):
        blank = "".join("1" if character.isdigit() else "x" if character.isalpha() else character for character in text)
        source = source.replace(text, blank).replace(escape(text, quote=False), escape(blank, quote=False))
    return source


def note_secrets(spider: Spider) -> None:
    """Learn the arguments and settings that are named as secrets, since a spider may put one in its URLs."""
    named = (
        (name, value) for name, value in [*vars(spider).items(), *spider.settings.items()] if isinstance(value, str)
    )
    _secrets.update(
        form(value) for name, value in named if value and SECRET_NAME.search(name) for form in (str, quote, quote_plus)
    )


def without_secrets(text: str) -> str:
    """Take `user:password@` out of each URL in a text, and mask each parameter whose value is a known secret."""
    if "://" not in text:
        return text
    text = without_passwords(text)
    return _PARAMETER.sub(lambda value: "***" if value[0] in _secrets else value[0], text) if _secrets else text
