"""Made-up pages about one item each, set in the many ways in which sites set facts, with each value's place."""

import random
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache
from html import escape

from faker import Faker

from benchmarks.made_up_fields import ADDRESS, ADDRESS_PARTS, KINDS, MadeUpField
from emodels_pipeline.document import Document, Page
from emodels_pipeline.document.align import Slice

_LOCALES = ("en_US",) * 7 + ("en_GB", "en_GB", "en_CA", "en_AU", "de_DE", "de_DE", "fr_FR", "es_ES", "nl_NL", "sv_SE")
# Each has a holder for `{}` facts, and a fact of a `{c}`aption, a `{v}`alue and a class `{n}`ame.
_CAPTIONED = (
    ("<table>{}</table>", "<tr><th>{c}</th><td>{v}</td></tr>"),
    ("<table>{}</table>", "<tr><td>{c}:</td><td>{v}</td></tr>"),
    ("<dl>{}</dl>", "<dt>{c}</dt><dd>{v}</dd>"),
    ("<ul>{}</ul>", "<li><b>{c}:</b> {v}</li>"),
    ("<p>{}</p>", "{c}: {v}<br>"),
    ("<p>{}</p>", "{c} {v}<br>"),
    ("<p>{}</p>", "{c}: {v} | "),
    ("<div>{}</div>", "<h4>{c}</h4><div class='{n}'>{v}</div>"),
    ("<div>{}</div>", "<div><span class='label'>{c}</span> <span class='value'>{v}</span></div>"),
)
_BARE = (
    ("<div>{}</div>", "<div class='{n}'>{v}</div>"),
    ("<ul>{}</ul>", "<li class='item-{n}'>{v}</li>"),
    ("<p>{}</p>", "<span>{v}</span> · "),
    ("<p>{}</p>", "{v}<br>"),
    ("<div>{}</div>", "<p>{v}</p>"),
)
_MENU = [
    "Home",
    "About",
    "Contact",
    "News",
    "Events",
    "Jobs",
    "Shop",
    "Login",
    "Search",
    "Tickets",
    "Location",
    "Price",
    "Services",
    "Blog",
    "Company",
    "Menu",
]
# A value stands between a private character that says whose it is, and this one.
_OPENING, _CLOSING = 0xE001, "\ue000"


@cache
def _faker(locale: str) -> Faker:
    fake = Faker(locale)
    fake.seed_instance(0)
    return fake


class _Writer:
    def __init__(self, kind: str, prose: Sequence[str], chance: random.Random) -> None:
        self.chance, self.prose = chance, prose
        self.fake = _faker(chance.choice(_LOCALES))
        self.fields = [*KINDS[kind], *(ADDRESS_PARTS if ADDRESS in KINDS[kind] else ())]
        self._values = {id(field): field.make(self.fake, chance) for field in self.fields}

    def value(self, field: MadeUpField) -> str:
        text = self._address() if field is ADDRESS else escape(" ".join(self._values[id(field)].split()))
        return f"{chr(_OPENING + self.fields.index(field))}{text}{_CLOSING}"

    def _address(self) -> str:
        street, city, region, postcode, country = map(self.value, ADDRESS_PARTS)
        towns = [f"{postcode} {city}"]
        if self.fake.locales[0].startswith("en"):
            towns = [f"{city}, {region} {postcode}"] * 3 + [f"{city} {region} {postcode}", f"{city}, {postcode}", city]
        lines = [street, self.chance.choice(towns), *[country] * (self.chance.random() < 0.2)]
        return self.chance.choice(["<br>", "<br>", ", ", ", ", " ", " | "]).join(lines)

    def facts(self, fields: Sequence[MadeUpField]) -> str:
        chance = self.chance
        is_bare = chance.random() < 0.45
        holder, form = chance.choice(_BARE if is_bare else _CAPTIONED)
        normalise = chance.choice([str.capitalize, str.capitalize, str.title, str.upper])
        facts = []
        for field in fields:
            caption, value = normalise(chance.choice(field.captions)), self.value(field)
            if is_bare and (phrase := chance.choice(field.phrases)):
                value = value if field is ADDRESS else phrase.format(value)
            elif is_bare and "{n}" not in form:
                value = f"{caption}: {value}"
            facts.append(form.format(c=caption, v=value, n=chance.choice(field.names).replace(" ", "-")))
        return holder.format("".join(facts))

    def paragraph(self, fields: Sequence[MadeUpField]) -> str:
        phrases = [(field, self.chance.choice(field.phrases)) for field in fields]
        told = [phrase.format(self.value(field)) for field, phrase in phrases if phrase.count(" ") > 1]
        return f"<p>{escape(self.chance.choice(self.prose))} {' '.join(told)}</p>"

    def html(self) -> str:
        chance, (name, *others) = self.chance, [field for field in self.fields if field not in ADDRESS_PARTS]
        shown = list({id(field): field for field in chance.sample(others, chance.randint(2, len(others)))}.values())
        first, second = sorted(chance.choices(range(len(shown) + 1), k=2))
        menu = "".join(f"<li><a href='/{entry}'>{entry}</a></li>" for entry in chance.sample(_MENU, 3))
        tag = chance.choice(["h1", "h1", "h1", "h2", "b"])
        parts = [f"<div><{tag}>{self.value(name)}</{tag}></div>", self.facts(shown[:first])]
        if chance.random() < 0.2:
            parts.reverse()
        parts += [self.paragraph(shown[second:])] * (chance.random() < 0.6)
        rest = chance.choice(["{}", "{}", "<aside>{}</aside>", "<footer>{}</footer>"]).format(
            self.facts(shown[first:second])
        )
        title = f"{self._values[id(name)]} | {self.fake.last_name()}"
        return f"<title>{escape(title)}</title><nav><ul>{menu}</ul></nav><main>{''.join(parts)}</main>{rest}"


def made_up_pages(
    kind: str, prose: Sequence[str], count: int
) -> Iterator[tuple[Document, list[tuple[MadeUpField, list[Slice]]]]]:
    """Yield pages, each with its fields and their places in its text. A field that a page lacks has none."""
    chance = random.Random(kind)
    for _ in range(count):
        writer = _Writer(kind, prose, chance)
        html = writer.html()
        places = _places(Document(Page.from_html(html)).text)
        document = Document(Page.from_html(re.sub("[\ue000-\ue0ff]", "", html)))
        yield document, [(field, places[writer.fields.index(field)]) for field in writer.fields]


def _places(marked: str) -> dict[int, list[Slice]]:
    places, opened = defaultdict(list), []
    for count, mark in enumerate(re.finditer("[\ue000-\ue0ff]", marked)):
        if mark[0] == _CLOSING:
            field, start = opened.pop()
            places[field].append((start, mark.start() - count))
        else:
            opened.append((ord(mark[0]) - _OPENING, mark.start() - count))
    return places
