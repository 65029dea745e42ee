"""Kinds of item, their fields, and made-up values, for the pages that teach the tagger what a field's name means."""

import random
from collections.abc import Callable
from typing import NamedTuple

from faker import Faker

Maker = Callable[[Faker, random.Random], str]


class MadeUpField(NamedTuple):
    """`names` are what users call it, `captions` what pages do, and `phrases` put its value, `{}`, among words."""

    names: list[str]
    captions: list[str]
    make: Maker
    phrases: list[str]


def _field(names: str, captions: str, make: Maker | str, phrases: str = "") -> MadeUpField:
    """A text for `make` has choices between bars, with `#` for a digit and `%` for one that is not 0."""
    maker = make if callable(make) else lambda fake, chance: fake.numerify(chance.choice(make.split("|")))
    return MadeUpField(names.split("|"), f"{names}|{captions}".strip("|").split("|"), maker, phrases.split("|"))


def _one(choices: str, chance: random.Random) -> str:
    return chance.choice(choices.split("|"))


def _date(fake: Faker, chance: random.Random) -> str:
    from babel.dates import format_date

    form = _one("short|medium|long|full|yyyy-MM-dd|dd.MM.yyyy|d MMM yyyy|MMM d, yyyy|dd/MM/yy", chance)
    text = format_date(fake.date_between("-9y", "+2y"), form, fake.locales[0]).replace("\u202f", " ")
    return text.partition(", ")[2] if form == "full" and text.count(",") > 1 else text


def _time(fake: Faker, chance: random.Random) -> str:
    hour, minute = chance.randint(6, 23), _one("00|00|30|15|45", chance)
    twelve, half = (hour - 1) % 12 + 1, "pm" if hour > 11 else "am"
    forms = f"{hour}:{minute}|{hour:02}:{minute}|{hour}.{minute}|{hour}h{minute}"
    if fake.locales[0].startswith("en"):
        clock = f"{twelve}:{minute}"
        forms = f"{clock} {half}|{clock} {half.upper()}|{twelve}{half}|{clock}{half}|{hour}:{minute}"
    return _one(forms, chance)


def _money(digits: str) -> Maker:
    def make(fake: Faker, chance: random.Random) -> str:
        amount = fake.numerify(_one(digits, chance))
        if fake.locales[0].startswith("en"):
            return _one("${}|${}|£{}|€{}|USD {}|{} USD", chance).format(amount)
        return _one("{} €|{}€|{} EUR|€ {}|{} Euro|{} kr|CHF {}", chance).format(amount.translate({44: 46, 46: 44}))

    return make


def _salary(fake: Faker, chance: random.Random) -> str:
    low, sign = chance.randint(28, 190), _one("$|$|£|€", chance)
    high, dash = low + chance.randint(5, 60), _one(" - |-| – | to | — ", chance)
    forms = f"{sign}{low},000{dash}{sign}{high},000|{sign}{low}k{dash}{sign}{high}k|{sign}{low}{dash}{high}K"
    forms += f"|{sign}{low},500"
    return _one(f"{forms}|{low}.000{dash}{high}.000 €|{sign}{low // 4}.50{dash}{sign}{high // 4}.00", chance)


def _words(fake: Faker, chance: random.Random) -> str:
    return _one(
        f"{fake.last_name()}|{fake.city()}|{fake.word().title()}|{fake.color_name()}|{fake.first_name()}", chance
    )


def _named(forms: str) -> Maker:
    return lambda fake, chance: _one(forms, chance).format(_words(fake, chance), _words(fake, chance))


def _headline(fake: Faker, chance: random.Random) -> str:
    return _named("{} {}|The {} of {}|{} & {}|{}: A {} Story|Last Night in {}|{} {} 2")(fake, chance)


def _place(fake: Faker, chance: random.Random) -> str:
    region = fake.state_abbr() if hasattr(fake, "state_abbr") else fake.current_country()
    return _one(f"{fake.city()}|{fake.city()}, {region}|{fake.city()}, {fake.current_country()}", chance)


def _person(fake: Faker, _: random.Random) -> str:
    return f"{fake.first_name()} {fake.last_name()}"


def _company(fake: Faker, chance: random.Random) -> str:
    return fake.company() if chance.random() < 0.5 else _named("{}|{} Labs|{}ly|{} Group|{} {} Inc.")(fake, chance)


def _call(name: str) -> Maker:
    return lambda fake, _: str(getattr(fake, name)())


def _phone(fake: Faker, _: random.Random) -> str:
    return str(fake.phone_number()).partition("x")[0]


