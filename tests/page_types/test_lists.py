import json

import pytest

from emodels_pipeline.models.page_types import PAGE_TYPES
from tests.models.lists.pages import TEAS, URL, card, document, framed, grid

PAGER = '<nav class="pagination"><a href="?page=1">Previous</a> <b>2</b> <a href="?page=3">Next</a></nav>'
SAID = [
    ("ada", "Which water is best for green tea? Mine always turns out bitter, whatever I try."),
    ("grace", "Let it cool to about seventy degrees first, and steep for two minutes at the most."),
    ("linus", "Filtered water made the largest difference for me. Ours is very hard."),
]
STORY = "".join(f"<p>{'Tea was first drunk in China, many centuries ago. ' * n}</p>" for n in (3, 5, 2, 6))
FORM = "<form>{}</form>".format(
    "".join(f'<p class="field"><label>Your {name} <b>*</b></label><input></p>' for name in ("name", "email", "words"))
)
NEWS = "".join(
    f'<article><h2><a href="/news/{n}">The harvest of week {n} is in</a></h2>'
    '<span class="author">By Ann Lee and Bo Wu</span> '
    f"<time>{n} May 2024</time><p>Pickers brought in {n} tonnes of leaves, which is more than last year.</p></article>"
    for n in range(1, 6)
)


def read(page_type, main):
    return PAGE_TYPES[page_type].read(document(framed(main), f"{URL}?page=2"))


def written(kind, more=""):
    return "".join(
        f'<div class="{kind}"><div class="meta"><a class="author" href="/user/{name}">{name}</a> '
        f'<time datetime="2024-05-0{n}T09:30:00">{n} days ago</time></div>{more.format(n=n)}'
        f'<div class="{kind}-body"><p>{text}</p></div><span class="likes">{n}</span></div>'
        for n, (name, text) in enumerate(SAID, 1)
    )


@pytest.mark.parametrize("body", ["<p>{}</p><p>{}</p>", "{}<br>{}"])
def test_a_post_whose_text_has_no_element_of_its_own(body):
    more = "That is all that I can tell you about it for now."
    posts = "".join(
        f'<div class="post"><div class="meta"><a class="author" href="/user/{name}">{name}</a> '
        f'<span class="date">{n} May 2021</span></div>{body.format(text, more)}'
        '<div class="actions"><a href="/reply">Reply</a></div></div>'
        for n, (name, text) in enumerate(SAID, 1)
    )
    assert [post["text"] for post in read("forumPosts", posts).item["posts"]] == [f"{text}\n{more}" for _, text in SAID]


def test_a_time_of_day_in_an_element_of_its_own_is_not_the_date():
    posts = "".join(
        f'<div class="post"><div class="meta"><a class="author" href="/user/{name}">{name}</a></div>'
        f'<div class="head">#{n} erstellt: 2{n}. Apr 2004, <span class="time">09:1{n}</span></div>'
        f'<div class="post-body"><p>{text}</p></div></div>'
        for n, (name, text) in enumerate(SAID, 1)
    )
    assert read("forumPosts", posts).item["posts"][1]["datePublished"].startswith("2004-04-22")


def test_product_list():
    result = read("productList", grid() + PAGER)
    product = result.item["products"][0]
    assert product.pop("probability") > 0.5
    assert product == {
        "url": "https://shop.test/p/assam-gold",
        "name": "Assam Gold",
        "offers": [{"price": "4.20", "currency": "£"}],
        "mainImage": "https://shop.test/assam-gold.jpg",
        "images": ["https://shop.test/assam-gold.jpg"],
    }
    assert result.item["paginationNext"] == {"url": f"{URL}?page=3", "text": "Next"}
    assert result.item["paginationPrevious"] == {"url": f"{URL}?page=1", "text": "Previous"}
    assert result.evidence["products"][1]["offers"][0]["price"].text == "£6.50"
    assert [row["currency"] for row in PAGE_TYPES["productList"].flat(result.item)] == ["GBP"] * 6


def test_article_list():
    article = read("articleList", NEWS).item["articles"][1]
    del article["probability"]
    assert article == {
        "url": "https://shop.test/news/2",
        "headline": "The harvest of week 2 is in",
        "datePublished": "2024-05-02T00:00:00",
        "datePublishedRaw": "2 May 2024",
        "author": "Ann Lee and Bo Wu",
        "authorsList": ["Ann Lee", "Bo Wu"],
        "articleBody": "Pickers brought in 2 tonnes of leaves, which is more than last year.",
    }


