from emodels_pipeline.document import LabelledPage, Page
from emodels_pipeline.extraction.stored import Shelf
from emodels_pipeline.extraction.template import Template
from emodels_pipeline.fields.field import Field
from emodels_pipeline.wrappers import learn


def test_a_wrapper_that_is_learned_again_after_a_fields_type_changed_is_in_use_again():
    wrapper = learn([LabelledPage(Page.from_html("<h1>Acme</h1>"), {"brand": "Acme"})], "dom")
    templates = (Template(1, 1, wrapper, {}, "/*"),)
    Shelf("products", {"brand": Field("category")}).save("shop.test", templates, [])

    shelf = Shelf("products", {"brand": Field("text")})
    assert shelf.load("shop.test") == ()
    shelf.save("shop.test", templates, [])
    assert shelf.load("shop.test") == templates
