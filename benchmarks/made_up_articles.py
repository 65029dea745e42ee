"""Made-up articles whose bylines have what the corpora label loosely: several authors, updates, job titles."""

import json
import random
from collections.abc import Iterator
from datetime import timedelta
from typing import Any

from babel.dates import format_date
from faker import Faker

# For each locale: what comes before an author, between two, before the first date, and before an update's.
_WORDS = {
    "en_US": ("By |Written by |Author: |", "and", "Published |Posted on |First published ||", "Updated |Last updated "),
    "de_DE": ("Von |Text: |Autor: |", "und", "Veröffentlicht am ||", "Aktualisiert am |Stand: "),
    "fr_FR": ("Par |", "et", "Publié le |le |", "Mis à jour le |modifié le "),
    "es_ES": ("Por |", "y", "Publicado el ||", "Actualizado el "),
    "it_IT": ("di |Di |A cura di ", "e", "Pubblicato il ||", "Aggiornato il "),
    "pl_PL": ("Autor: |Tekst: |", "i", "Opublikowano: ||", "Aktualizacja: "),
    "sv_SE": ("Av |Av: |Text: ", "och", "Publicerad ||", "Uppdaterad "),
    "nl_NL": ("Door |door |", "en", "Geplaatst op ||", "Bijgewerkt op "),
    "fi_FI": ("Teksti: |Kirjoittaja |", "ja", "Julkaistu ||", "Päivitetty "),
    "hu_HU": ("Írta: |Szerző: |", "és", "Megjelent ||", "Módosítva "),
    "ru_RU": ("Автор: |Текст: |", "и", "Опубликовано ||", "Обновлено "),
}
_SET = ("{}", "{}", "<span class='author'>{}</span>", "<a href='/author/x'>{}</a>", "<b>{}</b>")
_JOBS = ("Senior Reporter", "Political Editor", "Staff Writer", "Chief Correspondent", "Redakteurin")
_CREDITS = ("Photo: {}", "Photograph by {}", "Foto: {}", "Image: {}/Agency", "© {}")


def made_up_articles(chance: random.Random) -> Iterator[dict[str, Any]]:
    fakers = {locale: Faker(locale) for locale in _WORDS}
    Faker.seed(0)
    while True:
        locale = chance.choice(["en_US"] * 4 + list(_WORDS))
        yield _article(fakers[locale], locale, chance)


def _article(fake: Faker, locale: str, chance: random.Random) -> dict[str, Any]:
    def person() -> str:
        return f"{fake.first_name()} {fake.last_name()}"

    by, joiner, first, later = (chance.choice(choices.split("|")) for choices in _WORDS[locale])
    title, names = fake.sentence(7).rstrip("."), [person() for _ in range(chance.choice([0, 1, 1, 1, 2, 2, 3]))]
    day, form, setting = fake.date_between("-9y"), chance.choice(["medium", "long"]), chance.choice(_SET)
    byline = by + chance.choice([f" {joiner} ", ", ", " & ", " / "]).join(map(setting.format, names)) if names else ""
    if len(names) == 1 and chance.random() < 0.4:
        byline += chance.choice([", {}", " <span>{}</span>", " | {}", "<br>{}"]).format(chance.choice(_JOBS))
    days = [first + format_date(day, form, locale)]
    if chance.random() < 0.4:
        days.insert(chance.randint(0, 1), later + format_date(day + timedelta(chance.randint(1, 900)), form, locale))
    head = chance.choice([" · ", " | ", ", ", " ", "</p><p>", "</p><p>"]).join(
        filter(None, chance.sample([byline, " ".join(days)], 2))
    )
    credit = f"<figure><img src='a.jpg'><figcaption>{chance.choice(_CREDITS).format(person())}</figcaption></figure>"
    text = "".join(f"<p>{fake.paragraph(8)}</p>" for _ in range(chance.randint(1, 5)))
    parts = [f"<p>{head}</p>", credit * (chance.random() < 0.5)]
    html = f"<html lang='{locale[:2]}'><title>{title}</title><article><h1>{title}</h1>"
    html += "".join(chance.sample(parts, 2)) + text
    site = fake.domain_name()
    labels = {"title": title, "author": ", ".join(names) or None, "date": day.isoformat()}
    accept = {"author": [f" {joiner} ".join(names)]}
    return {
        "site": site,
        "url": f"https://{site}/a",
        "body": html.encode(),
        "labels": json.dumps(labels),
        "accept": json.dumps(accept),
    }
