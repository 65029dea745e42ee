"""Generated pages for the shipped list model to learn from.

The corpora have only large sites' pages. These are small and plain, as many others are, and have what the corpora
lack: tables of data, rows with no link, lists of two or three rows, pages with no classes, and directories whose
links are buttons or icons.
"""

import random
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple
from zlib import crc32

_VOCABULARY = """
amber anchor autumn basket bridge bright candle canyon cedar classic copper cotton council garden glass harbour
island journey kettle lantern linen market meadow modern morning oak orchard paper pocket quiet report river silver
simple station stone summer table timber travel valley window winter wool the of and with for new next more
"""
_WORDS = _VOCABULARY.split()
_MONTHS = ("January", "March", "April", "June", "August", "October", "December")
_MONEY = ("${}", "£{}", "{} €", "USD {}", "€{}")
_NEXT = ("Next", "Next", "Next page", "Next »", "›", "»", "→", "Weiter", "次へ", "Load more", "Older posts", "More")
_PAGE_FORMS = (
    *("{path}?page={page}", "{path}/page/{page}/", "{path}{page}.html", "/all/goods/{page}", "/page{page}.html"),
    *("{path}?p={page}", "{path}?start={start}", "{path}?after={token}"),
)
_ROW_NAMES = {"post": "post message comment", "review": "review review-item card entry"}
_TO_PAGE = ("View details", "More info", "Learn more", "View profile", "Details", "Read more", "Mehr", "Voir", "→")
_TO_FILE = ("Download", "PDF", "Download PDF", "View", "English", "Descargar", "تحميل", "Open")
_ICONS = ('<img src="/icons/pdf.png" alt="">', '<i class="icon fa fa-download"></i>', '<img src="/i/7.gif" alt="PDF">')
_FILE_PATHS = ("/files/{}.pdf", "/uploads/2023/{}.pdf", "/docs/{}.docx", "/download?id={}", "/library/{}", "/law/{}/")
_ROLES = ("name", "url", "price", "date", "author", "text")

Record = dict[str, Any]


class MadeUp(NamedTuple):
    """`kind` is `posts` for a thread, and `comments` for an item's page with a part for comments or reviews."""

    url: str
    html: str
    kind: str
    records: list[Record] | None
    next: str | None


