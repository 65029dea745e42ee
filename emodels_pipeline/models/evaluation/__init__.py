"""Scoring models on labelled pages, choosing between two, and the HTML report."""
