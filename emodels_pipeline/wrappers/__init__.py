"""Wrappers: readable rules for one site's template, learned from a few labelled pages."""

from emodels_pipeline.wrappers.classic.wien import pages_needed
from emodels_pipeline.wrappers.learning import KINDS, learn
from emodels_pipeline.wrappers.wrapper import FieldReading as Reading
from emodels_pipeline.wrappers.wrapper import Wrapper, load

__all__ = ["KINDS", "Reading", "Wrapper", "learn", "load", "pages_needed"]
