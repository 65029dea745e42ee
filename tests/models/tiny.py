"""Settings that train a real model in seconds."""

import atexit
import shutil
import tempfile
from functools import cache

from emodels_pipeline.config.settings import ModelSettings
from emodels_pipeline.models.storage import DEFAULT_ENCODER


@cache
def tiny_transformer(kind="BertForQuestionAnswering"):
    """Return the folder of a model with two narrow, untrained layers."""
    import transformers

    folder = tempfile.mkdtemp(prefix="tiny-reader-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    transformers.set_seed(0)
    config = transformers.BertConfig(hidden_size=32, num_hidden_layers=2, num_attention_heads=2, intermediate_size=64)
    getattr(transformers, kind)(config).save_pretrained(folder)
    transformers.AutoTokenizer.from_pretrained(DEFAULT_ENCODER).save_pretrained(folder)
    return folder


def tiny_settings():
    return ModelSettings(base_model=tiny_transformer(), reader_steps=3)
