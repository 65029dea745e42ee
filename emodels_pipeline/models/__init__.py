"""The model: candidates, a ranker, a tagger, their training, and the registry of trained models."""