_VENUES = (
    "{} Hall|{} Theatre|The {}|{} Arena|{} Community Center|Club {}|{} Library|{}halle|City Hall|Room 2, {} House|{}"
)
_SHOPS = (
    "{} Dental|{} & Sons|{} Plumbing|{} Auto Repair|{} Law Office|{} {} LLC|{} Medical Center|Café {}|{} Supply Co."
)
_STREET = _field("street|street address|address line", "", _call("street_address"))
_CITY = _field("city|town|locality", "Ort|Stadt|Ville|Ciudad", _call("city"))
_POSTCODE = _field("postcode|postal code|zip|zip code", "PLZ|Code postal", _call("postcode"))
_REGION = _field(
    "state|region|province", "County|Bundesland", lambda fake, chance: _place(fake, chance).split(", ")[-1]
)
_COUNTRY = _field("country", "Land|Pays", _call("current_country"))
ADDRESS_PARTS = _STREET, _CITY, _REGION, _POSTCODE, _COUNTRY
# Its value is put together from the parts.
ADDRESS = _field(
    "address|full address|postal address",
    "Adresse|Dirección|Find us|Office|Visit us",
    "",
    "Visit us at {}.|located at {}",
)

_PHONE = _field(
    "phone|telephone|phone number|tel",
    "T|P|Ph|Call|Telefon|Tél|Office|Main",
    _phone,
    "Call us at {} today|call {}|{} (phone)",
)
_FAX = _field("fax|fax number", "F|Telefax|Facsimile|Fx", _phone, "or fax it to {}|{} (fax)|{} Fax")
_EMAIL = _field("email|e-mail|email address", "E|Mail|Courriel", _call("email"), "Write to {} for more.|email us at {}")
_WEBSITE = _field(
    "website|homepage|web site", "Web|Internet|Site", lambda fake, _: f"www.{fake.domain_name()}", "See {}"
)
_HOURS = _field(
    "opening hours|hours|business hours", "Open|Öffnungszeiten", "Mon-Fri %am-%pm|Daily 1#:00 - 2#:00|Mo–Sa 0%:00–1%:00"
)
_RATING = _field(
    "rating|score|stars|average rating", "Rated|Bewertung", "%.#|4.#|3.#", "{} out of 5|{}/10|Rated {} stars"
)
_REVIEWS = _field(
    "review count|reviews|number of reviews|votes", "Ratings", "%#|%##|%,###", "{} reviews|({} ratings)|{} Bewertungen"
)
_DURATION = _field(
    "duration|length|running time|runtime",
    "Dauer|Durée",
    "%# min|% hours|%h %#m|%# minutes|% weeks|1:%#:%#",
    "lasts {}",
)
_LANGUAGE = _field("language", "Sprache|Langue|Taught in", "English|German|Spanish|French|Japanese|Deutsch", "in {}")
_DEADLINE = _field(
    "deadline|closing date|end date|valid through|due date",
    "Apply by|Closes|Expires|Frist",
    _date,
    "Apply by {}.|closes on {}",
)
_PRICE = _field("price|cost", "Preis|Prix|Precio|Only|Now", _money("%#.##|%#|%##.99|%.#0"), "for just {}|from {}|{}")
_LOCATION = _field("location|place", "Where|Standort|Lieu|Based in", _place, "based in {}|in {}|{}")
_YEAR = _field("year", "Jahr|Année", "199#|200#|201#|202#", "({})")
_CATEGORY = _field(
    "category|section|topic",
    "Filed under|Kategorie|In",
    "Health|Travel|Music|Technology|Sport|Home & Garden|Education|Food",
)
_REFERENCE = _field(
    "id|reference|reference number|identifier", "Ref|Ref. no|No.|ID|#", "%#####|REF-%###|A%##-##|%########"
)


def _name(names: str, make: Maker) -> MadeUpField:
    return _field(f"name|title|{names}", "", make)


