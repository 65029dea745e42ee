"""The report: one HTML file, with no script, that loads nothing."""

from collections.abc import Mapping
from datetime import UTC, datetime
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from emodels_pipeline.atomic import atomic_path
from emodels_pipeline.models.evaluation.evaluation import Evaluation
from emodels_pipeline.models.registry import Assessment
from emodels_pipeline.terminal import counted

# What `facts` has under "Pages", unless the pages were given in files.
TEST_SPLIT = "test split"

_TEMPLATES = Environment(
    loader=PackageLoader(__package__), autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
)
_TEMPLATES.filters["share"] = "{:.3f}".format
_TEMPLATES.filters["counted"] = counted


def write_report(
    evaluation: Evaluation, path: Path, title: str, facts: Mapping[str, object], verdict: Assessment | None = None
) -> None:
    """Write the report. `facts`, such as the versions of the model and the dataset, are listed under the title."""
    html = _TEMPLATES.get_template("report.html").render(
        evaluation=evaluation,
        title=title,
        facts={**facts, "Written": f"{datetime.now(UTC):%Y-%m-%d %H:%M} UTC"},
        verdict=verdict,
        test_split=TEST_SPLIT,
    )
    with atomic_path(path) as temporary:
        # A label read from JSON can hold half of a surrogate pair.
        temporary.write_text(html, encoding="utf-8", errors="replace")
