"""The tagger: a small transformer that marks the spans of any field, which it knows by its name."""