# The first field of each kind is its name.
KINDS: dict[str, list[MadeUpField]] = {
    "places": [
        _name("business name|company name|company|organization", _named(_SHOPS)),
        *(ADDRESS, ADDRESS, _PHONE, _FAX, _EMAIL, _WEBSITE, _HOURS),
        _field("mobile|cell phone|mobile phone", "Cell|M|Handy", _phone),
        _field("contact person|contact|owner|manager", "Ansprechpartner|Inhaber", _person, "Ask for {}."),
        _field("vat number|tax id", "VAT|USt-IdNr.|Company no", "DE%########|GB %## #### ##"),
    ],
    "events": [
        _name(
            "event name|event|event title", _named("{}|{} {}|{} Live|{} Board Meeting|{} Festival|An Evening with {}")
        ),
        _field(
            "date|event date|start date|day",
            "When|Datum|Termin|Wann",
            _date,
            "{}|{}|Saturday, {}|Fr. {}|takes place on {}",
        ),
        _field(
            "start time|time|starts at|start",
            "Begins|Show|Beginn|Uhrzeit|Showtime|Début",
            _time,
            "{}|at {}|{} Uhr|Beginn {} Uhr|{} - 11:00 pm",
        ),
        _field("doors|doors open|door time", "Einlass|Doors at|Entry", _time, "Doors {}|Einlass {} Uhr"),
        _field("end time|ends at", "Ends|Until|Ende", _time, "until {}"),
        _field(
            "venue|location|venue name|place",
            "Where|Ort|Veranstaltungsort|Lieu",
            _named(_VENUES),
            "at {}|@ {}|im {}|{}",
        ),
        _field(
            "price|ticket price|cost",
            "Tickets|Admission|Eintritt|VVK|Entry",
            _money("%#|%#.00|%#.50|%"),
            "Tickets from {}|ab {}|{}",
        ),
        _field(
            "organizer|organiser|host|promoter",
            "Presented by|Veranstalter|Hosted by",
            _company,
            "{} presents|organised by {}",
        ),
        _field("support|support act|special guest", "With|Vorband", _named("{}|The {}s|DJ {}"), "+ {}"),
        _field("age limit|minimum age", "Ages|Alter", "18+|21+|All ages|16+"),
        ADDRESS,
    ],
    "jobs": [
        _name("job title|position|role", lambda fake, chance: _one("|Senior |Junior |Lead ", chance) + fake.job()),
        _field(
            "company|employer|company name|hiring organization",
            "Firma|Arbeitgeber|Entreprise",
            _company,
            "at {}|About {}|{} is hiring|{} is an equal opportunity employer.|Join {}|{}",
        ),
        _field("location|job location|workplace", "Office|Standort|Arbeitsort|Lieu", _place, "{}|{}|based in {}"),
        _field(
            "date posted|posted|posting date|published",
            "Posted on|Online seit|Date",
            _date,
            "Posted {}|Published on {}",
        ),
        _field(
            "employment type|job type|contract type",
            "Type|Schedule|Time type|Commitment|Anstellungsart",
            "Full-time|Full time|Part-time|Full-Time|Contract|Internship|Permanent|Temporary|Vollzeit|CDI",
            "{}|{}|This is a {} role.",
        ),
        _field(
            "salary|pay|compensation|salary range|wage",
            "Pay range|Base pay|Gehalt|Salaire",
            _salary,
            "{}|{} a year|The base pay range is {} plus equity.|{} per hour",
        ),
        _field(
            "department|team|job category",
            "Function|Abteilung",
            "Engineering|Sales|Marketing|Operations|Finance|Design",
        ),
        _field(
            "experience|seniority|experience level", "Level", "%+ years|Entry level|Mid-Senior level|Senior|Director"
        ),
        *(_DEADLINE, _REFERENCE),
    ],
    "person": [
        _name("full name|person|person name", _person),
        _field("job title|position|role|occupation", "Profession|Funktion", _call("job"), "{}|works as a {}"),
        _field("employer|company|organization|affiliation", "Works at|Firm", _company, "at {}"),
        _field("date of birth|born|birth date|birthday", "DOB|Geboren", _date, "was born on {}"),
        _field("birthplace|place of birth|hometown", "From|Geburtsort", _place, "born in {}"),
        _field(
            "education|university|alma mater|school",
            "Studied at",
            _named("University of {}|{} College"),
            "graduated from {}",
        ),
        _field("age", "Alter", "%#", "{} years old"),
        *(_PHONE, _FAX, _EMAIL, _LANGUAGE),
    ],
    "hotel": [
        _name("hotel name|hotel", _named("Hotel {}|{} Inn|The {} Resort|{} Suites")),
        _field("check in|check-in time", "Arrival|Anreise", _time, "Check in from {}"),
        _field("check out|check-out time", "Departure|Abreise", _time, "Check out by {}"),
        _field("rooms|number of rooms", "Zimmer", "%#|%##", "{} rooms"),
        _field("price|price per night|rate", "From|Preis", _money("%##|%#"), "{} per night"),
        *(ADDRESS, _PHONE, _FAX, _EMAIL, _RATING, _REVIEWS),
    ],
    "home": [
        _name("listing title", _named("Bright flat in {}|Family house near {}|{} Cottage")),
        _field(
            "price|asking price|rent",
            "Guide price|Kaufpreis|Miete",
            _money("%##,000|%,###,000|%,#00"),
            "{}|offers over {}",
        ),
        _field("bedrooms|beds", "Schlafzimmer|Chambres", "%", "{} bed|{} bedrooms|{} bd"),
        _field("bathrooms|baths", "Badezimmer", "1|2|3|2.5", "{} bath|{} bathrooms|{} ba"),
        _field("area|size|floor area|square feet", "Living area|Wohnfläche|Surface", "%## m²|%,### sq ft|%# sqm", "{}"),
        _field("year built|built", "Baujahr|Construction", "19##|200#", "built in {}"),
        _field("agent|seller|broker|listed by", "Makler|Contact", _person, "Listed by {}"),
        _field("property type|type", "Objektart", "Apartment|Detached house|Condo|Terraced|Studio"),
        *(ADDRESS, _PHONE, _REFERENCE),
    ],
    "car": [
        _name("vehicle|listing title", _named("Ford {} Sport|Toyota {} LE|VW {} TDI")),
        _field("make|brand|manufacturer", "Marke", "Ford|Toyota|BMW|Honda|Škoda|Renault"),
        _field(
            "mileage|odometer|kilometres",
            "Kilometerstand",
            "%#,### miles|%##.### km|%#,### mi",
            "{}|only {} on the clock",
        ),
        _field("fuel|fuel type", "Kraftstoff", "Petrol|Diesel|Electric|Hybrid|Gasoline", "{}"),
        _field("transmission|gearbox", "Getriebe", "Manual|Automatic|CVT|%-speed automatic", "{}"),
        _field("color|colour|exterior color", "Paint|Farbe", _call("color_name"), "finished in {}"),
        _field("power|horsepower", "Leistung|Output", "%## hp|%# kW|%## PS", "{}"),
        _field("vin|chassis number", "FIN", "1HGCM%####A######|WVWZZZ%JZ#W######"),
        _field("dealer|seller", "Sold by|Händler", _company, "Sold by {}"),
        *(_PRICE, _YEAR, _LOCATION, _PHONE),
    ],
    "course": [
        _name("course name|course|program", _named("Introduction to {}|{} for Beginners|MSc {} Studies")),
        _field("instructor|teacher|lecturer|speaker", "Taught by|Dozent|Tutor", _person, "with {}|Created by {}"),
        _field(
            "provider|institution|university|school",
            "Offered by",
            _named("University of {}|{} Academy"),
            "offered by {}",
        ),
        _field("start date|starts|date", "Next start|Beginn", _date, "Starts {}"),
        _field("start time|time", "Class time|Uhrzeit", _time, "at {}"),
        _field("level|difficulty", "Niveau", "Beginner|Intermediate|Advanced|Undergraduate", "{}|{} level"),
        _field("credits|ects", "Units", "%|1#|30", "{} credits"),
        _field("fee|tuition|price|cost", "Gebühr", _money("%##|%,#00"), "{}"),
        _field("students|enrolled|participants", "Learners", "%,###|%##", "{} students"),
        *(_DURATION, _LANGUAGE, _DEADLINE, _RATING, _LOCATION),
    ],
    "work": [
        _name("book title|film title|album", _headline),
        _field("author|writer|artist|creator", "By|Autor|Von", _person, "by {}"),
        _field("director", "Directed by|Regie", _person, "a film by {}"),
        _field("publisher|label|studio", "Verlag|Imprint", _named("{} Press|{} Books|{} Records"), "published by {}"),
        _field("release date|publication date|published", "Released|Erschienen", _date, "Released on {}"),
        _field("isbn", "ISBN-13|EAN", "978-%-###-#####-#|978%#########"),
        _field("pages|page count", "Print length|Seiten", "%##", "{} pages"),
        _field("genre", "Style", "Drama|Comedy|Thriller|Jazz|Science Fiction|Biography", "{}"),
        _field("format|binding", "Edition", "Paperback|Hardcover|Vinyl|DVD|eBook", "{}"),
        *(_DURATION, _LANGUAGE, _RATING, _REVIEWS, _PRICE, _YEAR),
    ],
    "goods": [
        _name("product name|product", _named("{} {} Lamp|{} Trail Jacket|{} Pro 500")),
        _field("brand|manufacturer|maker", "By|Marke|Vendor", _company, "by {}"),
        _field("sku|product code|item number|model number", "Art.-Nr.|Item #|Model", "AB-%###|%######|X%#-###-BL"),
        _field("weight", "Gewicht|Net wt", "%.# kg|%## g|%# lbs|%# oz", "weighs {}"),
        _field("dimensions|size|measurements", "Maße", '%# x %# x %# cm|%#" x %#"', "measures {}"),
        _field(
            "material|fabric", "Made of|Composition", "100% cotton|Oak|Stainless steel|Leather|Polyester", "made of {}"
        ),
        _field("color|colour", "Farbe|Finish", _call("color_name")),
        _field("warranty|guarantee", "Garantie", "% years|1# months|Lifetime", "{} warranty"),
        _field("shipping cost|shipping|delivery fee", "Postage|Versand", _money("%.#9"), "+ {} shipping"),
        _field(
            "delivery time|lead time", "Ships in|Lieferzeit", "%-% days|% business days|24 hours", "delivered in {}"
        ),
        _field("country of origin|origin|made in", "Herkunft", _call("country"), "Made in {}"),
        _field("discount|saving", "You save|Rabatt", "10%%|25%%|40%%".replace("%%", " percent"), "{} off"),
        *(_PRICE, _RATING, _REVIEWS, _CATEGORY),
    ],
    "software": [
        _name("app name|package name", _named("{}|{} Studio|{}.io")),
        _field("version|latest version|release", "Ver.|Current version", "%.#.#|v%.#|%.##.#", "{}"),
        _field("license|licence", "Lizenz", "MIT|Apache-2.0|GPL v3|Freeware", "under the {} license"),
        _field("developer|vendor|maintainer", "Offered by|Entwickler", _company, "by {}"),
        _field("file size|size", "Download size|Größe", "%#.# MB|%## KB|%.# GB", "({})"),
        _field("downloads|installs|download count", "", "%#,###|%M+|%##K", "{} downloads"),
        _field("last updated|updated|modified date", "Last update|Aktualisiert", _date, "Updated {}"),
        _field("platform|operating system", "OS|Requires", "Windows 1#|macOS|Android|Linux|iOS 1#"),
        *(_RATING, _CATEGORY, _WEBSITE, _EMAIL),
    ],
    "notice": [
        _name("subject|tender title|grant name", _named("Supply of {} equipment|{} Research Fund|{} v. {}")),
        _field(
            "agency|buyer|issuer|organization|funder",
            "Authority|Issued by",
            _named("City of {}|{} Council|{} Foundation"),
            "issued by {}",
        ),
        _field("amount|value|budget|funding", "Award|Estimated value", _money("%##,000|%,###,000"), "up to {}"),
        _field("status", "State|Stage", "Open|Closed|Awarded|Pending|Active", "{}"),
        _field("date|issue date|published|filing date", "Posted|Filed", _date, "Published {}"),
        _field("contact|contact name|officer", "Contact person", _person, "Contact {}"),
        *(_DEADLINE, _REFERENCE, _EMAIL, _PHONE, _LOCATION, _CATEGORY),
    ],
    "firm": [
        _name("company name|company|organization", _company),
        _field("founded|year founded|established", "Since|Gegründet", "19##|200#|201#", "founded in {}|since {}"),
        _field("ceo|chief executive|founder", "Managing director|Geschäftsführer", _person, "led by {}"),
        _field("employees|company size|headcount", "Staff|Mitarbeiter", "%#-%##|%,###|%##+", "{} employees"),
        _field("industry|sector", "Branche", "Retail|Software|Banking|Healthcare|Logistics", "{}"),
        _field("revenue|turnover", "Sales|Umsatz", "$%#.# million|€%.#B|£%##m", "revenue of {}"),
        _field("headquarters|head office", "HQ|Sitz", _place, "headquartered in {}"),
        *(_WEBSITE, _PHONE),
    ],
    "dish": [
        _name("recipe name|dish", _named("{} Stew|Easy {} Cake")),
        _field("prep time|preparation time", "Prep|Vorbereitung", "%# mins|% minutes|1 hr"),
        _field("cook time|cooking time", "Cook|Kochzeit", "%# mins|%# minutes|1 hr %# min"),
        _field("servings|yield|serves", "Makes|Portionen", "%|1#", "Serves {}|{} servings"),
        _field("calories|energy", "kcal", "%##", "{} kcal"),
        _field("cuisine", "Küche", "Italian|Thai|Mexican|Indian|French"),
        *(_RATING, _REVIEWS, _CATEGORY),
    ],
}
