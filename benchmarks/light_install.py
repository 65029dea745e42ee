"""The size of `skinny/` in a clean environment: `python -m benchmarks.light_install`. `make test-light` uses it."""

from benchmarks.harness import ROOT, peer_python, print_table

LIMIT_MEGABYTES = 600


def main() -> None:
    python = peer_python("light-locked", "--constraint", str(ROOT / "requirements.lock"), str(ROOT / "skinny"))
    files = [path for path in python.parents[1].rglob("*") if path.is_file() and not path.is_symlink()]
    kinds = {"As pip leaves it": files, "Without bytecode": [path for path in files if path.suffix != ".pyc"]}
    rows = ([name, f"{sum(path.stat().st_size for path in paths) / 1e6:.0f} MB"] for name, paths in kinds.items())
    print_table([f"Size (limit {LIMIT_MEGABYTES} MB)", "Result"], rows)


if __name__ == "__main__":
    main()
