"""Small list pages, and reading one."""

from emodels_pipeline.document import Document, Page
from emodels_pipeline.fields.schema import Schema
from emodels_pipeline.models.lists.model import ListModel

URL = "https://shop.test/teas"
TEAS = [("Assam Gold", "4.20"), ("Sencha Superior", "6.50"), ("Earl Grey", "3.90"), ("Jasmine Pearls", "11.00")]
TEAS += [("Lapsang Souchong", "5.75"), ("Rooibos Vanilla", "3.10")]
MENU = "".join(
    f'<li><a href="/{name}">{name}</a></li>'
    for name in ["Home", "Teas", "Pots", "Cups", "Gifts", "Sale", "Blog", "Help"]
)
FILTERS = "".join(
    f'<li><a href="?kind={name}">{name} (3)</a></li>' for name in ["Black", "Green", "White", "Herbal", "Loose"]
)


def slug(name):
    return name.lower().replace(" ", "-")


def card(name, price, more=""):
    return (
        f'<div class="tile"><img src="/{slug(name)}.jpg"><h3><a href="/p/{slug(name)}">{name}</a></h3>{more}'
        f'<span class="price">£{price}</span><button>Add to basket</button></div>'
    )


def grid(teas=TEAS):
    return f'<div class="grid">{"".join(card(*tea) for tea in teas)}</div>'


def framed(main):
    return (
        f'<html><body><nav><ul>{MENU}</ul></nav><aside class="filters"><ul>{FILTERS}</ul></aside>'
        f"<main><h1>Teas</h1>{main}</main>"
        "<footer><a href='/terms'>Terms</a> <a href='/about'>About</a></footer></body></html>"
    )


def document(html, url=URL):
    return Document(Page.from_html(html, url))


def read(html, schema=None):
    model = ListModel.pretrained(Schema.parse(schema) if isinstance(schema, str) else schema)
    return model.read([document(html)])[0]


def records(html, schema=None):
    return read(html, schema).item["records"]


def column(rows, name):
    return [row[name] for row in rows]
