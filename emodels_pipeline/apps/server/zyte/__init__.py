"""The Zyte API's protocol: one object in, one object out."""
