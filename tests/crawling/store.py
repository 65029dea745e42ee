"""A shop that is built as shop software builds one: a frame, a box of bestsellers, cards, and pages about products."""

from dataclasses import dataclass, field

from tests.mockserver import MockServer, Reply

PAGE_SIZE = 6
_THINGS = ("Oak Board", "Copper Pan", "Linen Towel", "Salt Pig", "Rolling Pin", "Pie Dish", "Egg Whisk")
_STYLES = ("Rustic", "Modern", "Small", "Heavy", "Plain", "Dotted")


@dataclass
class Article:
    name: str
    price: str
    was: str = ""
    text: str = ""
    facts: dict = field(default_factory=dict)
    sizes: dict = field(default_factory=dict)


class Store(MockServer):
    def __init__(self, count=12, prefix="", language="en"):
        super().__init__({"*": self.page})
        self.prefix, self.language, self.sign, self.head = prefix, language, "$", ""
        self.articles = {}
        for number in range(count):
            name = f"{_STYLES[number % 6]} {_THINGS[number % 7]}"
            facts = {"SKU": f"K-{number + 100}", "Material": ("Wood", "Steel", "Clay")[number % 3]}
            text = f"Our {name.lower()} was first made in {1950 + number}, and it has not been bettered since then."
            self.articles[number] = Article(name, f"{number + 10}.50", text=text, facts=facts)

    def path(self, number):
        return f"{self.prefix}/p/{number}"

    def paths(self, part=""):
        return [request.target for request in self.requests if part in request.target]

    def page(self, request):
        kind, number, *rest = [*request.path.removeprefix(self.prefix).strip("/").split("/"), ""]
        if kind == "p" and int(number) in self.articles:
            return self.reviews(int(number)) if rest[0:1] == ["reviews"] else self.product(int(number))
        if kind == "all":
            return self.listing(int(request.query.get("page", [1])[0]))
        if kind == "about":
            return self.frame("About us", "<div class=text><h1>About us</h1><p>Founded in 1950.</p></div>")
        offer = "<p>Today only: <span class=price>$5.00</span></p><button>Add to cart</button>"
        return Reply("", 404) if kind else self.frame("Welcome", f"<div class=hero><h1>Welcome</h1>{offer}</div>")

    def product(self, number):
        article = self.articles[number]
        was = f"<del>{self.sign}{article.was}</del> " if article.was else ""
        facts = "".join(f"<tr><th>{name}</th><td>{value}</td></tr>" for name, value in article.facts.items())
        sizes = "".join(f"<option>{name} (+{self.sign}{more})</option>" for name, more in article.sizes.items())
        sizes = sizes and f"<label for=size>Size</label><select id=size name=size>{sizes}</select>"
        content = f"""<div class=product><h1>{article.name}</h1><p class=offer>{was}
            <span class=price>{self.sign}{article.price}</span></p><form>{sizes}<button>Add to cart</button></form>
            <div class=description><p>{article.text}</p></div><table class=facts>{facts}</table>
            <div class=opinions><p>Nobody has written a review of this product yet, so please be the first.</p>
            <a href="{self.path(number)}/reviews">Reviews</a></div></div>"""
        return self.frame(article.name, content)

    def reviews(self, number):
        article = self.articles[number]
        offer = f"<b class=price>{self.sign}{article.price}</b><button>Add to cart</button>"
        return self.frame(article.name, f"<section id=reviews><h1>{article.name}</h1>{offer}<ol></ol></section>")

    def listing(self, page):
        shown = list(self.articles.items())[(page - 1) * PAGE_SIZE : page * PAGE_SIZE]
        cards = "".join(
            f'<li class=card><h3><a href="{self.path(number)}">{article.name}</a></h3>'
            f"<span class=price>{self.sign}{article.price}</span><button>Add to cart</button></li>"
            for number, article in shown
        )
        more = f'<a rel=next href="?page={page + 1}">Next</a>' if page * PAGE_SIZE < len(self.articles) else ""
        return self.frame("All products", f"<h1>All products</h1><ul class=grid>{cards}</ul><p class=pages>{more}</p>")

    def frame(self, title, content):
        places = {"/": "Home", "/all": "Products", "/about": "About us"}
        menu = "".join(f'<li><a href="{self.prefix}{path}">{text}</a></li>' for path, text in places.items())
        return f"""<html lang={self.language}><head><title>{title} | Larkfield</title>{self.head}</head><body>
            <header><nav><ul>{menu}</ul></nav></header><main>{content}</main><footer><p>Larkfield Ltd</p></footer>"""
