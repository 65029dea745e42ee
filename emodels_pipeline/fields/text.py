"""The type `text`, which any value has."""

from emodels_pipeline.fields.code import MPN, SKU
from emodels_pipeline.fields.details import COLOR, DESCRIPTION, MAIN_IMAGE, SIZE, STYLE
from emodels_pipeline.fields.names import BRAND, TITLE, WORKPLACE
from emodels_pipeline.fields.type import FieldType

_DETAILS = (DESCRIPTION, MAIN_IMAGE, COLOR, SIZE, STYLE)

TYPE = FieldType("text", lambda text, url, locale: text, roles=(TITLE, BRAND, SKU, MPN, WORKPLACE, *_DETAILS))