@pytest.mark.parametrize(
    "link",
    [
        '<a href="/back-up-cameras">Back-up cameras</a>',
        '<a rel="next" href="?page=3">Previous posts</a>',
    ],
)
def test_not_every_link_that_says_back_leads_to_the_previous_page(link):
    head = '<head><link rel="next" href="?page=3"></head><body>'
    html = framed(f'{grid()}<nav class="pagination">{link}</nav>').replace("<body>", head)
    assert "paginationPrevious" not in PAGE_TYPES["productList"].read(document(html, f"{URL}?page=2")).item


def test_a_count_of_reviews_is_no_rating_and_a_shared_line_no_description():
    more = '<span class="rating">1411</span><p>Save a fifth and get free delivery on every order.</p>'
    products = read("productList", "".join(card(*tea, more) for tea in TEAS)).item["products"]
    assert [product.keys() & {"aggregateRating", "description"} for product in products] == [set()] * len(TEAS)


def test_forum_posts():
    item = read("forumPosts", written("post")).item
    assert item["topic"] == {"name": "Teas"}
    assert [(post["author"], post["text"]) for post in item["posts"]] == SAID
    assert item["posts"][1] | {"probability": 1} == {
        "text": SAID[1][1],
        "author": "grace",
        "datePublished": "2024-05-02T09:30:00",
        "datePublishedRaw": "2 days ago",
        "upvoteCount": 2,
        "probability": 1,
    }


def test_comments_under_an_article():
    comments = read("comments", f'{STORY}<section id="comments">{written("comment")}</section>').item["comments"]
    assert [(comment["author"], comment["text"]) for comment in comments] == SAID


def test_comments_that_outgrow_their_article():
    said = [(f"{name} {number}", f"{text} ({number})") for number in range(1, 15) for name, text in SAID]
    rows = "".join(f"<li><b>{name}</b> <time>3 May 2024</time><p>{text}</p></li>" for name, text in said)
    comments = read("comments", f'{STORY}<ol class="comments">{rows}</ol>').item["comments"]
    assert [comment["text"] for comment in comments] == [text for _, text in said]


def test_reviews_under_a_product():
    more = '<h4>Cup number {n}</h4><i aria-label="{n} out of 5 stars"></i><span>Verified Purchase</span>'
    main = f'<p class="price">£4.20</p><button>Buy</button><section class="reviews">{written("review", more)}</section>'
    reviews = read("reviews", main).item["reviews"]
    assert [review["reviewBody"] for review in reviews] == [text for _, text in SAID]
    assert (reviews[2]["name"], reviews[2]["isVerified"]) == ("Cup number 3", True)
    assert reviews[2]["reviewRating"] == {"ratingValue": 3.0, "bestRating": 5.0}


def test_short_reviews_between_a_histogram_and_a_form():
    said = [("Ann K.", "Lovely and malty."), ("Bo W.", "Too weak for me, sadly."), ("Cy D.", "Will buy it again.")]
    bars = "".join(f'<div class="bar"><span>{n} stars</span> <span>{n % 2}</span></div>' for n in range(5, 0, -1))
    rows = "".join(
        f'<div class="review"><h4>Rated 4 out of 5</h4><b class="author">{name}</b><p>{text}</p></div>'
        for name, text in said
    )
    main = f'<button>Buy</button><div id="reviews"><div>{bars}</div><div>{rows}</div>{FORM}</div>'
    reviews = read("reviews", main).item["reviews"]
    assert [(review["author"], review["reviewBody"], review.get("name")) for review in reviews] == [
        (name, text, None) for name, text in said
    ]


def test_reviews_that_only_the_markup_has():
    review = {"@type": "Review", "author": {"name": "Ada"}, "reviewBody": "Malty.", "reviewRating": {"ratingValue": 4}}
    markup = json.dumps({"@type": "Product", "name": "Assam", "review": [review]})
    [found] = read("reviews", f'<script type="application/ld+json">{markup}</script>').item["reviews"]
    assert (found["author"], found["reviewBody"], found["reviewRating"]) == ("Ada", "Malty.", {"ratingValue": 4.0})


@pytest.mark.parametrize(
    ("page_type", "main"),
    [
        ("productList", NEWS),
        ("productList", written("post")),
        ("articleList", grid()),
        ("articleList", STORY),
        ("forumPosts", grid()),
        ("comments", STORY),
        ("comments", f'{STORY}<div id="comments">{FORM}</div>'),
        ("reviews", grid()),
        ("reviews", f'<button>Buy</button><div id="reviews">{FORM}</div>'),
    ],
    ids=range(9),
)
def test_a_page_of_another_kind_has_no_rows(page_type, main):
    assert read(page_type, main).item == {"url": f"{URL}?page=2"}
