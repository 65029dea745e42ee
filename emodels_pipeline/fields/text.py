"""The type `text`, which any value has."""

from emodels_pipeline.fields.code import MPN, SKU
from emodels_pipeline.fields.names import BRAND, EMPLOYER, TITLE, WORKPLACE
from emodels_pipeline.fields.type import FieldType

TYPE = FieldType("text", lambda text, url, locale: text, roles=(TITLE, BRAND, SKU, MPN, EMPLOYER, WORKPLACE))
