"""What a source yields in place of a page that it could not read."""

from dataclasses import dataclass

from emodels_pipeline.errors import without_passwords


@dataclass(frozen=True)
class Failure:
    """The `message` names the file, the place and the cause. The `url` is empty where it is not known."""

    url: str
    message: str

    def __post_init__(self) -> None:
        object.__setattr__(self, "url", without_passwords(self.url))
        object.__setattr__(self, "message", without_passwords(self.message))


class NotAPage(Failure):
    """An entry that is whole, but of something else than pages."""
