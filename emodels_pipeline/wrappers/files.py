"""Learning a wrapper from files of labelled pages, as `emodels wrapper learn` does."""

from collections.abc import Iterable

from emodels_pipeline.config.fetch import FetchSettings
from emodels_pipeline.document import LabelledPage
from emodels_pipeline.errors import EmodelsError
from emodels_pipeline.sources import Failure, read_labelled
from emodels_pipeline.terminal import say
from emodels_pipeline.wrappers.learning import MAX_PAGES, learn
from emodels_pipeline.wrappers.wrapper import Wrapper


def learn_from_files(inputs: Iterable[str], kind: str, fetch: FetchSettings, *, partial: bool = False) -> Wrapper:
    """Learn from the pages that have labels. One that cannot be read is an error, since examples are few."""
    pages: list[LabelledPage] = []
    for entry in read_labelled(inputs, fetch):
        if isinstance(entry, Failure):
            raise EmodelsError(entry.message)
        if entry.labels and len(pages) == MAX_PAGES:
            say(f"Learning from the first {MAX_PAGES} labelled pages, which are more than a wrapper needs.")
            break
        pages += [entry] if entry.labels else []
    if len(sites := sorted({labelled.page.site for labelled in pages} - {""})) > 1:
        say(f"These pages are of {len(sites)} sites, such as {sites[0]} and {sites[1]}. A wrapper fits one template.")
    return learn(pages, kind, partial=partial)
