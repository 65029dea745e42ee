"""Lists: a page's main list as records, and its next page. Start at `model.py`."""
