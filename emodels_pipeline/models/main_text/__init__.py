"""Finding the lines that are a page's main text."""
