"""Where MLflow is, and the two things that are done to its database directly.

The alias is read from it because importing MLflow's client takes seconds, which every `extract` would pay. Paths are
corrected in it because MLflow stores them absolute, and has no call that changes them.
"""

import os
import sqlite3
from contextlib import closing, suppress
from pathlib import Path

from emodels_pipeline.config.environment import repository

ALIAS = "champion"
# On a version that was copied from another registry: the id of the run that trained it there.
ORIGIN_TAG = "original_run_id"

_ALIASED_RUN = """
    SELECT coalesce(tags.value, run_id)
    FROM registered_model_aliases AS aliases
    JOIN model_versions AS versions USING (name, version)
    LEFT JOIN model_version_tags AS tags ON (tags.name, tags.version, key) = (versions.name, versions.version, ?)
    WHERE aliases.name = ? AND alias = ?
"""
_PATH_COLUMNS = (
    ("experiments", "artifact_location"),
    ("runs", "artifact_uri"),
    ("model_versions", "source"),
    ("model_versions", "storage_location"),
)


def own_database() -> Path:
    return repository() / "mlflow" / "mlflow.db"


def own_artifacts() -> Path:
    return repository() / "mlflow" / "artifacts"


def tracking_uri() -> str:
    return os.environ.get("MLFLOW_TRACKING_URI") or f"sqlite:///{own_database()}"


def has_server() -> bool:
    return tracking_uri().startswith(("http://", "https://"))


def aliased_run(dataset: str) -> str | None:
    """Return the id of the run whose model has the alias, if MLflow's database is a file."""
    if tracking_uri().startswith("sqlite:///"):
        path = Path(tracking_uri().removeprefix("sqlite:///"))
        with suppress(sqlite3.OperationalError), _connect(path, "ro") as database:
            for (run_id,) in database.execute(_ALIASED_RUN, (ORIGIN_TAG, dataset, ALIAS)):
                return str(run_id)
    return None


def relocate() -> None:
    """Correct the absolute paths in the repository's own database, if the repository was copied or moved."""
    here = f"{own_artifacts().as_uri()}/"
    # There may be no database yet, or it may be read-only.
    with suppress(sqlite3.OperationalError), _connect(own_database(), "rw") as database, database:
        locations = database.execute("SELECT artifact_location FROM experiments").fetchall()
        roots = {"".join(location.rpartition("/mlflow/artifacts/")[:2]) for (location,) in locations}
        for former in (root for root in roots - {here} if root.startswith("file:")):
            for table, column in _PATH_COLUMNS:
                database.execute(f"UPDATE {table} SET {column} = replace({column}, ?, ?)", (former, here))


def _connect(path: Path, mode: str) -> closing[sqlite3.Connection]:
    return closing(sqlite3.connect(f"{path.absolute().as_uri()}?mode={mode}", uri=True))
