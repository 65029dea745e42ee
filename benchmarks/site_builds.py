"""Four differently built sites, each made of one `swde` site's 200 real pages and of the traps that shops set.

A real page keeps its own links, of which there are hundreds and which all answer 404 here.
"""

import gzip
import json
import random
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from html import escape
from urllib.parse import parse_qsl, urlencode, urlsplit

from benchmarks.harness import corpus_rows
from emodels_pipeline.document import LabelledPage, Page

CATEGORIES = ("classic", "compact", "outdoor", "studio", "travel")
PAGE_SIZE = 12
_FACETS = {"sort": ("new", "old", "name"), "colour": ("red", "blue", "black", "grey"), "size": ("s", "m", "l")}
_INFO = ("about-us", "contact", "delivery", "returns", "privacy", "terms")
_OWN_ADDRESS = re.compile(r"<base\b[^>]*>|<link\b[^>]*canonical[^>]*>", re.IGNORECASE)


class Build:
    """A site whose links are `/product/SLUG` and `/category/NAME?page=2`, with tracking parameters.

    Its gzipped sitemap lacks five products, and alone lists ten others. Every third product is in two categories.
    """

    name, vertical, site = "plain", "camera", "camera-buy"

    def __init__(self) -> None:
        rows = [row for row in corpus_rows(f"swde/{self.vertical}") if row["site"] == self.site]
        self.labelled = [LabelledPage(Page(row["url"], row["body"]), json.loads(row["labels"])) for row in rows]
        self.bodies = dict(enumerate(labelled.page.decode() for labelled in self.labelled))
        self.unlisted = set(self.only_in_sitemap)
        self.origin = ""
        self._random = random.Random(0)

    only_in_sitemap: Sequence[int] = range(190, 200)

    def item_link(self, number: int, category: str) -> str:
        return f"/product/{self.slug(number)}?utm_source={category}"

    def canonical(self, number: int) -> str | None:
        return f"/product/{self.slug(number)}"

    def list_link(self, category: str, facets: Mapping[str, str], page: int) -> str:
        return f"/category/{category}?{urlencode({**facets, **({'page': page} if page > 1 else {})})}".rstrip("?")

    def pager(self, link: Callable[[int], str], page: int, pages: int) -> str:
        return self.link(link(page + 1), "Next", ' rel="next"') if page < pages else ""

    def menu(self) -> list[str]:
        return [self.list_link(category, {}, 1) for category in CATEGORIES]

    def files(self) -> dict[str, str | bytes]:
        return {
            "/robots.txt": f"User-agent: *\nSitemap: {self.origin}/sitemaps/index.xml\n",
            "/sitemaps/index.xml": self.sitemap(["/sitemaps/products.xml.gz"], "sitemapindex", "sitemap"),
            "/sitemaps/products.xml.gz": gzip.compress(self.sitemap(self.sitemap_paths()).encode()),
        }

    def sitemap_paths(self) -> list[str]:
        listed = (number for number in self.bodies if number not in self.unlisted or number in self.only_in_sitemap)
        return [str(self.canonical(number)) for number in listed if number >= 5]

    def sitemap(self, paths: Iterable[str], root: str = "urlset", entry: str = "url") -> str:
        return f"<{root}>{''.join(f'<{entry}><loc>{self.origin}{path}</loc></{entry}>' for path in paths)}</{root}>"

    def slug(self, number: int) -> str:
        return "-".join([*re.findall(r"[a-z]+", self.title(number).lower())[:4], f"n{number}"])

    def title(self, number: int) -> str:
        labels = self.labelled[number].labels
        return str(labels.get("model") or labels.get("title"))

    def number_in(self, url: str) -> int | None:
        """Return the product that a URL shows, whichever of its addresses that is."""
        found = re.search(r"-n(\d+)(?:\.html|/)?$", urlsplit(url).path)
        return int(found[1]) if found else None

    def list_in(self, path: str, query: dict[str, str]) -> tuple[str, dict[str, str], int] | None:
        found = re.fullmatch(r"/category/(\w+)", path)
        return found and (found[1], query, int(query.get("page", 1)))

    def answer(self, target: str) -> str | bytes | None:
        """Return the body at a path and query, or None if there is none."""
        path, query = urlsplit(target).path, dict(parse_qsl(urlsplit(target).query))
        if (number := self.number_in(target)) is not None:
            return self._item_page(number) if number in self.bodies else None
        if (found := self.list_in(path, query)) and found[0] in CATEGORIES:
            return self._list_page(found[0], {name: found[1][name] for name in _FACETS if name in found[1]}, found[2])
        if month := re.fullmatch(r"/events/(\d+)/(\d+)", path):
            months = (12 * int(month[1]) + int(month[2]) - 1 + step for step in (-1, 1))
            links = (self.link(f"/events/{other // 12}/{other % 12 + 1}", "Another month") for other in months)
            return self.frame("Events", "<p>Nothing is planned.</p>" + "".join(links))
        if path == "/" or path.strip("/").removesuffix(".html") in (*_INFO, "basket") or path.startswith("/blog/"):
            return self.frame("Welcome", "<p>We have served our customers for over twenty years.</p>")
        return self.files().get(path)

    def link(self, target: str, text: str, attributes: str = "") -> str:
        return f'<a href="{escape(target)}"{attributes}>{escape(text)}</a>'

    def frame(self, title: str, content: str) -> str:
        menu = "".join(f"<li>{self.link(target, 'Department')}</li>" for target in self.menu())
        others = [*(f"/{page}.html" for page in _INFO), "/basket", "/events/2020/1"]
        footer = "".join(self.link(target, target.strip("/")) for target in others)
        return (
            f'<html><head><title>{title}</title></head><body><ul class="menu">{menu}</ul><h1>{title}</h1>{content}'
            f'<div class="foot">{footer}</div><!-- {self._random.random()} --></body></html>'
        )

    def _item_page(self, number: int) -> str:
        host = urlsplit(self.labelled[number].page.url).netloc
        html = _OWN_ADDRESS.sub("", self.bodies[number]).replace(f'href="http://{host}/', 'href="/')
        link = self.canonical(number)
        head = f'<link rel="canonical" href="{self.origin}{link}">' if link else ""
        return re.sub(r"(?i)</head>", f"{head}</head>", html, count=1) + f"<!-- {self._random.random()} -->"

    def _list_page(self, category: str, facets: dict[str, str], page: int) -> str:
        index = CATEGORIES.index(category)
        numbers = [n for n in self.bodies if n % 5 == index or (n % 3 == 0 and (n + 2) % 5 == index)]
        numbers = [number for number in numbers if number not in self.unlisted]
        for name, value in facets.items():
            random.Random(value).shuffle(numbers)
            numbers = numbers if name == "sort" else numbers[: len(numbers) // 2 + 1]
        cards = "".join(
            f'<div class="card"><h3>{self.link(self.item_link(number, category), self.title(number))}</h3>'
            f"<b>{self.labelled[number].labels.get('price') or '$9.99'}</b>"
            f"{self.link(f'/basket?buy={number}', 'Buy')}</div>"
            for number in numbers[(page - 1) * PAGE_SIZE : page * PAGE_SIZE]
        )
        filters = "".join(
            f"<li>{self.link(self.list_link(category, facets | {name: value}, 1), value)}</li>"
            for name, values in _FACETS.items()
            for value in values
        )
        pager = self.pager(lambda other: self.list_link(category, facets, other), page, -(-len(numbers) // PAGE_SIZE))
        content = f'<ul class="filters">{filters}</ul><div class="grid">{cards}</div><div class="pages">{pager}</div>'
        return self.frame(category.title(), content)


class Scripted(Build):
    """Two scripts with parameters, a new session in each link, no sitemap, and the home page as canonical."""

    name, site = "scripts", "camera-beachaudio"
    only_in_sitemap = ()

    def item_link(self, number: int, category: str) -> str:
        return f"/product.php?cat={category}&id={number}"

    def canonical(self, number: int) -> str | None:
        return "/"

    def list_link(self, category: str, facets: Mapping[str, str], page: int) -> str:
        return f"/list.php?{urlencode({'cat': category, **facets, **({'start': page} if page > 1 else {})})}"

    def pager(self, link: Callable[[int], str], page: int, pages: int) -> str:
        return "".join(self.link(link(other), str(other)) for other in range(1, pages + 1) if other != page)

    def link(self, target: str, text: str, attributes: str = "") -> str:
        session = f"{'&' if '?' in target else '?'}PHPSESSID={self._random.getrandbits(96):x}"
        return super().link(target + session, text, attributes)

    def files(self) -> dict[str, str | bytes]:
        return {}

    def number_in(self, url: str) -> int | None:
        found = re.search(r"/product\.php\?.*\bid=(\d+)", url)
        return int(found[1]) if found else None

    def list_in(self, path: str, query: dict[str, str]) -> tuple[str, dict[str, str], int] | None:
        return (query.get("cat", ""), query, int(query.get("start", 1))) if path == "/list.php" else None


class Flat(Build):
    """Products, lists, facets and other pages are all `/NAME.html`. One sitemap has them mixed with a blog."""

    name, vertical, site = "flat", "book", "book-christianbook"

    def item_link(self, number: int, category: str) -> str:
        return f"/{self.slug(number)}.html"

    def canonical(self, number: int) -> str | None:
        return f"/{self.slug(number)}.html"

    def list_link(self, category: str, facets: Mapping[str, str], page: int) -> str:
        parts = [category, *(f"{name}_{value}" for name, value in facets.items()), *[f"page_{page}"] * (page > 1)]
        return f"/{'-'.join(parts)}.html"

    def pager(self, link: Callable[[int], str], page: int, pages: int) -> str:
        return self.link(link(page + 1), "Next page »") if page < pages else ""

    def files(self) -> dict[str, str | bytes]:
        others = [*(f"/{page}.html" for page in (*_INFO, *CATEGORIES)), *(f"/blog/post-{n}" for n in range(300))]
        return {"/sitemap.xml": self.sitemap([*others, *self.sitemap_paths()])}

    def list_in(self, path: str, query: dict[str, str]) -> tuple[str, dict[str, str], int] | None:
        category, *parts = path.strip("/").removesuffix(".html").split("-")
        options = dict(part.split("_", 1) for part in parts if "_" in part)
        return category, options, int(options.get("page", 1))


class Nested(Build):
    """The menu leads to departments, and those to lists. A product's URL is under each of its lists, and no link or
    sitemap says which is the real one."""

    name, site = "nested", "camera-amazon"
    only_in_sitemap = ()

    def item_link(self, number: int, category: str) -> str:
        return f"/shop/{category}/{self.slug(number)}/"

    def canonical(self, number: int) -> str | None:
        return None

    def list_link(self, category: str, facets: Mapping[str, str], page: int) -> str:
        return f"/shop/{category}/{f'page/{page}/' * (page > 1)}?{urlencode(facets)}".rstrip("?")

    def menu(self) -> list[str]:
        return ["/shop/first/", "/shop/second/"]

    def files(self) -> dict[str, str | bytes]:
        departments = zip(self.menu(), (CATEGORIES[:2], CATEGORIES[2:]), strict=True)
        return {
            path: self.frame("Department", "".join(self.link(self.list_link(name, {}, 1), name) for name in names))
            for path, names in departments
        }

    def list_in(self, path: str, query: dict[str, str]) -> tuple[str, dict[str, str], int] | None:
        found = re.fullmatch(r"/shop/(\w+)/(?:page/(\d+)/)?", path)
        return found and (found[1], query, int(found[2] or 1))


BUILDS = {build.name: build for build in (Build, Scripted, Flat, Nested)}
