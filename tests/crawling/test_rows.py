from emodels_pipeline.crawling.rows import DistinctRows, Row

LINK = "http://a.test/shirt"


def rows(*items):
    return [Row(LINK, LINK, item, {}, place) for place, item in enumerate(items)]


def sizes(*prices):
    return rows(*({"name": "Shirt", "size": size, "price": price} for size, price in zip("SML", prices, strict=True)))


def test_rows_that_share_a_link_are_kept_once_each():
    distinct = DistinctRows()
    assert [row.item["size"] for row in distinct.of(sizes("4", "5", "6") * 2)] == ["S", "M", "L"]
    assert list(distinct.of(sizes("4", "5", "6")[::-1])) == list(distinct.of(sizes("4", "5", "6")[1:2])) == []


def test_such_a_row_keeps_its_key_when_its_price_or_its_place_changes():
    before, after = (DistinctRows().of(page) for page in (sizes("4", "5", "6"), sizes("4", "9", "6")[::-1]))
    assert {row.item["size"]: row.key for row in before} == {row.item["size"]: row.key for row in after}


def test_rows_that_differ_only_in_price_are_kept():
    assert len(list(DistinctRows().of(rows(*({"name": "Shirt", "price": price} for price in "456"))))) == 3


def test_one_job_in_another_town_is_new_on_a_later_page_but_its_age_or_a_cut_name_is_not():
    distinct, job = DistinctRows(), {"name": "Senior baker of rye and wheat", "town": "Leeds", "age": "2 minutes"}
    pages = [job, job | {"town": "York"}, job | {"age": "3 minutes"}, job | {"name": "Senior baker of rye and…"}]
    assert [len(list(distinct.of(rows(item)))) for item in pages] == [1, 1, 0, 0]
