from emodels_pipeline.store.item_classes import classify
from emodels_pipeline.store.labelling.labeller import DictShape


def classes(source, *keys, given=None):
    shapes = {number: DictShape(10 - number, set(text.split())) for number, text in enumerate(keys)}
    return list(classify(source, shapes, given)[0].values())


def test_spiders_with_like_keys_share_a_class_and_keep_it():
    assert classes("mugs", "name price sku") == ["Item"]
    assert classes("city_jobs", "title company salary") == ["CityJobsItem"]
    assert classes("pans", "title price brand", "author rating text") == ["Item", "PansItem"]
    assert classes("more_jobs", "title company location") == ["CityJobsItem"]
    assert classes("mugs", "title company salary") == ["Item"]
    assert classes("mugs", "name price sku", given="Mug") == ["Mug"]


def test_dicts_with_nothing_from_their_pages_are_not_the_spiders_item():
    assert classes("mugs", "", "name price") == ["Item", "Item"]
