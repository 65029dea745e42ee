from emodels_pipeline.document import LabelledPage, Page
from emodels_pipeline.extraction.stored import WrapperStore
from emodels_pipeline.extraction.template import Template
from emodels_pipeline.fields.field import Field
from emodels_pipeline.wrappers import learn


def test_a_wrapper_that_is_learned_again_after_a_fields_type_changed_is_in_use_again():
    wrapper = learn([LabelledPage(Page.from_html("<h1>Acme</h1>"), {"brand": "Acme"})], "dom")
    templates = (Template(wrapper, {}, "/*"),)
    WrapperStore("products", {"brand": Field("category")}).save("shop.test", templates, [])

    store = WrapperStore("products", {"brand": Field("text")})
    assert store.load("shop.test") == ()
    store.save("shop.test", templates, [])
    assert store.load("shop.test") == templates
