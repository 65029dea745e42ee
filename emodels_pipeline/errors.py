"""Errors whose message is written for the user: what is at fault, why, and what to do next."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

__all__ = ["EmodelsError", "PageError", "UsageError"]

SECRET_NAME = re.compile(
    r"(?i)pass(?:$|[wpc_])|pwd|secret|token|key$|auth(?:$|_|oriz)|cookies?$|credential|session|(?:^|_)pin$"
)

# A password is often typed with its `/`, `?` or `#` unescaped. What follows a colon is then no port.
_USERINFO = re.compile(r'(?<=://)(?:[^/?#\s"]*|[^/?#\s":@\[]*:(?!\d*[/?#])[^\s"@]*)@')
# Each library has its own error for these, but all of them quote the system or SQLite.
_DISK_FAULTS = {
    "The disk is full ({}). Free some space": (
        "No space left on device",
        "Disk quota exceeded",
        "database or disk is full",
    ),
    "A folder is read-only ({}). Make it writable, or choose another": ("Read-only file system", "readonly database"),
    "A database cannot be written ({}). Check that its disk is writable and has space": (
        "disk I/O error",
        "unable to open database file",
    ),
}

# What the light install leaves out, by the name under which each is imported.
FULL_INSTALL_ONLY = frozenset(
    {
        "accelerate",
        "dagster",
        "dagster_graphql",
        "dagster_webserver",
        "datasets",
        "duckdb",
        "mcp",
        "mlflow",
        "onnx",
        "sklearn",
        "torch",
        "trafilatura",
        "transformers",
    }
)
FULL_INSTALL = (
    "Install the whole product, emodels-pipeline: `pip uninstall emodels-pipeline-skinny`, "
    "then `pip install .` in a clone."
)


class EmodelsError(Exception):
    """The work failed. A command prints the message and exits with status 1."""

    def __str__(self) -> str:
        return without_passwords(super().__str__())


class UsageError(EmodelsError):
    """The request itself is wrong. A command exits with status 2."""


class PageError(EmodelsError):
    """One page cannot be read. The others go on, and a command exits with status 3."""


def without_passwords(text: str) -> str:
    """Take the `user:password@` out of each URL in a text."""
    return _USERINFO.sub("", text)


def split_userinfo(url: str) -> tuple[str, str]:
    """Return a URL without its `user:password@`, and that `user:password`."""
    found = _USERINFO.match(url, url.find("://") + len("://"))
    return (url[: found.start()] + url[found.end() :], found[0][:-1]) if found else (url, "")


def unknown(kind: str, name: str, known: Iterable[str]) -> UsageError:
    """Return the error for a name that is not among the known ones, which it lists."""
    names = ", ".join(sorted(known))
    return UsageError(f"Unknown {kind} {name!r}. " + (f"Known: {names}." if names else "There are none yet."))


@contextmanager
def needing_full_install() -> Iterator[None]:
    """Say what to install if the block imports a package that the light install leaves out."""
    try:
        yield
    except ModuleNotFoundError as error:
        if (package := str(error.name).partition(".")[0]) not in FULL_INSTALL_ONLY:
            raise
        raise EmodelsError(f"This needs {package}, which the light install leaves out. {FULL_INSTALL}") from error


def disk_fault(error: BaseException | None) -> str | None:
    """Return the message for an error that a full or read-only disk has caused, however deep down."""
    chain: list[BaseException] = []
    # Dagster raises a step's error again from its own, so the chain can be a ring.
    while error is not None and error not in chain:
        chain.append(error)
        error = error.__cause__ or error.__context__
    lines = [line for link in chain for line in str(link).splitlines()]
    for advice, signs in _DISK_FAULTS.items():
        for line in reversed(lines):
            if any(sign in line for sign in signs):
                return f"{advice.format(line.strip().rstrip('.'))}, and run the command again. Nothing stored is lost."
    return None
