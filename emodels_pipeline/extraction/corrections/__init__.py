"""Corrections: what a person set, what that teaches about the site, and both laid over any extractor's results."""
