"""Settings from `emodels.toml` and from the environment. The public names are e-models' constants."""

from typing import TYPE_CHECKING

from emodels_pipeline.config.environment import items_folder, items_stem, repository, saves_items

__all__ = ["EMODELS_ITEMS_DIR", "EMODELS_ITEMS_FILENAME", "EMODELS_REPOSITORY", "EMODELS_SAVE_EXTRACT_ITEMS"]


if not TYPE_CHECKING:  # A type checker would accept any name from a module that has this function.

    def __getattr__(name: str) -> object:
        """Give e-models' constants, read when they are asked for."""
        constants = {
            "EMODELS_REPOSITORY": lambda: str(repository()),
            "EMODELS_ITEMS_DIR": lambda: str(items_folder()),
            "EMODELS_SAVE_EXTRACT_ITEMS": saves_items,
            "EMODELS_ITEMS_FILENAME": items_stem,
        }
        if name not in constants:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return constants[name]()