class _Site:
    """One site's habits, drawn at random."""

    def __init__(self, number: int, origin: str = "") -> None:
        self.random = random.Random(number)
        self.origin = origin or f"https://site{number}.example"
        self.path = "/" + self.random.choice(_WORDS)
        self.naming = self.random.choice(("plain", "plain", "plain", "coded", "none"))
        self.is_semantic = self.chance(0.7)
        self.money = self.random.choice(_MONEY)
        self.is_numbered = self.chance(0.3)
        self.habits: dict[str, Any] = {}

    def chance(self, probability: float) -> bool:
        return self.random.random() < probability

    def habit(self, name: str, *options: Any) -> Any:
        return self.habits.setdefault(name, self.random.choice(options))

    def words(self, least: int, most: int) -> str:
        return " ".join(self.random.choices(_WORDS, k=self.random.randint(least, most))).capitalize()

    def prose(self, least: int, most: int) -> str:
        return " ".join(f"{self.words(4, 14)}." for _ in range(self.random.randint(least, most)))

    def tag(self, tag: str, names: str, inside: str) -> str:
        """Write an element that has one of some `names` as its class, or a code, or no class."""
        name = self.habit(names, *names.split()) if names else ""
        if self.naming == "coded":
            name = self.habit(f"code {names}", f"c{self.random.getrandbits(16):x}x")
        if tag in ("nav", "aside", "header", "footer", "main") and not self.is_semantic:
            tag = "div"
        return (
            f'<{tag} class="{name}">{inside}</{tag}>' if names and self.naming != "none" else f"<{tag}>{inside}</{tag}>"
        )

    def links(self, least: int, most: int, suffix: str = "") -> str:
        names = [self.words(1, 2) for _ in range(self.random.randint(least, most))]
        start = self.habit(f"links{suffix}", "/", "/", "/shop/", "?kind=" if suffix else "/")
        links = [f'<a href="{start}{name.lower().replace(" ", "-")}">{name}{suffix}</a>' for name in names]
        return f"<ul><li>{'</li><li>'.join(links)}</li></ul>" if self.chance(0.7) else " ".join(links)

    def day(self) -> str:
        day, month = self.random.randint(1, 28), self.random.choice(_MONTHS)
        forms = (f"{day} {month} 2024", f"{month} {day}, 2025", f"2025-03-{day:02}", f"{day} days ago")
        return str(forms[self.habit("day", 0, 1, 2, 3)])

    def title(self, record: Record, longest: int) -> str:
        number = self.random.randint(1, 999)
        record["name"] = (
            f"{self.habit('stem', self.words(1, 2))} {number}" if self.is_numbered else self.words(2, longest)
        )
        slug = self.habit("slug", True, False) and record["name"].lower().replace(" ", "-")
        path = f"/{self.habit('folder', 'p', 'item', 'news')}/{slug or number}"
        record["url"] = self.origin + path
        link, tag = f'<a href="{path}">{record["name"]}</a>', self.habit("title", "h2", "h3", "h3", "div", "")
        return self.tag(tag, "title name", link) if tag else link

    def product(self) -> tuple[list[str], Record]:
        record: Record = dict.fromkeys(_ROLES)
        parts = [self.title(record, 4)]
        if self.habit("picture", True, False):
            parts.insert(
                0, f'<img src="/{self.random.getrandbits(16)}.jpg" alt="{self.habit("alt", 0, 1) * record["name"]}">'
            )
        if self.habit("brand", True, False, False):
            parts.insert(self.habit("brand_at", 0, 2), self.tag("span", "brand vendor", self.words(1, 1)))
        if self.habit("summary", True, False, False):
            parts.append(self.tag("p", "description desc", self.prose(1, 1)))
        amount = self.random.randint(200, 30000) / 100
        if self.chance(0.9):
            record["price"] = f"{amount:.2f}"
            prices = [self.tag("span", "price amount", self.money.format(record["price"]))]
            if self.chance(self.habit("sales", 0, 0.4)):
                former = self.habit("was", "<del>{}</del>", "<s>{}</s>", "Was {}", "<span>{}</span>", "<i>RRP {}</i>")
                prices.insert(self.habit("was_at", 0, 1), former.format(self.money.format(f"{amount * 1.3:.2f}")))
            parts.append(" ".join(prices))
        if self.habit("button", True, False):
            parts.append(self.habit("buy", "<button>Add to cart</button>", '<a href="/cart">Buy</a>'))
        return parts, record

    def teaser(self) -> tuple[list[str], Record]:
        record: Record = dict.fromkeys(_ROLES)
        parts = [self.title(record, 9)]
        if self.habit("byline", True, False):
            record["author"] = self.words(2, 2).title()
            parts.append(self.tag("span", "author byline", self.habit("by", "By ", "") + record["author"]))
        if self.habit("dated", True, True, False):
            record["date"] = self.day()
            parts.append(self.tag(self.habit("time", "time", "span"), "date published", record["date"]))
        if self.habit("summary", True, True, False):
            parts.append(self.tag("p", "summary excerpt snippet", self.prose(1, 2)))
        return parts, record

    def entry(self) -> tuple[list[str], Record]:
        """Write a row of a directory, which leads nowhere."""
        record: Record = dict.fromkeys(_ROLES) | {"name": self.words(2, 3).title(), "street": self.words(2, 3)}
        parts = [self.tag(self.habit("title", "h3", "h2", "b", "span"), "name title", record["name"])]
        parts.append(self.tag("p", "address location", f"{self.random.randint(1, 99)} {record['street']}"))
        if self.habit("priced", True, False):
            record["price"] = str(self.random.randint(3, 90))
            parts.append(self.tag("span", "price cost", self.money.format(record["price"])))
        else:
            parts.append(self.tag("span", "phone", f"Phone: 555 {self.random.randint(1000, 9999)}"))
        return parts, record

    def linked(self, record: Record, path: str, captions: tuple[str, ...]) -> tuple[str, str]:
        """Write a row's name and a button that leads to its path. The name may lead there too, or instead."""
        is_slug = self.habit("slug", True, False)
        path = path.format(record["name"].lower().replace(" ", "-")[:50] if is_slug else self.random.getrandbits(20))
        record["url"] = self.origin + path
        style, name = self.habit("link", "name", "name", "name", "both", "button", "button"), record["name"]
        caption = self.habit("caption", *captions)
        button = f'<a href="{self.habit("origin", "", self.origin)}{path}"{self.habit("btn", "", " class=btn")}>'
        name = name if style == "button" else f"{button.replace(' class=btn', '')}{name}</a>"
        tag = self.habit("title", "h3", "h4", "div", "strong", "", "")
        return self.tag(tag, "title name", name) if tag else name, f"{button}{caption}</a>" * (style != "name")

    def document(self) -> tuple[list[str], Record]:
        number = f"{self.random.randint(1, 300)} of {self.random.randint(1995, 2024)}"
        name = self.words(2, self.habit("length", 4, 8, 20)) + f" No. {number}" * self.chance(self.habit("no", 0, 0.8))
        record: Record = dict.fromkeys(_ROLES) | {"name": name}
        title, button = self.linked(record, self.habit("path", *_FILE_PATHS), (*_TO_FILE, *_ICONS, *_ICONS))
        parts = [self.habit("code", "", "", "", "{}").format(number.replace(" of ", "/")), title]
        if self.habit("dated", True, False):
            record["date"] = self.day()
            parts.insert(self.habit("date_at", 0, 2), self.tag("span", "date", record["date"]))
        parts += [self.prose(1, 1) * self.chance(self.habit("summary", 0, 0, 0, 0.5, 1))]
        parts += [self.habit("size", "", "", "({} KB)").format(self.random.randint(9, 999)), button]
        return list(filter(None, parts)), record

    def contact(self) -> tuple[list[str], Record]:
        """Write a branch or a member of staff, whose own page is one of several links."""
        record: Record = dict.fromkeys(_ROLES) | {"name": self.words(2, 4).title()}
        title, button = self.linked(record, self.habit("path", "/locations/{}", "/people/{}/", "/d?id={}"), _TO_PAGE)
        street, phone = f"{self.random.randint(1, 999)} {self.words(1, 2)} Road", f"555-{self.random.getrandbits(13)}"
        way = self.habit("map", "https://maps.example/maps?q=", "https://maps.example/dir/", "/directions?to=")
        others = [
            self.habit("phone", "", "Phone: {0}", '<a href="tel:{0}">{0}</a>').format(phone),
            self.habit("email", "", "", '<a href="mailto:{}@mail.example">Email</a>').format(phone),
            self.habit("way", "", '<a href="{0}{1}">Directions</a>', '<a href="{0}{1}">{1}</a>').format(way, street),
            self.habit("book", "", "", '<a class=btn href="/book">Book now</a>', '<a href="/vcard/{}">vCard</a>'),
            button,
        ]
        random.Random(self.origin).shuffle(others)
        picture = f'<img src="/{self.random.getrandbits(16)}.jpg">' * self.habit("picture", True, False)
        parts = [picture, title, self.tag("div", "address location", street), *(part.format(phone) for part in others)]
        return list(filter(None, parts)), record

    def directory(self) -> tuple[str, list[Record]]:
        """Write documents or contacts, perhaps in sections, as an editor would: plain paragraphs will do for rows."""
        make = self.random.choice((self.document, self.document, self.contact))
        layouts = ("p", "p", "li", "li", "tr", "tr", "div", "flat") if make == self.document else ("div", "li", "tr")
        layout, sections, records = self.habit("layout", *layouts), [], []
        for _ in range(count := self.random.choice((1, 1, 1, 2, 3, 6))):
            made = [make() for _ in range(self.random.choice((2, 3, 5, 8, 12, 25) if count == 1 else (1, 2, 4, 9)))]
            rows = "".join(self._row(layout, self.habit("row", "", "item card row"), parts) for parts, _ in made)
            if layout == "tr" and self.habit("headers", True, False):
                rows = f"<tr>{''.join(f'<th>{_WORDS[at]}</th>' for at in range(len(made[0][0])))}</tr>{rows}"
            rows = self.tag(holder, "", rows) if (holder := {"li": "ul", "tr": "table"}.get(layout)) else rows
            heading = self.habit("heading", "<h2>{}</h2>", "<p><b>{}</b></p>").format(self.words(1, 3)) * (count > 1)
            sections.append(self.habit("section", "{}", "<div>{}</div>").format(heading + rows))
            records += [record for _, record in made]
        introduction = "".join(f"<p>{self.prose(1, 3)}</p>" for _ in range(self.random.choice((0, 0, 1, 2))))
        return introduction + "".join(sections), records

    def post(self) -> tuple[list[str], Record]:
        author, day = self.words(1, 2).replace(" ", "_"), self.day()
        paragraphs = [self.prose(1, 3) for _ in range(self.random.randint(1, self.habit("paragraphs", 1, 3)))]
        name = f'<a href="/u/{author}">{author}</a>' if self.habit("profiles", True, False) else author
        head = [
            self.tag("span", "author username user", name),
            self.tag(self.habit("time", "time", "span"), "date", day),
        ]
        head = [self.tag("div", "meta head", " ".join(head))] if self.habit("head", True, False) else head
        is_one = len(paragraphs) == 1 and self.habits["paragraphs"] == 1
        inside = paragraphs[0] if is_one else f"<p>{'</p><p>'.join(paragraphs)}</p>"
        parts = [*head, self.tag(self.habit("body", "p", "div") if is_one else "div", "body content text", inside)]
        if not is_one and self.habit("bare", True, False, False):
            parts[-1] = inside
        if self.habit("signed", True, False, False) and self.chance(0.6):
            parts.append(self.tag("div", "signature", self.words(3, 6)))
        if self.habit("button", True, False):
            parts.append(self.tag("div", "reply actions", '<a href="#reply">Reply</a>'))
        return parts, dict.fromkeys(_ROLES) | {"author": author, "date": day, "text": " ".join(paragraphs)}

    def review(self) -> tuple[list[str], Record]:
        score, text = self.random.randint(1, 5), self.prose(1, self.habit("sentences", 1, 2, 6))
        author, day = f"{self.words(1, 1)} {self.random.choice('ABKMS')}.", self.day()
        stars = (f"Rated {score} out of 5", "★" * score, f'<i aria-label="{score} stars"></i>', f"{score}/5")
        head = [
            self.tag("div", "rating stars score", stars[self.habit("stars", 0, 1, 2, 3)]),
            self.tag("span", "author reviewer name", self.habit("by", "By ", "", "") + author),
        ]
        if self.habit("verified", True, False):
            head[-1] += self.tag("span", "badge verified", self.habit("badge", "Verified Buyer", "Verified purchase"))
        if is_dated := self.habit("dated", True, True, False):
            head.append(self.tag("span", "date", day))
        if self.habit("titled", True, True, False):
            head.append(self.tag(self.habit("title", "h3", "h4", "b", "div"), "title headline", self.words(1, 5)))
        parts = [*head, self.tag(self.habit("body", "p", "div"), "body content text description", text)]
        random.Random(self.origin).shuffle(parts)
        if self.habit("helpful", True, False):
            votes = f"<button>Yes ({self.random.randint(0, 9)})</button> <button>No (0)</button>"
            parts.append(self.tag("div", "helpful feedback actions", f"Was this review helpful? {votes}"))
        return parts, dict.fromkeys(_ROLES) | {"author": author, "date": day if is_dated else None, "text": text}

    def form(self, kind: str) -> str:
        """Write a form for a comment or a review, whose fields are no rows."""
        captions = ("Name *", "Email *", "Title", f"Your {kind} *", "Website")[: self.random.randint(2, 5)]
        fields = (self.tag("p", f"field {kind}-form-field", f"<label>{caption}</label><input>") for caption in captions)
        return f"<h3>Write a {kind}</h3><form><p>{self.prose(1, 2)}</p>{''.join(fields)}<button>Send</button></form>"

    def rows(self, make: Callable[[], tuple[list[str], Record]], count: int) -> tuple[str, list[Record]]:
        made = [make() for _ in range(count)]
        layout = self.habit("layout", "li", "li", "div", "div", "article", "tr", "dl", "flat")
        names = _ROW_NAMES.get(make.__name__, "item card result product")
        rows = [self._row(layout, names, parts) for parts, _ in made]
        if count > 3 and layout in ("li", "div", "article") and self.chance(0.3):
            advert = f'Sponsored: <a href="https://ads.example/">{self.words(2, 5)}</a>'
            rows.insert(self.random.randint(1, count - 1), self.tag(layout, "ad advert promo", advert))
        holder = {"li": "ul", "tr": "table", "dl": "dl"}.get(layout, "div")
        cut = count // 2 if count > 3 and self.chance(0.2) else 0
        sections = [self.tag(holder, "list grid results", "".join(part)) for part in (rows[:cut], rows[cut:]) if part]
        if cut:
            sections = [f"<section><h2>{self.words(1, 2)}</h2>{section}</section>" for section in sections]
        return "".join(sections), [record for _, record in made]

    def _row(self, layout: str, names: str, parts: list[str]) -> str:
        if layout == "tr":
            return f"<tr><td>{'</td><td>'.join(parts)}</td></tr>"
        if layout == "dl":
            return f"<dt>{parts[0]}</dt><dd>{' '.join(parts[1:])}</dd>"
        return (
            f"{' '.join(parts)}{self.habit('rule', '<hr>', '<br>')}"
            if layout == "flat"
            else self.tag(layout, names, " ".join(parts))
        )

    def table(self, count: int) -> tuple[str, list[Record]]:
        headers = [self.words(1, 1) for _ in range(self.random.randint(2, 6))]
        rows = [[self.words(1, 3), *(str(self.random.randint(1, 9999)) for _ in headers[1:])] for _ in range(count)]
        body = "".join(f"<tr><td>{'</td><td>'.join(row)}</td></tr>" for row in rows)
        records = [dict.fromkeys(_ROLES) | {"name": row[0], "figures": row[1:]} for row in rows]
        return f"<table><tr><th>{'</th><th>'.join(headers)}</th></tr>{body}</table>", records

    def carousel(self, make: Callable[[], tuple[list[str], Record]]) -> str:
        heading = self.random.choice(("Related products", "You may also like", "Recently viewed", "Most popular"))
        cards = (" ".join(make()[0][: self.habit("shown", 2, 9)]) for _ in range(self.random.randint(3, 6)))
        inside = "".join(
            self.tag("div", self.habit("card", "slide", "item card result product"), card) for card in cards
        )
        return self.tag(
            self.habit("box", "aside", "div", "section"), "carousel related recommended", f"<h2>{heading}</h2>{inside}"
        )

    def address(self, page: int) -> str:
        form = self.habit("form", *_PAGE_FORMS)
        return str(form.format(path=self.path, page=page, start=20 * (page - 1), token=f"{crc32(b'%d' % page):x}"))

    def pager(self, page: int) -> tuple[str, str | None]:
        """Return the links under a list's page, and the address of the next."""
        last, has_numbers = page + self.random.randint(0, 3), self.chance(0.5)
        back = self.random.choice(("Previous", "‹", "«", "Tilbage"))
        parts = [f'<a href="{self.address(page - 1)}">{back}</a>'] if page > 1 and self.chance(0.8) else []
        for number in range(1, last + 1) if has_numbers else ():
            parts.append(f"<b>{number}</b>" if number == page else f'<a href="{self.address(number)}">{number}</a>')
        if page < last and (not has_numbers or self.chance(0.6)):
            # A word drawn at random stands for a language whose word for it is not known.
            is_unknown = page > 1 and "page" in self.address(page) and self.chance(0.6)
            text = self.words(1, 1) if is_unknown else self.random.choice(_NEXT)
            parts.append(f'<a href="{self.address(page + 1)}"{self.habit("rel", "", "", " rel=next")}>{text}</a>')
        links = " ".join(parts)
        pager = self.tag(self.habit("pager", "nav", "div"), "pagination pager", links) if self.chance(0.7) else links
        return pager, self.origin + self.address(page + 1) if page < last else None

    def frame(self, main: str) -> str:
        title = f"<h1>{self.words(1, 4)}</h1>" * self.chance(0.85)
        if self.chance(0.15):
            return f"<html><body>{title}{main}</body></html>"
        menu = self.tag("nav", "menu nav", self.links(3, 14))
        filters = self.tag("aside", "filters sidebar", f"<h3>{self.words(1, 1)}</h3>{self.links(3, 12, ' (7)')}")
        footer = self.tag("footer", "footer", f"{self.links(2, 10)}<p>© {self.words(2, 3)}</p>")
        content = self.tag("main", "content", title + main) if self.chance(0.7) else title + main
        return f"<html><body>{menu}{filters * self.chance(0.5)}{content}{footer * self.chance(0.8)}</body></html>"


