PYTHON ?= python3
BIN := .venv/bin

.PHONY: install demo quick test test-cluster test-light lint lock

install: .venv/installed

.venv/installed: requirements.lock pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --requirement requirements.lock
	$(BIN)/pip install --quiet --no-deps --editable .
	touch $@

demo: install
	$(BIN)/emodels demo

quick: install
	$(BIN)/pytest $(addprefix tests/,document fields page_types wrappers labelling)

test: install
	$(BIN)/pytest --numprocesses 2 --dist loadfile

# Starts Redis and PostgreSQL of its own on loopback, from Debian's redis-server and postgresql.
test-cluster: install
	$(BIN)/pytest tests/cluster

# Installs as a user does, with no lock file, so that a new release of a dependency shows here first.
test-light: install
	rm -rf skinny/build
	$(PYTHON) -m venv --clear .peers/light
	.peers/light/bin/pip install --quiet ./skinny
	$(BIN)/pytest tests/light

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Pins what is installed. A local suffix such as +cpu names one machine's build, so it is dropped.
lock:
	$(BIN)/pip freeze --exclude-editable | sed -E 's/\+[a-z0-9.]+$$//' > requirements.lock
