"""The web page of `emodels review`, on which people look at their data and correct it."""
