"""Which URL of a site comes next, which URLs are one page, and what has changed. Nothing here does I/O."""
