import random
from itertools import count

import pytest

from emodels_pipeline.document import Page
from emodels_pipeline.extraction import batch
from emodels_pipeline.extraction.batch import groups
from emodels_pipeline.sources import Failure


def page(site, size=1):
    return Page("", b"x" * size, site=str(site))


def test_interleaved_sites_still_vote_in_tens():
    found = list(groups([page(number % 30) for number in range(30 * 27)], 10, by_site=True))
    assert {len(group) for group in found} == {10, 17}
    assert all(len({page.site for page in group.values()}) == 1 for group in found)


def test_a_page_does_not_wait_for_ever_for_others_of_its_site():
    numbers = count()
    first = next(groups((page(number) for number in numbers), 10, by_site=True))
    assert list(first) == [0]
    assert next(numbers) == batch.WINDOW_PAGES + 1


def test_large_pages_make_small_groups():
    found = groups([page("a", 3_000_000)] * 20, 64, by_site=True)
    assert [len(group) for group in found] == [8, 8, 4]


@pytest.mark.parametrize("seed", range(20))
def test_every_page_is_in_one_group_and_a_site_keeps_its_order(seed, monkeypatch):
    monkeypatch.setattr(batch, "WINDOW_PAGES", 60)
    chance = random.Random(seed)
    entries = [page(chance.choice("aaaabbc") if chance.random() < 0.8 else n) for n in range(400)]
    entries = [Failure("", "no") if chance.random() < 0.1 else entry for entry in entries]
    found = list(groups(entries, chance.choice([10, 64]), by_site=True))
    indexes = [index for one in found for index in (one if isinstance(one, dict) else one[:1])]
    assert sorted(indexes) == list(range(400))
    of_a = [index for one in found if isinstance(one, dict) for index in one if one[index].site == "a"]
    assert of_a == sorted(of_a)
