import pytest

from emodels_pipeline.config.settings import ModelSettings
from emodels_pipeline.document import LabelledPage
from emodels_pipeline.models.model import Model
from emodels_pipeline.models.training import train_model
from emodels_pipeline.spiders.demo import SHOPS

TRAINING_PAGES = [labelled for shop in SHOPS[:6] for labelled in shop.pages(6)]


@pytest.fixture(scope="session")
def model_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models") / "good"
    train_model(TRAINING_PAGES, [], ModelSettings(reader_steps=2), folder)
    return folder


@pytest.fixture(scope="session")
def model(model_folder):
    return Model.load(model_folder)


@pytest.fixture(scope="session")
def confused_model(tmp_path_factory):
    """A ranker with no tagger, which knows one field and takes the SKU for it."""
    folder = tmp_path_factory.mktemp("models") / "confused"
    pages = [LabelledPage(labelled.page, {"name": labelled.labels["sku"]}) for labelled in TRAINING_PAGES]
    train_model(pages, [], ModelSettings(reader_steps=0), folder)
    return Model.load(folder)