def _list_page(site: _Site) -> MadeUp:
    make = site.random.choice((site.product, site.product, site.teaser, site.entry, site.post, site.post, None))
    count = site.random.choice((1, 2, 3, 3, 4, 5, 6, 8, 12, 20))
    main, records = site.rows(make, count) if make else site.table(count)
    page = site.random.randint(1, 3)
    pager, following = site.pager(page) if site.chance(0.7) else ("", None)
    main = f"<p>{site.prose(1, 2)}</p>" * site.chance(0.3) + main + pager
    if make in (site.product, site.teaser) and site.chance(0.4):
        main = site.carousel(make) + main if site.chance(0.3) else main + site.carousel(make)
    path = site.address(page) if page > 1 and site.chance(0.8) else site.path
    return MadeUp(site.origin + path, site.frame(main), "posts" if make == site.post else "rows", records, following)


def _later_page(site: _Site) -> MadeUp:
    """Write only the pager of a page after the first, where its address is often the only clue."""
    page = site.random.randint(2, 9)
    pager, following = site.pager(page)
    return MadeUp(site.origin + site.address(page), site.frame(pager), "rows", None, following)


def _directory_page(site: _Site) -> MadeUp:
    main, records = site.directory()
    return MadeUp(site.origin + site.path, site.frame(main), "rows", records, None)


