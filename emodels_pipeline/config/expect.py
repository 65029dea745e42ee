"""`expect`, of a target or a spider."""

from collections.abc import Mapping

from pydantic import Field

from emodels_pipeline.config.section import Section, Texts


class Expectations(Section):
    """What a good crawl gives: so many items, each with a value for every `required` field."""

    min_items: int = Field(default=0, ge=0)
    required: Texts = []

    def misses(self, items: int, filled: Mapping[str, int]) -> list[str]:
        """Say how a crawl falls short. `filled` counts the items that have each field."""
        misses = [f"at least {self.min_items:,} items are expected, and it found {items:,}"] * (items < self.min_items)
        counts = {name.casefold(): count for name, count in filled.items()}
        for name in self.required:
            if items and name.casefold() not in counts:
                misses.append(f"no item has the required field {name}, only {', '.join(filled) or 'empty ones'}")
            elif missing := items - counts.get(name.casefold(), 0):
                misses.append(f"{name} is required, and is missing from {missing:,} of {items:,} items")
        return misses
