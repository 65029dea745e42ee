from emodels_pipeline.crawling.frontier import Frontier, Via
from tests.crawling.test_identity import sighting


def test_copies_are_still_taken_after_one_of_them_has_led_to_an_item():
    frontier = Frontier()
    for number in range(3):
        frontier.items.add(sighting(f"https://shop.example/item?id={number}", name=f"Mug {number}"))
    reviews = [f"https://shop.example/reviews?id={number}" for number in range(3)]
    taken = []
    for url in reviews:
        frontier.add(url, Via.SITEMAP, "sitemap.xml")
        [queued] = frontier.take(10)
        frontier.report(queued, new_items=1)
        taken.append(queued.url)
    assert taken == reviews


def test_any_number_of_queued_copies_is_passed_over():
    frontier = Frontier()
    for number in range(1500):
        frontier.items.add(sighting(f"http://a.test/mug-{number}", name=f"Mug {number}"))
        frontier.add(f"http://a.test/sale/mug-{number}", Via.SITEMAP, "sitemap.xml")
    asked = 0
    while taken := frontier.take(1):
        frontier.report(taken[0])
        asked += 1
    assert asked < 30
