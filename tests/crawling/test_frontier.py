from emodels_pipeline.crawling.frontier import Frontier
from emodels_pipeline.crawling.identity import ItemIndex, Sighting, fingerprint


def test_copies_are_still_taken_after_one_of_them_has_led_to_an_item():
    items = ItemIndex()
    frontier = Frontier(items)
    for number in range(3):
        url, values = f"https://shop.example/item?id={number}", fingerprint([str(number)])
        items.add(Sighting(url, url, None, number, values, values, number))
    reviews = [f"https://shop.example/reviews?id={number}" for number in range(3)]
    taken = []
    for url in reviews:
        frontier.add_listed(url, None, "sitemap.xml")
        [queued] = frontier.take(10)
        frontier.report_rows(queued, new_rows=1)
        taken.append(queued.url)
    assert taken == reviews