def made_up_directory(number: int, origin: str) -> tuple[str, list[Record]]:
    """Return a list and its heading, to be set in a real page's frame."""
    site = _Site(10_000 + number, origin)
    main, records = site.directory()
    return f"<h1>{site.words(1, 3)}</h1>" * site.chance(0.8) + main, records


def _item_page(site: _Site) -> MadeUp:
    """Write a product or an article, with all that looks like a list on such pages."""
    is_product = site.chance(0.5)
    main = "".join(
        f"<h2>{site.words(1, 4)}</h2>" * site.habit("headed", 0, 0, 1) + f"<p>{site.prose(1, 5)}</p>"
        for _ in range(site.random.randint(1, 2 if is_product else 8))
    )
    if is_product:
        main = f"{site.tag('p', 'price', site.money.format('19.99'))}<button>Add to cart</button>{main}"
    if site.chance(0.4):
        main += f"<ul>{''.join(f'<li>{site.words(2, 8)}</li>' for _ in range(site.random.randint(2, 6)))}</ul>"
    if is_product and site.chance(0.4):
        rows = (f"<tr><th>{site.words(1, 1)}</th><td>{site.words(1, 2)}</td></tr>" for _ in range(4))
        main += f"<table>{''.join(rows)}</table>"
    if site.chance(0.6):
        main += site.carousel(site.product if is_product else site.teaser)
    return MadeUp(site.origin + site.path, site.frame(main), "rows", [], None)


