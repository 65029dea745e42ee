"""Scoring pages for a topic in any language, and collecting their texts."""

from emodels_pipeline.config.fetch import TopicSettings
from emodels_pipeline.topics.scoring import ScoredPage, TopicScorer
from emodels_pipeline.topics.scrapegoat import generateData, getLinkData

__all__ = ["ScoredPage", "TopicScorer", "TopicSettings", "generateData", "getLinkData"]
