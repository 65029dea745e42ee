"""A small shop with departments, subcategories and pages of products."""

from tests.mockserver import MockServer

PAGE_SIZE = 6
# The last page of plates has one product, and that of mugs two.
STOCK = {"kitchen/mugs": 8, "kitchen/plates": 7, "garden": 5}
MAKES = ["Alder", "Birch", "Cedar", "Damson", "Elder", "Fir", "Gorse", "Hazel"]
PRODUCTS = {
    f"/item/{category.rpartition('/')[2]}-{number}": (
        category,
        f"{MAKES[number]} {category.rpartition('/')[2].removesuffix('s')} set",
        f"{number + 4}.50",
    )
    for category, count in STOCK.items()
    for number in range(count)
}


def framed(title, content):
    return f"""<!doctype html><html lang="en-GB"><title>{title} | Corner Shop</title>
<body><header><nav><a href="/">Home</a> <a href="/kitchen">Kitchen</a> <a href="/garden">Garden</a>
<a href="/cart">Cart</a></nav></header><main><h1>{title}</h1>{content}</main>
<footer><a href="/about">About us</a> <a href="/terms">Terms</a></footer>"""


def listing(category, page):
    own = [(path, name, price) for path, (kind, name, price) in PRODUCTS.items() if kind == category]
    cards = "".join(
        f'<li class="product-card"><a href="{path}"><img src="{path}.jpg" alt=""><h3>{name}</h3></a>'
        f'<span class="price">£{price}</span></li>'
        for path, name, price in own[(page - 1) * PAGE_SIZE : page * PAGE_SIZE]
    )
    following = f'<a rel="next" href="/{category}?page={page + 1}">Next</a>' if page * PAGE_SIZE < len(own) else ""
    content = f'<a href="/{category}?sort=price">Cheapest first</a><ul class="products">{cards}</ul>'
    return framed(category.rpartition("/")[2].title(), f'{content}<nav class="pagination">{following}</nav>')


def shop():
    routes = {
        "/": framed("Welcome", "<p>Things for the kitchen and the garden, since 1987.</p>"),
        "/kitchen": framed("Kitchen", '<a href="/kitchen/mugs">Mugs</a> <a href="/kitchen/plates">Plates</a>'),
        "/about": framed("About us", "<p>We are a family business.</p>"),
    }
    for category in STOCK:
        routes[f"/{category}"] = lambda request, own=category: listing(own, int(request.query.get("page", [1])[0]))
    for path, (_, name, price) in PRODUCTS.items():
        details = f'<p class="price">£{price}</p><p>In stock</p><button>Add to basket</button>'
        routes[path] = framed(name, f'<img src="{path}.jpg" alt="{name}">{details}')
    return MockServer(routes)