def _empty_list_page(site: _Site) -> MadeUp:
    main = f"<p>{site.prose(1, 1)}</p>" + site.carousel(site.product) * site.chance(0.2)
    return MadeUp(site.origin + site.path, site.frame(main), "rows", [], None)


def _with_replies(site: _Site, count: int) -> tuple[str, list[Record]]:
    """Write comments, some of which hold the replies to them."""
    items, records = [], []
    for _ in range(count):
        parts, record = site.post()
        replies, of_replies = _with_replies(site, site.random.randint(1, 2)) if site.chance(0.3) else ("", [])
        items.append(site.tag("li", "comment entry", site.tag("div", "comment-body inner", " ".join(parts)) + replies))
        records += [record, *of_replies]
    return site.tag("ol", "comment-list children", "".join(items)), records


def _commented_page(site: _Site) -> MadeUp:
    article = "".join(f"<p>{site.prose(2, 6)}</p>" for _ in range(site.random.randint(2, 12)))
    count = site.random.choice((0, 1, 1, 2, 3, 6))
    comments, records = _with_replies(site, count) if site.chance(0.5) else site.rows(site.post, count)
    form = site.form("comment") * (not records or site.chance(0.6))
    main = f"<article>{article}</article><div id=comments><h3>Comments</h3>{comments}{form}</div>"
    return MadeUp(site.origin + site.path, site.frame(main), "comments", records, None)


def _reviewed_page(site: _Site) -> MadeUp:
    reviews, records = site.rows(site.review, site.random.choice((0, 1, 2, 3, 5, 8)))
    counts = (f"<span>{score} stars</span> <span>{site.random.randint(0, 99)}</span>" for score in range(5, 0, -1))
    histogram = "".join(site.tag("div", "rating-bar histogram-row", count) for count in counts) * site.chance(0.6)
    form = site.form("review") * site.chance(0.6)
    product = (
        f"{site.tag('p', 'price', site.money.format('19.99'))}<button>Add to cart</button><p>{site.prose(1, 5)}</p>"
    )
    main = f"{product}<div id=reviews><h2>Customer reviews</h2><div>{histogram}</div>{reviews}{form}</div>"
    return MadeUp(site.origin + site.path, site.frame(main), "comments", records, None)


def made_up_pages() -> Iterator[MadeUp]:
    counts = {_list_page: 300, _item_page: 180, _empty_list_page: 40, _commented_page: 120, _reviewed_page: 120}
    counts |= {_directory_page: 80, _later_page: 200}
    makers = (make for make, count in counts.items() for _ in range(count))
    return (make(_Site(number)) for number, make in enumerate(makers))
