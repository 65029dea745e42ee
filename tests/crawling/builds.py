"""Small sites that are laid out as common kinds of site software lay them out. Each knows its items' paths."""

import random
import re
from itertools import product
from urllib.parse import parse_qsl, urlencode, urlsplit

_WORDS = ("amber", "birch", "cobalt", "dune", "ember", "fjord", "granite", "hazel", "indigo", "juniper", "kelp")
_THINGS = ("mug", "lamp", "tray", "stool", "vase", "clock", "bowl", "rug", "hook")
_INFO = ("about", "contact", "delivery", "returns", "privacy", "terms")
PAGE_SIZE = 8


def links(pairs, kind="menu"):
    return f"<ul class={kind}>" + "".join(f'<li><a href="{url}">{text}</a></li>' for url, text in pairs) + "</ul>"


def prose(seed, paragraphs=1):
    chance = random.Random(seed)
    sentence = "The {} {} was made for people who like a {} {}, and it has lasted well through the years."
    return "".join(
        "<p>" + " ".join(sentence.format(*chance.choices(_WORDS + _THINGS, k=4)) for _ in range(3)) + "</p>"
        for _ in range(paragraphs)
    )


class Build:
    """`routes` has a pattern for each kind of page, and the method that answers it with the groups and the query."""

    options = {"page_type": "product"}  # noqa: RUF012
    info, origin = "/{}", ""

    def __init__(self, count=48):
        self.names = [f"{word} {thing}".title() for thing, word in product(_THINGS, _WORDS)][:count]
        self.slugs = [name.lower().replace(" ", "-") for name in self.names]
        self.numbers = range(count)

    def answer(self, target):
        parts = urlsplit(target)
        if parts.path in map(self.info.format, _INFO):
            return self.frame(parts.path, f"<div class=cms><h1>{parts.path.strip('/')}</h1>{prose(target)}</div>")
        for pattern, method in self.routes.items():
            if found := re.fullmatch(pattern, parts.path):
                return getattr(self, method)(parts.path, dict(parse_qsl(parts.query)), *found.groups())
        return None

    def paths(self):
        return {self.path(number) for number in self.numbers}

    def frame(self, title, content, canonical=""):
        head = canonical and f'<link rel=canonical href="{canonical}">'
        footer = links(((self.info.format(page), page) for page in _INFO), "small")
        return f"""<html lang=en><head><title>{title} - Larkfield</title>{head}</head><body><header>
            <a class=logo href="/">Larkfield</a><nav>{links(self.menu())}</nav></header><main>{content}</main>
            <footer>{footer}</footer></body></html>"""

    def cards(self, numbers, path=None):
        return "<ul class=grid>" + "".join(self.card(n, (path or self.path)(n)) for n in numbers) + "</ul>"

    def card(self, number, url):
        name, price = self.names[number], f"<span class=price>${number + 10}.50</span>"
        return f'<li class=card><a href="{url}"><img src="/{number}.jpg"><h3>{name}</h3></a>{price}</li>'

    def listing(self, title, numbers, page, page_url, extra="", path=None):
        pages = range(1, (len(numbers) - 1) // PAGE_SIZE + 2)
        pager = links(((page_url(other), other) for other in pages if 0 < abs(other - page) <= 2), "pagination")
        shown = self.cards(numbers[(page - 1) * PAGE_SIZE : page * PAGE_SIZE], path)
        return self.frame(title, f"<div class=listing><h1>{title}</h1>{extra}{shown}{pager}</div>")

    def faceted(self, path, query, numbers, parameter, extra="", item_path=None):
        page = int(query.pop(parameter, 1))
        facets = product(("colour", "size", "brand", "order"), "abcde")
        extra += links(((f"{path}?{urlencode(query | {name: value})}", value) for name, value in facets), "filters")
        numbers = random.Random(str(query)).sample(numbers, len(numbers) // len(query)) if query else numbers
        title = path.strip("/").rpartition("/")[2].removesuffix(".html").title()
        return self.listing(
            title, numbers, page, lambda other: f"{path}?{urlencode(query | {parameter: other})}", extra, item_path
        )

    def offer(self, number, extra="", canonical=""):
        related = self.cards((number + step) % len(self.names) for step in (2, 4, 6))
        content = f"""<div class=product><img class=main src="/{number}.jpg"><h1>{self.names[number]}</h1>
            <p class=price>${number + 10}.50</p><form><input name=quantity><button>Add to cart</button></form>
            <div class=description>{prose(number)}</div>{extra}</div><section><h2>Related</h2>{related}</section>"""
        return self.frame(self.names[number], content, canonical)

    def home(self, path, query):
        return self.frame("Home", f"<div class=hero><h1>Welcome</h1>{prose(path)}</div>{self.cards(range(4))}")


class Collections(Build):
    """A product is under each of its collections and has a URL for each variant, all with one canonical link."""

    info = "/pages/{}"
    routes = {  # noqa: RUF012
        "/": "home",
        r"(?:/collections/\w+)?/products/([\w-]+)": "item",
        r"/collections/(\w+)(?:/\w+)?": "collection",
        r"/blogs/news(/[\w-]+)?": "blog",
    }

    def path(self, number):
        return f"/products/{self.slugs[number]}"

    def menu(self):
        return [*((f"/collections/{name}", name) for name in ("all", *_THINGS[:4])), ("/blogs/news", "News")]

    def item(self, path, query, slug):
        number = self.slugs.index(slug)
        variants = links(((f"{path}?variant={number}0{size}", size) for size in range(3)), "sizes")
        return self.offer(number, variants, self.path(number))

    def collection(self, path, query, name):
        numbers = [number for number in self.numbers if name in ("all", self.slugs[number].partition("-")[2])]
        tags = links(((f"/collections/{name}/{word}", word) for word in _WORDS), "tags")
        return self.faceted(path, query, numbers, "page", tags, lambda n: f"/collections/{name}{self.path(n)}")

    def blog(self, path, query, post):
        posts = "".join(f'<article><h2><a href="{path}/{word}">On {word}</a></h2></article>' for word in _WORDS)
        return self.frame(path, f"<article><h1>On {post}</h1>{prose(path, 4)}</article>" if post else posts)


class Departments(Build):
    """All pages end in `.html`. Departments only lead to their many shelves, and the first of those are empty."""

    info = "/{}.html"
    routes = {  # noqa: RUF012
        "/": "home",
        r"/(\w+-\w+)\.html": "item",
        r"/(\w+)\.html": "department",
        r"/(\w+)/(\w+)\.html": "shelf",
        r"/review/list/id/(\d+)/": "reviews",
    }

    def path(self, number):
        return f"/{self.slugs[number]}.html"

    def menu(self):
        return [(f"/{thing}.html", thing) for thing in _THINGS[:6]]

    def item(self, path, query, slug):
        number = self.slugs.index(slug)
        return self.offer(number, f'<p>SKU: M-{number}00</p><a href="/review/list/id/{number}/">Reviews</a>')

    def department(self, path, query, thing):
        shelves = links(((f"/{thing}/{word}.html", word) for word in ("new", "sale", "light", "dark")), "shelves")
        return self.frame(thing, f"<div class=landing><h1>{thing}</h1>{shelves}</div>")

    def shelf(self, path, query, thing, name):
        numbers = [n for n in self.numbers if thing in self.slugs[n] and name == ("light", "dark")[n % 5 == 0]]
        return self.faceted(path, query, numbers, "p")

    def reviews(self, path, query, number):
        name, price = self.names[int(number)], f"<b class=price>${int(number) + 10}.50</b>"
        return self.frame(name, f"<div class=reviews><h1>{name}</h1>{price}<ol><li>Fine.</li></ol></div>")


class Aliases(Build):
    """One script serves every page, and a few products also answer at a readable path. No link is canonical."""

    routes = {"/": "home", r"/index\.php": "script", r"/shop/([\w-]+)": "alias"}  # noqa: RUF012

    def path(self, number):
        return f"/index.php?route=product&product_id={number}"

    def menu(self):
        return [(f"/index.php?route=category&path={number}", thing) for number, thing in enumerate(_THINGS[:3])]

    def home(self, path, query):
        return self.frame("Home", "<h1>Welcome</h1>" + self.cards(range(3), lambda n: f"/shop/{self.slugs[n]}"))

    def alias(self, path, query, slug):
        return self.script(path, {"product_id": self.slugs.index(slug)})

    def script(self, path, query):
        if "product_id" in query:
            number = int(query["product_id"])
            return self.offer(number, f"<!-- {random.random()} -->")
        shelf, page = int(query["path"]), int(query.get("page", 1))
        url = f"{path}?route=category&path={shelf}&page="
        return self.listing(_THINGS[shelf], self.numbers[shelf::3], page, lambda other: f"{url}{other}")


class Blog(Build):
    """Posts and other pages are all at the root. Tags and authors list the same posts again."""

    options = {"page_type": "article"}  # noqa: RUF012
    info = "/{}/"
    routes = {r"(/|/tag/\w+/|/author/\w+/)(?:page/(\d+)/)?": "archive", r"/(\w+-\w+)/": "item"}  # noqa: RUF012

    def path(self, number):
        return f"/{self.slugs[number]}/"

    def menu(self):
        return [("/", "Home"), ("/about/", "About"), ("/author/ann/", "Author")]

    def card(self, number, url):
        return f'<li class=post><a href="{url}"><h2>{self.names[number]}</h2>{prose(number)}</a></li>'

    def archive(self, path, query, root, page):
        numbers = [n for n in self.numbers if "tag" not in root or root.split("/")[2] in self.slugs[n]]
        return self.listing(root, numbers, int(page or 1), lambda other: f"{root}page/{other}/")

    def item(self, path, query, slug):
        number = self.slugs.index(slug)
        tags = links(((f"/tag/{word}/", word) for word in slug.split("-")), "tags")
        byline = f'<p class=byline>By <a href="/author/ann/">Ann Ray</a> <time>{number % 28 + 1} May 2024</time></p>'
        content = f"<article><h1>{self.names[number]}</h1>{byline}{prose(number, 5)}{tags}</article>"
        return self.frame(self.names[number], content, path)


class Wiki(Build):
    """No page lists the articles: they link to each other. Each has a history, a talk page and endless revisions."""

    options = {"page_type": "article"}  # noqa: RUF012
    info = "/wiki/Help:{}"
    routes = {"/": "home", r"/wiki/(\w+)": "item", r"/wiki/Talk:(\w+)|/index\.php": "tool"}  # noqa: RUF012

    def path(self, number):
        return f"/wiki/{self.names[number].replace(' ', '_')}"

    def menu(self):
        return [("/", "Main page"), ("/index.php?title=Special:Recent", "Recent changes")]

    def mention(self, *numbers):
        mentions = (f'<a href="{self.path(n)}">{self.names[n]}</a>' for n in numbers if n < len(self.names))
        return "".join(prose(text).replace("</p>", f" See {text} for more on this matter.</p>") for text in mentions)

    def home(self, path, query):
        return self.frame("Main page", f"<div class=portal><h1>Main page</h1>{self.mention(0)}</div>")

    def item(self, path, query, title):
        number = self.names.index(title.replace("_", " "))
        tabs = links([(f"/wiki/Talk:{title}", "Talk"), (f"/index.php?title={title}&action=history", "History")], "tabs")
        text = prose(number, 4) + self.mention(2 * number + 1, 2 * number + 2)
        return self.frame(self.names[number], f"{tabs}<article><h1>{self.names[number]}</h1>{text}</article>")

    def tool(self, path, query, title):
        title, start = title or query["title"], int(query.get("diff", 0))
        revisions = ((f"/index.php?title={title}&diff={5 * start + step}", "Compare") for step in range(1, 6))
        return self.frame(title, f"<form class=history><h1>Changes to {title}</h1>{links(revisions, 'log')}</form>")


class Jobs(Build):
    """The list is a table. Each job links to its company, whose page has some of a job's fields."""

    options = {"fields": ["title", "company", "location", "salary"]}  # noqa: RUF012
    routes = {"/": "home", "/jobs": "search", r"/jobs/(\d+)-[\w-]+": "item", r"/companies/(\w+)": "company"}  # noqa: RUF012

    def path(self, number):
        return f"/jobs/{number}-{self.slugs[number]}"

    def menu(self):
        return [("/jobs", "Jobs")]

    def card(self, number, url):
        company = f'<a href="/companies/{_WORDS[number % 11]}">{_WORDS[number % 11].title()} Ltd</a>'
        return f'<li class=job><h3><a href="{url}">{self.names[number]} Maker</a></h3>{company}<i>Leeds</i></li>'

    def search(self, path, query):
        return self.faceted(path, query, list(self.numbers), "page")

    def item(self, path, query, number):
        title, company = f"{self.names[int(number)]} Maker", _WORDS[int(number) % 11]
        facts = f"""<dl><dt>Company<dd><a href="/companies/{company}">{company.title()} Ltd</a><dt>Location
            <dd>{("Leeds", "York", "Hull")[int(number) % 3]}<dt>Salary<dd>£{int(number) + 20},000</dl>"""
        return self.frame(title, f"<div class=posting><h1>{title}</h1>{facts}{prose(number, 2)}</div>")

    def company(self, path, query, name):
        jobs = self.cards(self.numbers[_WORDS.index(name) :: 11])
        return self.frame(name, f"<div class=firm><h1>{name.title()} Ltd</h1><p>Location: Leeds</p>{jobs}</div>")


BUILDS = (Collections, Departments, Aliases, Blog, Wiki, Jobs)
