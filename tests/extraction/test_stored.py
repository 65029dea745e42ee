from emodels_pipeline.document import LabelledPage, Page
from emodels_pipeline.extraction.stored import WrapperStore
from emodels_pipeline.extraction.template import FieldBaseline, Template
from emodels_pipeline.fields.field import Field
from emodels_pipeline.wrappers import learn


def test_a_wrapper_is_in_use_only_with_the_fields_types_and_a_baseline_for_each():
    wrapper = learn([LabelledPage(Page.from_html("<h1>Acme</h1>"), {"brand": "Acme"})], "dom")
    templates = (Template(wrapper, {"brand": FieldBaseline((0,), 0.9)}, "/*"),)
    WrapperStore("products", {"brand": Field("category")}).save("shop.test", templates, [])

    store = WrapperStore("products", {"brand": Field("text")})
    assert store.load("shop.test") == ()
    store.save("shop.test", templates, [])
    assert store.load("shop.test") == templates
    # 0.2.0 gave a product's price rules but no baseline.
    store.save("old.test", [Template(wrapper, {}, "/*")], [])
    assert store.load("old.test") == ()
