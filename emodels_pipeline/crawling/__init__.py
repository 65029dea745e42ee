"""Fetching a source or a target from end to end. The assets call these, which know nothing of Dagster."""
